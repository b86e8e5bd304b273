"""Chooses the charts for one run, and for several."""

from functools import lru_cache
from pathlib import Path

from tuneboard.jobs.comparison import Comparison
from tuneboard.jobs.summary import Summary
from tuneboard.runs.logs import REWARD_PREFIX, STAGE_CURVES, CurveReader
from tuneboard.runs.results import METRICS, SHARE
from tuneboard.runs.run import Run
from tuneboard_locales import translate
from tuneboard_webui.render.charts import Line, chart

Curves = dict[str, list[tuple[float, float]]]


def read(run: Run) -> Curves:
    return _reader(run.step_log).read()


def best_step(run: Run) -> int | None:
    """Return the step with the lowest validation loss."""
    return _reader(run.step_log).best_step()


def of_run(summary: Summary, language: str) -> list[str]:
    """Return the run's charts, with the main one first."""
    curves, steps, best = read(summary.run), summary.progress.total_steps, best_step(summary.run)
    marked = None
    if best is not None:
        key = "view.best_checkpoint" if best in summary.run.checkpoints() else "view.best_step"
        marked = (best, translate(key, language, step=best))

    def lines(name: str) -> list[Line]:
        validation = curves.get(f"eval_{name}", [])
        return [
            Line(translate("curve.training", language) if validation else "", curves.get(name, [])),
            Line(translate("curve.validation", language), validation, colour=1),
        ]

    # With rewards, the loss says little and its validation value is only minus the reward.
    main, title = ("reward", "curve.reward") if summary.stage.uses_rewards else ("loss", "view.loss")
    charts = [chart(translate(title, language), lines(main), steps, width=940, height=210, marked=marked)]
    rewards = [key for key in curves if key.startswith(REWARD_PREFIX)]
    if len(rewards) > 1:
        each = [Line(key.removeprefix(REWARD_PREFIX), curves[key], colour) for colour, key in enumerate(rewards)]
        charts.append(chart(translate("rollouts.each_reward", language), each, steps))
    names = [name for name in STAGE_CURVES if name != main]
    charts += [chart(translate(f"curve.{name}", language), lines(name), steps) for name in names]
    charts += _answer_charts(curves, steps, language)
    charts += [chart(translate(f"view.{key}", language), [Line("", curves[key])], steps) for key in ("lr", "grad_norm")]
    return list(filter(None, charts))


def compared(comparison: Comparison, language: str) -> list[str]:
    curves = {comparison.label(summary): read(summary.run) for summary in comparison.summaries}

    def lines(key: str) -> list[Line]:
        return [Line(label, own.get(key, []), colour) for colour, (label, own) in enumerate(curves.items())]

    titles = {"loss": "view.training_loss", "eval_loss": "view.validation_loss"}
    if all(summary.stage.uses_rewards for summary in comparison.summaries):
        titles = {"reward": "curve.reward", "eval_reward": "rollouts.validation_reward"}
    charts = (chart(translate(title, language), lines(key), width=620, height=240) for key, title in titles.items())
    return list(filter(None, charts))


def _answer_charts(curves: Curves, steps: int, language: str) -> list[str]:
    """Plot the scores of written answers. Metrics on one scale share a chart, and each plug-in has its own."""
    charts: dict[str, list[Line]] = {}
    for key, points in curves.items():
        metric = key.removeprefix("eval_")
        if metric in (key, "loss", *STAGE_CURVES) or metric.startswith(REWARD_PREFIX):
            continue
        title, name = metric, ""
        if metric in METRICS:
            title = translate("report.shares" if METRICS[metric][0] == SHARE else "report.overlaps", language)
            name = translate(f"metric.{metric}", language)
        lines = charts.setdefault(title, [])
        lines.append(Line(name, points, colour=len(lines)))
    return [chart(title, lines, steps) for title, lines in charts.items()]


@lru_cache(maxsize=64)
def _reader(step_log: Path) -> CurveReader:
    return CurveReader(step_log)
