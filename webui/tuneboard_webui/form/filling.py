"""Fills the form from a config's or a run's values, and says what became of each key."""

from collections.abc import Mapping
from typing import Any

from tuneboard.compat.keys import only_scores, review
from tuneboard.config import catalog, workspace
from tuneboard.config.schema import Settings
from tuneboard.config.values import validate
from tuneboard.messages import InputError, Message
from tuneboard_webui.components.view import Call
from tuneboard_webui.form.draft import MODEL, Draft
from tuneboard_webui.form.fields import KEYS

#: The field under which the notes on translated and ignored keys are gathered.
DETAILS = "details"
#: The field that holds the model for which `trust_remote_code` was ticked.
_TRUSTED_MODEL = "trusted_model"


def keep_trust_to_one_model(typed: dict[str, str]) -> None:
    """Untick `trust_remote_code` when the model changes, or the pre-flight would run the next model's code unasked."""
    if typed.get("trust_remote_code", "false") != "false":
        model = Draft(typed).texts[MODEL].strip()
        if typed.setdefault(_TRUSTED_MODEL, model) == model:
            return
        del typed["trust_remote_code"]
    typed.pop(_TRUSTED_MODEL, None)


def fill_form(call: Call, values: Mapping[str, Any], done: Message) -> None:
    """Replace what the form holds. A refused key is left out, but a typo loads nothing."""
    if only_scores(values):
        raise InputError("llamafactory.only_scores")
    found = review(values)
    for typo in (message for message in found.unsupported.values() if message.key == "setting.unknown"):
        raise InputError("setting.unknown", **typo.values)
    settings = validate(Settings, found.values)
    before = call.typed.get("train", {})
    call.tell(done)
    if settings.trust_remote_code and before.get(_TRUSTED_MODEL) != settings.model_name_or_path:
        settings = settings.model_copy(update={"trust_remote_code": False})
        call.tell(Message("form.remote_code_off"), "warning")
    others = {name: text for name, text in before.items() if name not in KEYS}
    call.typed["train"] = others | Draft.showing(settings).typed

    for warning in (_unknown_model(settings.model_name_or_path), *found.unsupported.values()):
        call.tell(warning, "warning")
    if found.unsupported:
        call.tell(Message("llamafactory.left_out"), "warning")
    for reason in (*found.translated.values(), *found.ignored.values()):
        call.tell(Message("verbatim", text=reason.text(call.language)), field=DETAILS)  # These are about the keys.


def _unknown_model(name: str | None) -> Message | None:
    """Return a warning for a name from LlamaBoard's list that is neither in the catalog nor a folder."""
    if not name or "/" in name or len(name) > 200 or catalog.find(name) or workspace.locate(name).exists():
        return None
    return Message("llamafactory.unknown_model", name=name)
