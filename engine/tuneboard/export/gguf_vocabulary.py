"""Describe a tokenizer as llama.cpp does, for a GGUF file."""

import json
import re
from dataclasses import dataclass
from typing import Any

from gguf import TokenType

from tuneboard.data.rendering.renderer import Renderer
from tuneboard.export.templates import probe_chats, sends_start_token
from tuneboard.messages import InputError

_CONTRACTIONS = r"(?i:'s|'t|'re|'ve|'m|'ll|'d)"
_UPPER, _LOWER = r"[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]", r"[\p{Ll}\p{Lm}\p{Lo}\p{M}]"
_PREFIX, _SIGNS, _SPACES = r"[^\r\n\p{L}\p{N}]?", r" ?[^\s\p{L}\p{N}]+", r"\s*[\r\n]+|\s+(?!\S)|\s+"
_CASED_WORDS = (rf"{_PREFIX}{_UPPER}*{_LOWER}+", rf"{_PREFIX}{_UPPER}+{_LOWER}*")
#: llama.cpp's name for each sequence of pre-tokenizer steps that it knows.
_PRE_TOKENIZERS = {
    ("ByteLevel",): "gpt-2",
    ("Digits", "ByteLevel"): "smollm",
    (rf"{_CONTRACTIONS}|{_PREFIX}\p{{L}}+|\p{{N}}{{1,3}}|{_SIGNS}[\r\n]*|{_SPACES}",): "llama-bpe",
    (rf"{_CONTRACTIONS}|{_PREFIX}\p{{L}}+|\p{{N}}|{_SIGNS}[\r\n]*|{_SPACES}",): "qwen2",
    (rf"{_CONTRACTIONS}|{_PREFIX}[\p{{L}}\p{{M}}]+|\p{{N}}| ?[^\s\p{{L}}\p{{M}}\p{{N}}]+[\r\n]*|{_SPACES}",): "qwen35",
    ("|".join(_CASED_WORDS) + rf"|\p{{N}}|{_SIGNS}[\r\n/]*|{_SPACES}",): "tekken",
    (f"{_CONTRACTIONS}?|".join((*_CASED_WORDS, rf"\p{{N}}{{1,3}}|{_SIGNS}[\r\n/]*|{_SPACES}")),): "gpt-4o",
}
#: Gemma 4 marks its reasoning and tool calls with these. llama.cpp parses them only if they are not control tokens.
_GEMMA4_MARKS = {
    *("<|channel>", "<channel|>", "<|tool_call>", "<tool_call|>"),
    *("<|tool_response>", "<tool_response|>", '<|"|>'),
}
_BYTE_TOKEN = re.compile(r"<0x[0-9A-F]{2}>")


@dataclass(frozen=True)
class Vocabulary:
    """A tokenizer as llama.cpp describes one: its tokens, its merges, and the name of a pre-tokenizer."""

    renderer: Renderer
    #: `gpt2` is byte-level BPE, `llama` is SentencePiece, and `gemma4` is BPE on SentencePiece's alphabet.
    kind: str
    merges: list[list[str]]
    pre_tokenizer: str = "default"
    #: SentencePiece only: whether a space goes before the text and after each control token.
    space_prefix: bool = False

    @classmethod
    def of(cls, renderer: Renderer, architecture: str, name: str) -> "Vocabulary":
        """Describe the renderer's tokenizer, or refuse one that llama.cpp cannot reproduce."""
        tokenizer = renderer.tokenizer
        described = json.loads(tokenizer.backend_tokenizer.to_str()) if tokenizer.is_fast else {"model": {}}
        model = described["model"]
        if model.get("type") == "BPE" and model.get("byte_fallback"):
            fitting = [prefix for prefix in (False, True) if _spaces_agree(renderer, prefix)]
            if not fitting:
                raise InputError("export.gguf_spaces", name=name)
            if architecture == "gemma4" and not fitting[0]:
                return cls(renderer, "gemma4", model["merges"], "gemma4")
            return cls(renderer, "llama", model["merges"], space_prefix=fitting[0])
        pre_tokenizer = _PRE_TOKENIZERS.get(_pre_tokenizer_steps(described.get("pre_tokenizer")))
        if model.get("type") != "BPE" or not pre_tokenizer:
            raise InputError("export.gguf_tokenizer", name=name)
        if pre_tokenizer == "llama-bpe" and not model.get("ignore_merges"):
            pre_tokenizer = "dbrx"  # It splits alike, but merges even a word that is a token already.
        return cls(renderer, "gpt2", model["merges"], pre_tokenizer)

    def write(self, writer: Any, size: int, stop_ids: list[int]) -> None:
        """Add the tokenizer to the file. `size` is the number of embeddings, which may be more than of tokens."""
        tokenizer = self.renderer.tokenizer
        known = {number: token for token, number in tokenizer.get_vocab().items()}
        tokens = [known.get(number, f"[PAD{number}]") for number in range(size)]
        added = tokenizer.added_tokens_decoder
        writer.add_tokenizer_model(self.kind)
        writer.add_tokenizer_pre(self.pre_tokenizer)
        writer.add_token_list(tokens)
        writer.add_token_types([self._type(n, known.get(n), added.get(n), stop_ids) for n in range(size)])
        if self.kind != "llama":
            writer.add_token_merges([" ".join(pair) for pair in self.merges])
        if self.kind != "gpt2":
            # llama.cpp merges the pair with the highest score first, where transformers goes by the list.
            ranks = {"".join(pair): rank for rank, pair in reversed(list(enumerate(self.merges)))}
            writer.add_token_scores([-float(ranks.get(token, len(self.merges))) for token in tokens])
            writer.add_add_space_prefix(self.space_prefix)

        for kind, number in zip(("eos", "eot", "eom"), stop_ids, strict=False):
            getattr(writer, f"add_{kind}_token_id")(number)
        # If the file names no start token, llama.cpp takes token 11 of a byte-level vocabulary.
        writer.add_bos_token_id(stop_ids[0] if tokenizer.bos_token_id is None else tokenizer.bos_token_id)
        for kind in ("unk", "pad"):
            token_id = getattr(tokenizer, f"{kind}_token_id")
            if token_id is not None and token_id < size:
                getattr(writer, f"add_{kind}_token_id")(token_id)
        writer.add_add_bos_token(sends_start_token(self.renderer))
        writer.add_add_eos_token(False)

    def _type(self, number: int, token: str | None, added: Any, stop_ids: list[int]) -> Any:
        if token is None:
            return TokenType.UNUSED
        if added is not None:
            is_mark = self.kind == "gemma4" and token in _GEMMA4_MARKS
            if number in stop_ids or (added.special and not is_mark):
                return TokenType.CONTROL
            # Gemma's runs of white space are added tokens. If they were user-defined, llama.cpp would print two spaces
            # as "▁▁", and Ollama would cut "\n\n" in two.
            is_space = self.kind != "gpt2" and not token.strip("▁\n\t")
            return TokenType.NORMAL if is_space else TokenType.USER_DEFINED
        return TokenType.BYTE if self.kind != "gpt2" and _BYTE_TOKEN.fullmatch(token) else TokenType.NORMAL


def _pre_tokenizer_steps(step: dict[str, Any] | None) -> tuple[str, ...]:
    match step:
        case {"type": "Sequence", "pretokenizers": steps}:
            return tuple(name for each in steps for name in _pre_tokenizer_steps(each))
        case {"type": "ByteLevel", "add_prefix_space": False, "use_regex": splits}:
            return ("ByteLevel",) if splits else ()
        case {"type": "Digits", "individual_digits": True}:
            return ("Digits",)
        case {"type": "Split", "pattern": {"Regex": pattern}, "behavior": "Isolated"}:
            return (pattern,)
        case {"type": "Split", "pattern": {"Regex": pattern}, "behavior": "Removed", "invert": True}:
            return (pattern,)  # It drops what the pattern does not match, and the known ones match everything.
    return ("unknown",)


def _spaces_agree(renderer: Renderer, space_prefix: bool) -> bool:
    """Say whether llama.cpp would give the trained ids with this `space_prefix`.

    It tokenizes each segment between added tokens by itself.
    """
    tokenizer = renderer.tokenizer
    added = tokenizer.get_added_vocab()
    pattern = "(" + "|".join(map(re.escape, sorted(added, key=len, reverse=True))) + ")"

    def ids(segment: str) -> list[int]:
        if segment in added:
            return [added[segment]]
        spelled = (" " * space_prefix + segment).replace(" ", "▁")
        return [token.id for token in tokenizer.backend_tokenizer.model.tokenize(spelled)]

    for text, trained_ids in map(renderer.prompt, probe_chats(renderer)):
        segments = filter(None, re.split(pattern, text))
        if [token for segment in segments for token in ids(segment)] != trained_ids:
            return False
    return True
