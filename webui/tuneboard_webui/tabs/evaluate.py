"""Submits an evaluation. It is a run, so its scores and answers are shown in its own view."""

from collections.abc import Iterable
from itertools import chain
from typing import Any, get_args

from tuneboard.config.endpoints import DEFAULT_RUBRIC
from tuneboard.jobs.evaluation import NO_BASE, OWN_BASE, missing_harness, outbound_notices, submit_evaluation
from tuneboard.jobs.summary import jobs_on
from tuneboard.messages import InputError, Message
from tuneboard.runs import results
from tuneboard.runs.kinds import EVAL
from tuneboard.runs.task import Kind
from tuneboard_locales import translate
from tuneboard_webui.components.model_view import ModelView
from tuneboard_webui.components.pickers import Option
from tuneboard_webui.components.uploads import TakesUploads
from tuneboard_webui.components.view import Call, action
from tuneboard_webui.render.templates import run_address

_ANSWERS = ("eval_dataset", "max_predictions", "max_new_tokens", "task")
_DECODING = ("temperature", "num_beams", "length_penalty")
#: The fields of each kind of evaluation. The last two cannot do without their first.
_FIELDS = {
    "rows": (*_ANSWERS, "against", "judge_model", "judge_rubric", "forgetting_dataset", "training_rows", *_DECODING),
    "benchmarks": ("benchmarks", "benchmark_limit", "against"),
    "endpoint": ("endpoint", *_ANSWERS),
}
_SUGGESTED_BENCHMARKS = ("arc_easy", "arc_challenge", "hellaswag", "piqa", "winogrande", "mmlu", "gsm8k")


class EvaluateView(ModelView, TakesUploads):
    template = "evaluate.html"
    field_names = tuple(chain.from_iterable(_FIELDS.values()))

    def context(self, call: Call) -> dict[str, Any]:
        try:
            outbound = outbound_notices(self._values(call))
        except InputError:  # It is half an address. Evaluate explains one that stays so.
            outbound = []
        return super().context(call) | {
            "kind": _kind(call),
            "tasks": get_args(Kind),
            "rubric": DEFAULT_RUBRIC,
            "outbound": outbound,
            "announced": _announced(outbound),
            "missing_harness": missing_harness() if _kind(call) == "benchmarks" else None,
            "earlier": jobs_on(self.model_name(call).strip(), EVAL),
            "results": results,
        }

    def options(self, call: Call, field: str) -> Iterable[Option]:
        if field == "benchmarks":
            return map(Option, _SUGGESTED_BENCHMARKS)
        fixed = {OWN_BASE: "evaluate.own_base", NO_BASE: "evaluate.nothing"} if field == "against" else {}
        first = [Option(value, translate(key, call.language)) for value, key in fixed.items()]
        return chain(first, super().options(call, field))

    def use_dataset(self, call: Call, name: str) -> None:
        call.fields["eval_dataset"] = name

    @action
    def evaluate(self, call: Call) -> None:
        values, kind = self._values(call), _kind(call)
        if kind != "rows" and kind not in values:
            raise InputError("form.is_needed", key=kind)
        if _announced(outbound_notices(values)) not in ("", call.argument):
            return  # The click came before the warning about this address, which is drawn now.
        if "eval_dataset" in values:
            values |= self.data_folder(call)
        call.go_to = run_address(submit_evaluation(self.required_name(call), values))

    def _values(self, call: Call) -> dict[str, str]:
        if call.value("@against"):  # A comparison leads here with the other run.
            call.fields.setdefault("against", call.value("@against"))
        values = call.given(_FIELDS[_kind(call)])
        if "judge_model" not in values:
            values.pop("judge_rubric", None)
        return values


def _announced(outbound: list[Message]) -> str:
    """Return what the Evaluate button carries to show that these warnings stood above it."""
    return " ".join(f"{notice.key}:{notice.values['host']}" for notice in outbound)


def _kind(call: Call) -> str:
    return call.value("@kind") if call.value("@kind") in _FIELDS else "rows"
