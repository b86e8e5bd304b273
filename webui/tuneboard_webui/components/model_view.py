"""What the views of the Models tab share: the model that is chosen, and the lists under their fields."""

from collections.abc import Iterable
from typing import Any

from tuneboard.messages import InputError
from tuneboard.runs.trained import Trained
from tuneboard_webui.components import pickers
from tuneboard_webui.components.pickers import Option
from tuneboard_webui.components.uploads import dataset_dir
from tuneboard_webui.components.view import Call, View


class ModelView(View):
    """Its template extends models.html."""

    def context(self, call: Call) -> dict[str, Any]:
        return {"model": self.model_name(call)}

    def options(self, call: Call, field: str) -> Iterable[Option]:
        if field.endswith("dataset"):
            return pickers.datasets(call.language, dataset_dir(call))
        return pickers.all_models(call.language)

    def model_name(self, call: Call) -> str:
        """Return the model in the address. Where that has none, the newest run is put into it."""
        if "model" not in call.params:
            newest = next(pickers.trained_models(call.language), None)
            if newest:
                call.params["model"] = [newest.value]
        return call.value("@model")

    def required_name(self, call: Call) -> str:
        name = self.model_name(call).strip().strip('"')  # Windows copies a path with quotes.
        if not name:
            raise InputError("trained.none_chosen")
        return name

    def data_folder(self, call: Call) -> dict[str, str]:
        """Return the setting under which a name from the list of datasets means that dataset, whatever the run had."""
        return {"dataset_dir": dataset_dir(call)}

    def trained(self, call: Call) -> Trained:
        return Trained.find(self.required_name(call))
