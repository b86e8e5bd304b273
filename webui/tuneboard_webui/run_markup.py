"""One run as HTML: its status, its curves and its scores."""

from functools import lru_cache
from pathlib import Path

from tuneboard.messages import Message
from tuneboard.runs.logs import CurveReader
from tuneboard.runs.results import first_predictions, score_table
from tuneboard.runs.run import ACTIVE
from tuneboard.runs.summary import Summary
from tuneboard_locales import translate
from tuneboard_webui.charts import Line, chart
from tuneboard_webui.markup import badge, clock, note, say, size, table, text

SHOWN_PREDICTIONS = 50
SHOWN_NOTICES = 12
_CELL_CHARACTERS = 600


@lru_cache(maxsize=64)
def curve_reader(step_log: Path) -> CurveReader:
    return CurveReader(step_log)


def placeholder(language: str) -> str:
    return f'<div class="empty"><h3>{say("view.empty_title", language)}</h3><p>{say("view.empty", language)}</p></div>'


def status(summary: Summary, language: str) -> str:
    state, progress, values = summary.state, summary.progress, summary.values
    what = " · ".join(text(values[key]) for key in ("model_name_or_path", "dataset") if key in values)
    timing = ("duration", clock(state.seconds()))
    if state.status == "running" and progress.seconds_left:
        timing = ("time_left", clock(progress.seconds_left))
    figures = [
        ("step", progress.total_steps and f"{progress.current_steps:,} / {progress.total_steps:,}"),
        ("loss", progress.loss is not None and f"{progress.loss:.4f}"),
        timing,
        ("speed", progress.tokens_per_second and f"{progress.tokens_per_second:,.0f}"),
        ("memory", progress.memory_bytes and size(progress.memory_bytes)),
    ]
    tiles = "".join(
        f'<div class="{n}"><dt>{say(f"view.{n}", language)}</dt><dd>{v or "–"}</dd></div>' for n, v in figures
    )
    share = 100 * progress.current_steps / (progress.total_steps or 1)
    return (
        f"<header><h3>{text(summary.run.name)}</h3>{badge(state.status, language)}"
        f'<span class="activity">{_activity(summary, language)}</span></header><p class="quiet">{what}</p>'
        f'<div class="bar" role="progressbar" aria-valuenow="{share:.0f}"><i style="width:{share:.1f}%"></i></div>'
        f'<dl class="figures">{tiles}</dl>{note(state.cause(), language)}'
        + "".join(note(message, language, "warning") for message in progress.messages()[-SHOWN_NOTICES:])
    )


def loss_curves(summary: Summary, language: str) -> str:
    curves = curve_reader(summary.run.step_log).read()
    lines = [
        Line(translate("view.training_loss", language), curves["loss"]),
        Line(translate("view.validation_loss", language), curves["eval_loss"], colour=1),
    ]
    return chart(translate("view.loss", language), lines, summary.progress.total_steps, width=820, height=200)


def other_curves(summary: Summary, language: str) -> str:
    curves, steps = curve_reader(summary.run.step_log).read(), summary.progress.total_steps
    charts = "".join(chart(translate(f"view.{k}", language), [Line("", curves[k])], steps) for k in ("lr", "grad_norm"))
    return charts and f'<div class="pair">{charts}</div>'


def scores(summary: Summary, language: str) -> str:
    if summary.state.status != "finished":
        return ""
    if not (rows := score_table(summary.scores)):
        return note(Message("scores.none"), language, "info")
    verdicts = {None: "", True: "improved", False: "worsened"}
    cells = [
        (
            say(f"metric.{row.metric}", language),
            row.base,
            f"<b>{row.tuned}</b>",
            _verdict(verdicts[row.improved], language),
        )
        for row in rows
    ]
    header = [*(say(f"scores.{name}", language) for name in ("metric", "base", "tuned")), ""]
    title = say("scores.title", language, rows=summary.scores["tuned"].get("rows", ""))
    return f"<h4>{title}</h4>{table('scores', header, cells)}"


def predictions(summary: Summary, language: str) -> str:
    if summary.state.status != "finished" or not (rows := first_predictions(summary.run, SHOWN_PREDICTIONS)):
        return ""
    cells = [
        (
            text(_last_part(row["prompt"])),
            *(
                _answer(row[side], row["label"] if side != "label" else None)
                for side in ("label", "base_predict", "predict")
            ),
        )
        for row in rows
    ]
    total = summary.scores.get("tuned", {}).get("predictions", len(rows))
    header = [say(f"scores.{name}", language) for name in ("prompt", "label", "base", "tuned")]
    title = say("scores.predictions", language, shown=len(rows), total=total)
    return f"<h4>{title}</h4>{table('predictions', header, cells)}"


def _activity(summary: Summary, language: str) -> str:
    state, progress = summary.state, summary.progress
    if state.status not in ACTIVE:
        return ""
    if summary.run.stop_request.exists():
        return say("view.stopping", language)
    if summary.place_in_line:
        return say("view.place_in_line", language, place=summary.place_in_line)
    if progress.run_id != state.run_id:
        return say("phase.starting", language)
    done = f" {progress.phase_done:,}" + (f" / {progress.phase_total:,}" if progress.phase_total else "")
    return say(f"phase.{progress.phase}", language) + (done if progress.phase_done else "")


def _verdict(name: str, language: str) -> str:
    return name and f'<span class="{name}">{say(f"scores.{name}", language)}</span>'


def _answer(answer: str, label: str | None) -> str:
    shown = text(answer if len(answer) <= _CELL_CHARACTERS else answer[:_CELL_CHARACTERS] + "…")
    return f'<span class="improved">✓ {shown}</span>' if answer == label else shown


def _last_part(prompt: str) -> str:
    return prompt.strip() if len(prompt) <= _CELL_CHARACTERS else "…" + prompt[-_CELL_CHARACTERS:].rstrip()
