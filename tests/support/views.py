"""Calls the page's views as the browser does, without one."""

import html
import re
from urllib.parse import parse_qs

from tuneboard_webui.components.view import Call, respond


class Visit:
    """One view, with what a browser would keep between its requests."""

    def __init__(self, view, name, query="", language="en", **typed):
        self.view, self.name, self.language = view, name, language
        self.params, self.typed, self.notes = parse_qs(query), {name: typed}, []

    def ask(self, action="", argument="", **typed):
        self.typed.setdefault(self.name, {}).update(typed)
        request = {"params": self.params, "typed": self.typed, "notes": self.notes, "language": self.language}
        call = Call(view=self.name, page_id="test", action=action, argument=argument, **request)
        self.reply = respond(self.view, call)
        self.typed, self.notes = self.reply["typed"], self.reply["notes"]
        return self

    @property
    def text(self):
        return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", self.reply["html"])).split())
