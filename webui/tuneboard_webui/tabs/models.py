"""The Models tab puts a run, a checkpoint or any model to use. Its address names the model and the use."""

from tuneboard_webui.components.view import Call, View
from tuneboard_webui.tabs.chat import ChatView
from tuneboard_webui.tabs.conversions import ExpandView, ExportView, ReshardView
from tuneboard_webui.tabs.evaluate import EvaluateView
from tuneboard_webui.tabs.predict import PredictView
from tuneboard_webui.tabs.serve import ServeView


class ModelsTab(View):
    def __init__(self) -> None:
        self._views = {
            "chat": ChatView(),
            "evaluate": EvaluateView(),
            "predict": PredictView(),
            "serve": ServeView(),
            "export": ExportView(),
            "reshard": ReshardView(),
            "expand": ExpandView(),
        }

    def route(self, call: Call) -> View:
        return self._views.get(call.value("@use"), self._views["chat"])
