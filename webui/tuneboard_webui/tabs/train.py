"""The Train tab has the form on the left, and on the right what the pre-flight makes of it, with Start."""

import json
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, get_args
from urllib.parse import parse_qsl

from tuneboard.compat.config_files import SUFFIXES, read_config, saved_configs
from tuneboard.compat.keys import explain_key
from tuneboard.config import deepspeed, rewards, scaling, user, workspace
from tuneboard.config.resolve import resolve
from tuneboard.config.schema import SECTIONS, Settings, condition
from tuneboard.config.stages import STAGES
from tuneboard.config.values import to_text, to_values
from tuneboard.config.yaml_files import write_settings
from tuneboard.jobs import submit, sweep
from tuneboard.jobs.preflight import Preflights
from tuneboard.jobs.reward_trial import reward_trials, submit_reward_trial
from tuneboard.launch import commands, devices
from tuneboard.messages import InputError, Message
from tuneboard.runs.quote import remedy_effect, remedy_text, size
from tuneboard.runs.reward_trial import RewardTrial
from tuneboard.runs.run import ACTIVE
from tuneboard.runs.store import check_name
from tuneboard_locales import translate
from tuneboard_webui.components import pickers
from tuneboard_webui.components.pickers import Option
from tuneboard_webui.components.preflight import ShownCheck, shown_check, with_local_folder
from tuneboard_webui.components.quotes import ShownQuotes, shown_quotes
from tuneboard_webui.components.uploads import TakesUploads, dataset_dir
from tuneboard_webui.components.view import FOLLOW_SECONDS, Call, View, action
from tuneboard_webui.form import fields
from tuneboard_webui.form.draft import MODEL, Draft
from tuneboard_webui.form.errors import setting_at_fault
from tuneboard_webui.form.filling import fill_form, keep_trust_to_one_model
from tuneboard_webui.render.templates import address, run_address

#: The fault is the check's and not the form's, so the run may still be started.
_CHECK_FAILED = ("preflight.crashed", "preflight.ended")


class TrainTab(TakesUploads):
    template = "train.html"
    field_names = fields.KEYS

    def __init__(self, preflights: Preflights) -> None:
        self._preflights = preflights

    def route(self, call: Call) -> View:
        keep_trust_to_one_model(call.fields)
        return self

    def context(self, call: Call) -> dict[str, Any]:
        draft = Draft(call.fields)
        # Half a name is no mistake yet, and is nothing to ask a hub for.
        is_naming = call.typing in fields.KEYS
        problems = draft.problems(with_inputs=not is_naming)
        runs = [] if problems else draft.runs()
        check = shown_check(self._preflights, call, runs[0]) if runs and not is_naming else ShownCheck()
        error = check.findings.error
        if error and error.key == "reading.unmapped":  # Its advice is for someone without a page.
            problems["dataset"] = Message("check.unmapped", file=error.values["file"])
        elif error and error.key not in _CHECK_FAILED:
            problems[setting_at_fault(error, draft.texts, draft.typed)] = error
        sections = [name for name in SECTIONS if any(map(draft.shows, fields.section_keys(name)))]
        query, panel = call.value("@find").strip(), call.value("@panel", "settings")
        with_cards = panel == "gpus" and not query
        return {
            "draft": draft,
            "fields": fields,
            "condition": condition,
            "stages": STAGES,
            "problems": problems,
            "runs": runs,
            "check": check,
            "quotes": shown_quotes(self._preflights, call, runs[0], check, with_cards) if runs else ShownQuotes(),
            "is_naming": is_naming,
            "sections": sections,
            "section": call.value("@section") if call.value("@section") in sections else sections[0],
            "panel": "found" if query else panel,
            "found": fields.search(query, call.language) if query else [],
            "other_key": explain_key(query),
            "commands": _commands(draft) if panel == "command" else {},
            "configs": saved_configs() if panel == "configs" else {},
            "offered_rewards": _offered_rewards(draft) if draft.shows("reward_funcs") else {},
            "trial": _trial(call) if panel == "trial" else None,
            "model_folder": user.path_override(draft.texts[MODEL].strip()) or "",
        }

    def options(self, call: Call, field: str) -> Iterable[Option]:
        if field in fields.DATASET_FIELDS:
            return pickers.datasets(call.language, dataset_dir(call))
        if field in fields.ADAPTER_FIELDS:
            return pickers.trained_models(call.language)
        return _devices(call.language) if field == "devices" else pickers.all_models(call.language)

    def use_dataset(self, call: Call, name: str) -> None:
        call.fields["dataset"] = name

    @action
    def start(self, call: Call) -> None:
        draft = Draft(call.fields)
        if draft.problems():  # Each is shown at its field.
            return
        points = draft.runs()
        runs = [submit.submit(points[0])] if len(points) == 1 else sweep.submit_grid(points)
        self._preflights.close()  # The run can use its memory.
        call.tell(user.remember(last_model=points[0].model_name_or_path), "warning")
        call.fields.pop("output_dir", None)  # That name is taken now.
        folders = [workspace.shorten(run.path) for run in runs]
        call.go_to = run_address(runs[0]) if len(runs) == 1 else address("runs", compare=folders)

    @action
    def toggle_reward(self, call: Call) -> None:
        call.fields.update(Draft(call.fields).with_reward_toggled(call.argument))

    @action
    def try_reward(self, call: Call) -> None:
        submit_reward_trial(Draft(call.fields).runs()[0])
        call.go_to = address("train", panel="trial")

    @action
    def apply_remedy(self, call: Call) -> None:
        """Set the fields that make the run fit. The argument holds a quote's `remedy` as a query string."""
        remedy = {key: text for key, text in parse_qsl(call.argument) if key in fields.KEYS}
        call.fields.update(remedy)
        call.tell(Message("quote.applied", changes=remedy_text(remedy), effect=remedy_effect(remedy)))

    @action
    def check_again(self, call: Call) -> None:
        self._preflights.forget()

    @action
    def reset_all(self, call: Call) -> None:
        for key in Draft(call.fields).changed:
            call.fields.pop(key, None)

    @action
    def start_over(self, call: Call) -> None:
        call.fields.clear()

    @action
    def remember_folder(self, call: Call) -> None:
        model = Draft(call.fields).texts[MODEL].strip()
        folders = {**(user.load().path_dict or {}), model: call.argument.strip()}
        call.tell(user.remember(path_dict={name: path for name, path in folders.items() if name and path}), "warning")
        call.fields.pop("model_folder", None)

    @action
    def save_config(self, call: Call) -> None:
        path = _config_path(call.value("config_name"))
        if path.exists() and call.argument != "replace":
            call.tell(Message("form.config_exists", path=workspace.shorten(path)), "error", "config_name")
            return
        draft = Draft(call.fields)
        if draft.sweep:
            raise InputError("form.sweep_not_saved", key=next(iter(draft.sweep)))
        write_settings(path, draft.runs()[0])
        call.tell(Message("form.saved", path=workspace.shorten(path)))

    @action
    def load_config(self, call: Call) -> None:
        path = saved_configs().get(call.argument) or _config_path(call.argument)
        values = read_config(path)
        try:
            fill_form(call, values, Message("form.loaded", path=workspace.shorten(path)))
        except InputError as error:
            raise InputError("form.bad_config", path=workspace.shorten(path), reason=error.message) from error


def _config_path(name: str) -> Path:
    name = name.strip()
    if not name:
        raise InputError("form.no_config_name")
    return workspace.configs() / (check_name(name) if name.endswith(SUFFIXES) else f"{check_name(name)}.yaml")


def _offered_rewards(draft: Draft) -> dict[str, str | None]:
    """Return the name of each reward, with its key in the locales if it is built in."""
    own = dict.fromkeys([*rewards.find_reward_functions(), *draft.rewards])
    return {name: f"reward.{name}" if name in rewards.BUILT_IN else None for name in {**rewards.BUILT_IN, **own}}


def _trial(call: Call) -> dict[str, Any] | None:
    """Return the latest trial of the rewards."""
    trials = reward_trials()
    if not trials:
        return None
    state = trials[-1].state()
    if state.status in ACTIVE:
        call.draw_again(FOLLOW_SECONDS)
    return {"state": state, "is_active": state.status in ACTIVE, "result": RewardTrial.read(trials[-1])}


def _commands(draft: Draft) -> dict[str, str]:
    """Return each text that the Command panel shows, by the key of its title."""
    if draft.problems(with_inputs=False):  # A command may be for other machines, which have what this one lacks.
        return {}
    runs = draft.runs()
    lists = ", ".join(f"{key}: {to_text(values)}" for key, values in draft.sweep.items())
    # The preset may differ from one run of a sweep to the next, which only a command for each can say.
    is_one_command = len(runs) > 1 and _is_grid(runs, draft.sweep)
    if is_one_command:
        runs = runs[:1]
    elif len(runs) > 1 and runs[0].output_dir:
        folders = [f"{runs[0].output_dir}_{number}" for number in range(1, len(runs) + 1)]
        runs = [each.model_copy(update={"output_dir": folder}) for each, folder in zip(runs, folders, strict=True)]
    runs = list(map(with_local_folder, runs))
    more = ("--sweep", f"{{{lists}}}") if is_one_command else ()
    texts = {
        shell: "\n\n".join(commands.preview(each, shell, more) for each in runs) for shell in get_args(commands.Shell)
    }
    settings = runs[0]
    if scaling.named_backend(settings) == "deepspeed":
        on_gpu = devices.CPU not in devices.candidates(settings.devices)
        compute_type = deepspeed.compute_type_in_user_file(settings)
        if compute_type == "auto":
            compute_type = "bf16" if on_gpu else "fp32"
        config = deepspeed.deepspeed_config(resolve(settings), compute_type, "cuda" if on_gpu else "cpu")
        texts["deepspeed_config"] = json.dumps(config, indent=2)
    if settings.nnodes > 1:
        texts.update(node_commands=commands.node_commands(settings), sbatch=commands.sbatch_script(settings))
    return texts


def _is_grid(runs: list[Settings], lists: dict[str, list[str]]) -> bool:
    with suppress(InputError):
        return sweep.grid(to_values(runs[0]), lists) == runs
    return False


def _devices(language: str) -> Iterator[Option]:
    gpus = scaling.gpus()
    for gpu in gpus:
        free = "?" if gpu.free_bytes is None else size(gpu.free_bytes)
        yield Option(gpu.index, detail=translate("form.free_memory", language, name=gpu.name, free=free))
    if len(gpus) > 1:
        yield Option(",".join(gpu.index for gpu in gpus))
    yield Option(devices.CPU)
