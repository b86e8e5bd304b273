"""Submits a prediction. It is a run, so its progress and its rows are shown in its own view."""

from typing import Any

from tuneboard.config.fields import to_names
from tuneboard.jobs.prediction import submit_prediction
from tuneboard.jobs.summary import jobs_on
from tuneboard.messages import InputError
from tuneboard.runs import results
from tuneboard.runs.kinds import PREDICT
from tuneboard.runs.predictions import OUTPUT_SUFFIXES, default_output
from tuneboard_webui.components.model_view import ModelView
from tuneboard_webui.components.uploads import TakesUploads
from tuneboard_webui.components.view import Call, action
from tuneboard_webui.render.templates import run_address

_FIELDS = (
    *("dataset", "labels", "json_schema", "columns", "sheet", "devices"),
    *("max_new_tokens", "temperature", "repetition_penalty", "num_beams", "length_penalty"),
)


class PredictView(ModelView, TakesUploads):
    template = "predict.html"
    field_names = _FIELDS

    def context(self, call: Call) -> dict[str, Any]:
        earlier = jobs_on(self.model_name(call).strip(), PREDICT)
        return super().context(call) | {"earlier": earlier, "suffixes": OUTPUT_SUFFIXES, "results": results}

    def use_dataset(self, call: Call, name: str) -> None:
        call.fields["dataset"] = name

    @action
    def predict(self, call: Call) -> None:
        datasets = to_names(call.value("dataset"))
        if not datasets:
            raise InputError("dataset.none_chosen")
        suffix = call.value("suffix") if call.value("suffix") in OUTPUT_SUFFIXES else ""
        values = call.given(_FIELDS) | self.data_folder(call) | {"output": str(default_output(datasets[0], suffix))}
        call.go_to = run_address(submit_prediction(self.required_name(call), values).run)
