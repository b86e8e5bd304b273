"""One run's view. It only reads the run's folder, so any number of browser tabs agree."""

import contextlib
import shutil
from typing import Any

from tuneboard.config import library, trust, workspace
from tuneboard.config.fields import is_blank
from tuneboard.config.stages import SFT
from tuneboard.config.values import applies, to_text, to_values
from tuneboard.jobs import submit
from tuneboard.jobs.prediction import PredictionJob
from tuneboard.jobs.review import has_rows_to_review, submit_review
from tuneboard.jobs.summary import Summary, lineage, summarize
from tuneboard.jobs.synthesis import SynthesisJob
from tuneboard.launch.devices import lease_holder
from tuneboard.messages import InputError, Message
from tuneboard.runs import chosen_rate, llamaboard_runs, logs, quote, records, results, rollouts, store
from tuneboard.runs.kinds import PREDICT, SYNTHESIZE, TRAIN
from tuneboard.runs.review import Review
from tuneboard.runs.run import ACTIVE, RESUMABLE, Run
from tuneboard_webui import paths
from tuneboard_webui.components import answers
from tuneboard_webui.components.frame import ONE_ACTION, RunControls
from tuneboard_webui.components.uploads import dataset_dir
from tuneboard_webui.components.view import FOLLOW_SECONDS, Call, action
from tuneboard_webui.form import fields
from tuneboard_webui.form.filling import fill_form
from tuneboard_webui.render import curves
from tuneboard_webui.render.templates import address, run_address

#: What a stopped run can be given when it resumes. A blank field keeps what it had.
_RESUME_KEYS = ("backend", "devices", "num_processes", "ray_num_workers", "zero_stage", "offload")
#: Another window or a terminal may resume a run that has ended.
_IDLE_SECONDS = 5
_SHOWN_PROMPTS = 32


class RunView(RunControls):
    template = "run.html"
    field_names = _RESUME_KEYS

    def named_run(self, call: Call) -> Run:
        return store.find_run(call.value("@run"))

    def context(self, call: Call) -> dict[str, Any]:
        run = self.named_run(call)
        summary = summarize(run)
        state = summary.state
        is_active, is_ours = state.status in ACTIVE, not llamaboard_runs.is_llamaboard_run(run.path)
        call.draw_again(FOLLOW_SECONDS if is_active else _IDLE_SECONDS)
        checkpoints = run.checkpoints()
        built_on, built_from = lineage(summary)
        scores = summary.scores if state.status == "finished" else {}
        return {
            "summary": summary,
            "stage": summary.stage,
            "trains": state.kind == TRAIN,
            "is_active": is_active,
            "is_ours": is_ours,
            "can_resume": is_ours and state.status in RESUMABLE,
            "has_model": state.kind == TRAIN and not is_active and (state.status == "finished" or bool(checkpoints)),
            "can_review": is_ours and _can_review(run),
            "activity": _activity(summary),
            "checkpoints": checkpoints,
            "best_step": curves.best_step(run),
            "curves": curves.of_run(summary, call.language),
            "scores": scores,
            "prediction": PredictionJob.read(run) if state.kind == PREDICT else None,
            "synthesis": SynthesisJob.read(run) if state.kind == SYNTHESIZE else None,
            "results": results,
            "answers": answers.shown_answers(call, run, scores),
            "rollouts": _rollouts(call, run),
            "last_reward": next((value for _, value in reversed(curves.read(run).get("reward", []))), None),
            "promises": quote.promises(run, summary.progress.total_steps),
            "built_on": built_on,
            "built_from": built_from,
            "log": logs.tail(run.output_log, lines=14 if is_active else 60),
            "asks_for_code": _asks_for_code(run),
            "resume_keys": _RESUME_KEYS,
            "fields": fields,
            "settings": _in_effect(chosen_rate.with_chosen_rate(run, summary.values)),
            "chosen_rate": chosen_rate.ChosenRate.in_effect(run, summary.values),
            "rate_text": chosen_rate.as_text,
            **(_deletion(run) if call.value("asking") == "delete" else {}),
        }

    @action
    def resume(self, call: Call) -> None:
        run = self.named_run(call)
        with ONE_ACTION[run.path]:
            submit.resume(run, call.given(_RESUME_KEYS))
        call.fields.clear()

    @action
    def copy(self, call: Call) -> None:
        run = self.named_run(call)
        if llamaboard_runs.is_llamaboard_run(run.path):
            values = llamaboard_runs.given_values(run.path)
        else:
            values = to_values(records.settings_of(run))
        _open_form(call, values, Message("runs.copied", name=run.name))

    @action
    def train_further(self, call: Call) -> None:
        run = self.named_run(call)
        _open_form(call, to_values(records.settings_from_weights(run)), Message("runs.continued", name=run.name))

    @action
    def review(self, call: Call) -> None:
        run = self.named_run(call)
        if not Review.read(run):
            submit_review(run)
        call.go_to = address("runs", review=workspace.shorten(run.path))

    @action
    def download(self, call: Call) -> None:
        call.offer(store.write_archive(self.named_run(call), paths.new_download()))

    @action
    def download_answers(self, call: Call) -> None:
        call.offer(answers.write_shown(call, self.named_run(call)))

    @action
    def download_prediction(self, call: Call) -> None:
        output = PredictionJob.read(self.named_run(call)).output
        if output:
            folder = paths.new_download()
            folder.mkdir(parents=True)
            call.offer(shutil.copyfile(output, folder / output.name))

    @action
    def train_on_written(self, call: Call) -> None:
        output = SynthesisJob.read(self.named_run(call)).output
        if output:
            form = call.typed.setdefault("train", {})
            for key in ("eval_dataset", "val_size", "columns", "dataset_options"):  # They were meant for other data.
                form.pop(key, None)
            form.update(dataset=library.dataset_name(output, dataset_dir(call)), stage=SFT.name)
            call.go_to = address("train")

    @action
    def allow_code(self, call: Call) -> None:
        run = self.named_run(call)
        trust.grant(run.path)
        call.tell(Message("runs.code_allowed", name=records.recorded_settings(run).model_name_or_path))

    @action
    def rename(self, call: Call) -> None:
        call.go_to = run_address(store.rename(self.named_run(call), call.value("new_name").strip()))

    @action
    def delete(self, call: Call) -> None:
        """Delete the run. The argument lists the other runs that the question named, a folder on each line."""
        run = self.named_run(call)
        store.delete(run, [Run(workspace.locate(folder)) for folder in call.argument.splitlines()])
        call.tell(Message("runs.deleted", name=run.name))
        call.go_to = address("runs")


def _open_form(call: Call, values: dict[str, Any], done: Message) -> None:
    fill_form(call, {**values, "output_dir": None, "overwrite_output_dir": False}, done)
    call.go_to = address("train")


def _rollouts(call: Call, run: Run) -> dict[str, Any] | None:
    """Return the completions of the step in the address, or of the nearest one before it that has any."""
    newest = rollouts.last_step(run.rollouts)
    if newest is None:
        return None
    wanted = call.number("@step", newest)
    step = rollouts.last_step(run.rollouts, wanted) or _step_after(run, 0, newest) or newest
    prompts = rollouts.read_step(run.rollouts, step)
    shown = {"step": step, "prompts": prompts[:_SHOWN_PROMPTS], "total": len(prompts)}
    return shown | {"earlier": rollouts.last_step(run.rollouts, step - 1), "later": _step_after(run, step, newest)}


def _step_after(run: Run, step: int, newest: int) -> int | None:
    return next(
        (later for later in range(step + 1, newest + 1) if rollouts.last_step(run.rollouts, later) == later), None
    )


def _in_effect(values: dict[str, Any]) -> dict[str, str]:
    """Return the recorded settings that are set and that mattered to the run, as text."""
    shown = (key for key in fields.KEYS if not is_blank(values.get(key)) and applies(key, values))
    return {key: to_text(values[key]) for key in shown}


def _deletion(run: Run) -> dict[str, list[Run]]:
    nested = store.nested_runs(run)
    return {"nested": nested, "dependents": [other for other in store.dependents(run) if other not in nested]}


def _asks_for_code(run: Run) -> bool:
    """Say whether the run's record asks to run its model's code, and this user has not agreed."""
    with contextlib.suppress(InputError):
        return records.recorded_settings(run).trust_remote_code and not trust.is_granted(run.path)
    return False


def _can_review(run: Run) -> bool:
    with contextlib.suppress(InputError):
        return has_rows_to_review(run)
    return False


def _activity(summary: Summary) -> Message | None:
    state, progress = summary.state, summary.progress
    if state.status not in ACTIVE:
        return None
    if summary.run.stop_request.exists():
        return Message("view.stopping")
    holders = map(lease_holder, state.devices if summary.queue_position == 1 else ())
    holder = next(filter(None, holders), None)
    if holder:
        return Message("view.device_borrowed", who=holder)
    if summary.queue_position:
        return Message("view.queue_position", place=summary.queue_position)
    return Message(f"phase.{progress.phase}" if progress.run_id == state.run_id else "phase.starting")
