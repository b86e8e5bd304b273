"""Check that an export computes what the trained model does.

The exporting process records the trained model's prompts and log-probabilities on a few probe texts. A new process
then loads the export as its users will, with plain transformers and peft, and compares the two.
"""

import json
import shutil
import subprocess
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

import torch
import transformers
from peft import PeftModel
from safetensors.torch import load_file, save_file
from torch import Tensor, nn
from transformers import AutoConfig, AutoTokenizer, GenerationConfig, PreTrainedTokenizerFast

from tuneboard import files
from tuneboard.config import workspace
from tuneboard.data.records import Turn
from tuneboard.export.adapter_base import AdapterBase
from tuneboard.export.precision import divergence_limit, torch_dtype
from tuneboard.importing import import_bitsandbytes_offline
from tuneboard.launch.child import Child, Event
from tuneboard.messages import ExplainedError
from tuneboard.model.quantization import keep_packing
from tuneboard.model.reward import HEAD
from tuneboard.runs.results import read_predictions

_PROBED_PREDICTIONS = 4
_MAX_PROBE_TOKENS = 256
#: How many tokens at the end of each probe text are compared. In the run's own rows, these are the answer.
_COMPARED_TOKENS = 32
_LLAMA_TOKENIZER = "llama-tokenize"


@dataclass(frozen=True)
class Expected:
    """What the export must reproduce, and how to load it."""

    #: The probe chats, and the prompts that training would make of them.
    chats: list[list[Turn]]
    prompts: list[str]
    prompt_ids: list[list[int]]
    #: The added tokens that occur in those prompts.
    control_tokens: list[str]
    stop_ids: list[int]
    #: The probe texts as token ids, and the model's log-probabilities on them, shape [compared tokens, vocabulary].
    texts: list[list[int]]
    logprobs: Tensor
    trust_remote_code: bool
    #: The name of the transformers class that loads the model.
    loader: str
    #: For an adapter, the fields of its `AdapterBase`.
    base: dict[str, Any] | None

    def save(self, folder: Path) -> None:
        values = {name: value for name, value in vars(self).items() if name != "logprobs"}
        files.write_json(folder / "expected.json", values)
        save_file({"logprobs": self.logprobs}, folder / "expected.safetensors")

    @classmethod
    def load(cls, folder: Path) -> "Expected":
        logprobs = load_file(folder / "expected.safetensors")["logprobs"]
        return cls(**files.read_json(folder / "expected.json"), logprobs=logprobs)


@dataclass(frozen=True)
class Verdict:
    #: How many next-token distributions were compared.
    tokens: int
    #: In how many of those the likeliest token is the trained model's.
    agreeing: int
    divergence: float


def probe_texts(predictions: Path, tokenizer: Any, prompt_ids: list[list[int]], context: int | None) -> list[list[int]]:
    """Return the ids of the run's first held-out prompts with its answers, where training shows most, and two chats."""
    rows = islice(read_predictions(predictions), _PROBED_PREDICTIONS)
    answered = [row["prompt"] + row["predict"] for row in rows]
    texts = [tokenizer(text, add_special_tokens=False, verbose=False)["input_ids"] for text in answered]
    longest = min(_MAX_PROBE_TOKENS, context or _MAX_PROBE_TOKENS)
    # A long text keeps its end, and also its first token, without which many models go wrong.
    return [ids[:1] + ids[1:][1 - longest :] for ids in (*texts, *prompt_ids[:2])]


@torch.no_grad()
def next_token_logprobs(model: Any, texts: list[list[int]]) -> Tensor:
    """Return the distributions at the end of each text, computed in fp32, shape [compared tokens, vocabulary].

    A reward model has no next token. It gives the odds of each text against a reward of 0, shape [texts, 2].
    """

    def last_logits(ids: list[int]) -> Tensor:
        logits = model(input_ids=torch.tensor([ids]), use_cache=False).logits
        return logits[0, -_COMPARED_TOKENS:].clone() if logits.ndim == 3 else nn.functional.pad(logits, (0, 1))

    with _computing_in_fp32(model):
        return torch.cat([last_logits(ids) for ids in texts]).log_softmax(-1)


def divergence(trained: Tensor, other: Tensor) -> float:
    """Return the mean KL divergence between two sets of next-token log-probabilities, in nats."""
    trained, other = trained.double().log_softmax(-1), other.double().log_softmax(-1)
    terms = torch.where(trained.isneginf(), 0, trained.exp() * (trained - other))
    return float(terms.sum(-1).mean().clamp(min=0))


@contextmanager
def _computing_in_fp32(model: nn.Module) -> Iterator[None]:
    """Run the model in fp32, so that two models can differ only by their weights.

    Layers are upcast one at a time, because a whole fp32 copy may not fit in memory.
    """
    stored = {parameter: parameter.data for parameter in model.parameters() if parameter.is_floating_point()}
    stacks = [module for module in model.modules() if isinstance(module, nn.ModuleList)]
    layers = max(stacks, key=lambda stack: sum(p.numel() for p in stack.parameters()), default=nn.ModuleList())

    def upcast(parameters: Iterable[nn.Parameter]) -> None:
        for parameter in stored.keys() & set(parameters):
            parameter.data = stored[parameter].float()

    def restore(parameters: Iterable[nn.Parameter]) -> None:
        for parameter in stored.keys() & set(parameters):
            parameter.data = stored[parameter]

    with ExitStack() as undo:
        undo.callback(restore, stored)
        upcast(stored.keys() - set(layers.parameters()))
        for module in model.modules():
            if hasattr(module, "scalar_embed_scale"):  # Gemma holds this constant rounded to the model's dtype.
                undo.callback(setattr, module, "embed_scale", module.embed_scale)
                module.embed_scale = torch.tensor(module.scalar_embed_scale)
        for layer in layers:
            undo.enter_context(layer.register_forward_pre_hook(lambda module, _: upcast(module.parameters())))
            undo.enter_context(layer.register_forward_hook(lambda module, *_: restore(module.parameters())))
        yield


def verify_in_new_process(path: Path, scratch: Path, kind: str) -> Verdict:
    """Run `verify` in a process that has none of this one's state, such as patched modules."""
    events: Event = {}
    child = Child("tuneboard.export.verification_worker", workspace.cache() / "export.log", events.update)
    try:
        child.send(path=str(path), scratch=str(scratch), kind=kind)
        child.wait()
    finally:
        child.end()
    if events["ended"]:
        raise events["ended"]
    return Verdict(**events["verdict"])


def verify(path: Path, scratch: Path, kind: str) -> Verdict:
    """Compare the export at `path`, a folder or a GGUF file of type `kind`, with the `Expected` in `scratch`."""
    expected = Expected.load(scratch)
    model, report = _open_gguf(path, scratch, expected, kind) if path.is_file() else _open_folder(path, expected)
    if report["missing_keys"]:
        raise ExplainedError("export.lacks_tensor", name=min(report["missing_keys"]))
    logprobs = next_token_logprobs(model.eval(), expected.texts)
    measured, limit = divergence(expected.logprobs, logprobs), divergence_limit(kind)
    if not measured <= limit:  # This also catches NaN.
        raise ExplainedError("export.differs", divergence=f"{measured:.2g}", limit=limit, type=kind)
    agreeing = int((logprobs.argmax(-1) == expected.logprobs.argmax(-1)).sum())
    return Verdict(len(logprobs), agreeing, measured)


def _open_folder(folder: Path, expected: Expected) -> tuple[Any, dict[str, Any]]:
    """Check the folder's prompts and stop tokens, and return its model with transformers' loading report."""
    trust = {"trust_remote_code": expected.trust_remote_code}
    tokenizer = AutoTokenizer.from_pretrained(folder, **trust)
    ids = [tokenizer.apply_chat_template(chat, add_generation_prompt=True)["input_ids"] for chat in expected.chats]
    _require(ids == expected.prompt_ids, "export.other_prompts")
    if expected.stop_ids:  # A reward model has none.
        _require(GenerationConfig.from_pretrained(folder).eos_token_id == expected.stop_ids, "export.other_stops")
    if expected.base is None:
        return getattr(transformers, expected.loader).from_pretrained(folder, output_loading_info=True, **trust)

    import_bitsandbytes_offline()
    base = AdapterBase(**expected.base)
    model, report = base.load(folder, torch.float32 if base.needs_fp32 or base.quantization else "auto")
    keep_packing(model)
    if base.labels:  # The adapter brings the reward head.
        report["missing_keys"] = [key for key in report["missing_keys"] if not key.startswith(f"{HEAD}.")]
    return PeftModel.from_pretrained(model, folder, torch_device="cpu"), report


def _open_gguf(path: Path, scratch: Path, expected: Expected, kind: str) -> tuple[Any, dict[str, Any]]:
    """Check the file's prompts and stop token, and return its model with transformers' loading report."""
    tokenizer = PreTrainedTokenizerFast.from_pretrained(path.parent, gguf_file=path.name)
    texts = [tokenizer.apply_chat_template(chat, add_generation_prompt=True, tokenize=False) for chat in expected.chats]
    _require(texts == expected.prompts, "export.other_prompts")
    _require(tokenizer.eos_token_id == expected.stop_ids[0], "export.other_stops")
    if shutil.which(_LLAMA_TOKENIZER):
        _require([_llama_ids(path, text) for text in texts] == expected.prompt_ids, "export.other_prompts")
    # transformers has its own rule for SentencePiece spaces, and misreads control tokens such as DeepSeek's.
    elif not tokenizer.backend_tokenizer.model.byte_fallback and all(map(str.isascii, expected.control_tokens)):
        ids = tokenizer(texts, add_special_tokens=False)["input_ids"]
        _require(ids == expected.prompt_ids, "export.other_prompts")

    from tuneboard.export.gguf_file import read_model

    config = AutoConfig.from_pretrained(scratch)
    model, missing = read_model(path, getattr(transformers, expected.loader), config, torch_dtype(kind))
    return model, {"missing_keys": missing}


def _llama_ids(path: Path, text: str) -> list[int]:
    """Tokenize the text with llama.cpp itself."""
    command = [_LLAMA_TOKENIZER, "--model", str(path), "--stdin", "--ids", "--no-bos", "--no-escape", "--log-disable"]
    done = subprocess.run(command, input=text.encode(), capture_output=True)
    if done.returncode:
        reason = done.stderr.decode(errors="replace").strip()[-300:]
        raise ExplainedError("export.llama_refused", program=_LLAMA_TOKENIZER, reason=reason)
    return list(json.loads(done.stdout.splitlines()[-1]))


def _require(condition: bool, message_key: str) -> None:
    if not condition:
        raise ExplainedError(message_key)
