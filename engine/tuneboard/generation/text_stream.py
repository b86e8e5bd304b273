"""Decode a completion while its tokens are still arriving."""

from collections.abc import Callable
from typing import Any


class TextStream:
    """Passes each new piece of text to `on_text`, and holds back an incomplete character.

    `markup` is what the chat template has a model write before and after its words, and is left out.
    """

    def __init__(self, tokenizer: Any, on_text: Callable[[str], None], markup: tuple[str, str] = ("", "")) -> None:
        self._before, self._after = markup
        self._tokenizer = tokenizer
        self._on_text = on_text
        self._ids: list[int] = []
        #: All that has been passed on so far.
        self.text = ""

    def add(self, token: int) -> None:
        self._ids.append(token)
        text = self._decode()
        if self.text or not self._before.startswith(text):
            self._send(text.rstrip("\ufffd"))

    def finish(self) -> None:
        """Pass on what was held back."""
        self._send(self._decode())

    def _decode(self) -> str:
        # Decode from the start each time, because many tokenizers decode a token differently at the start of a text.
        text: str = self._tokenizer.decode(self._ids, clean_up_tokenization_spaces=False)
        return text.removeprefix(self._before).removesuffix(self._after)

    def _send(self, text: str) -> None:
        piece = text[len(self.text) :]
        if piece:
            self.text += piece
            self._on_text(piece)
