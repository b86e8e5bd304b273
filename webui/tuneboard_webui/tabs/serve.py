"""Starts and stops servers, and shows code that calls them."""

from typing import Any

from tuneboard.jobs.servers import running_servers, servers, start_server
from tuneboard_webui.components.model_view import ModelView
from tuneboard_webui.components.view import FOLLOW_SECONDS, Call, action

_FIELDS = ("port", "devices")


class ServeView(ModelView):
    template = "serve.html"
    field_names = _FIELDS

    def context(self, call: Call) -> dict[str, Any]:
        call.draw_again(FOLLOW_SECONDS)
        known = servers()
        problem = known[0].problem() if known else None
        return super().context(call) | {"servers": [each for each in known if each.is_active], "problem": problem}

    @action
    def start(self, call: Call) -> None:
        start_server(self.required_name(call), call.given(_FIELDS))

    @action
    def stop(self, call: Call) -> None:
        for server in running_servers():
            if server.run.name == call.argument:
                server.stop()
