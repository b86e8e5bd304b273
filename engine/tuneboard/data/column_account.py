"""Records what became of each column of a dataset, for the pre-flight and for a run's log."""

from dataclasses import dataclass, field

from tuneboard.config.model_written import ORIGIN_COLUMNS, WRITTEN_BY
from tuneboard.config.schema import Settings
from tuneboard.messages import Message
from tuneboard.runs.preflight_report import ColumnUse

#: The role of a column that is not read.
NO_ROLE = ""
#: JSON rows may each have keys of their own, so the account has to stop somewhere.
_MOST_COLUMNS = 500
_LONGEST_NAME = 200
_ANSWER_ROLES = ("text", "messages", "response", "tool_calls", "chosen")
_PROMPT_ROLES = ("system", "prompt", "query", "choices", "history", "tools")


@dataclass
class ColumnAccount:
    """The readers fill this in, and a token store keeps it."""

    #: Each column's roles. It has several if rows with other keys use it in other ways.
    roles: dict[str, list[str]] = field(default_factory=dict)
    #: The keys inside turns that are not read.
    turn_keys: list[str] = field(default_factory=list)

    def add(self, column: str, role: str) -> None:
        name = _printable(column)
        if name in self.roles or len(self.roles) < _MOST_COLUMNS:
            self.roles[name] = list(dict.fromkeys([*self.roles.get(name, ()), role]))

    def add_turn_key(self, key: str) -> None:
        name = _printable(key)
        if name not in self.turn_keys and len(self.turn_keys) < _MOST_COLUMNS:
            self.turn_keys.append(name)

    def uses(self, dataset: str, settings: Settings) -> list[ColumnUse]:
        return [
            ColumnUse(dataset, column, _use(role, settings), role or None)
            for column, roles in self.roles.items()
            for role in roles
        ]

    def warnings(self, dataset: str) -> list[Message]:
        """Name what is not read."""
        unused = [column for column, roles in self.roles.items() if roles == [NO_ROLE]]
        origin = ORIGIN_COLUMNS if WRITTEN_BY in unused else ()
        unread = {
            "account.unused_columns": [column for column in unused if column not in origin],
            "account.partly_unused_columns": [
                name for name, roles in self.roles.items() if NO_ROLE in roles and roles[1:]
            ],
            "account.unused_turn_keys": self.turn_keys,
        }
        return [Message(key, name=dataset, columns=", ".join(names)) for key, names in unread.items() if names]


def _use(role: str, settings: Settings) -> str:
    """Return whether a column of this role is trained, is context or is unused, under these settings."""
    stage = settings.stage_spec
    if stage.uses_rewards:  # nothing of the row is trained, and a user's reward function gets every column
        return "context" if role or settings.has_own_reward else "unused"
    if role == "rejected":
        return "trained" if stage.rows == "pairs" else "unused"
    if role == "reasoning":
        return "trained" if settings.enable_thinking else "unused"
    trains_prompts = stage.is_supervised and settings.train_on_prompt
    trains_history = stage.is_supervised and not settings.mask_history
    if role in _ANSWER_ROLES or (role in _PROMPT_ROLES and trains_prompts) or (role == "history" and trains_history):
        return "trained"
    return "context" if role else "unused"


def _printable(name: str) -> str:
    return name[:_LONGEST_NAME].encode(errors="replace").decode()
