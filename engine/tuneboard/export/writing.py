"""Write the files of an export, and record what verification should expect of them."""

import copy
import gc
import re
from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import torch
import transformers
from transformers import GenerationConfig

from tuneboard import files
from tuneboard.checkpoint.chat_format import check_rope_scaling, trained_renderer, trained_stop_ids
from tuneboard.checkpoint.weights import save_adapter
from tuneboard.config import workspace
from tuneboard.config.inference_options import OWN_GGUF_TYPES, ExportOptions
from tuneboard.data.rendering.preludes import standalone_template
from tuneboard.data.rendering.tokenizer import context_length, load_config
from tuneboard.export import merging, precision
from tuneboard.export.adapter_base import AdapterBase
from tuneboard.export.templates import IMPORTED_BY_OLLAMA, lost_in_import, modelfile, probe_chats, sends_start_token
from tuneboard.export.verification import Expected, divergence, next_token_logprobs, probe_texts
from tuneboard.importing import hidden
from tuneboard.messages import InputError, Message
from tuneboard.model.loading import model_class
from tuneboard.runs.trained import Trained


@dataclass(frozen=True)
class Written:
    #: The folder, or the GGUF file.
    path: Path
    #: The dtype or the GGUF type of its weights.
    kind: str
    #: How far training moved the model, as a KL divergence. It is None if that is not known.
    training_effect: float | None
    notices: list[Message]
    #: The base model of an exported adapter.
    base: AdapterBase | None


class Writer:
    def __init__(self, trained: Trained, options: ExportOptions) -> None:
        """Refuse what cannot be exported, before any weights are read."""
        transformers.logging.disable_progress_bar()
        self._trained = trained
        self._options = options
        self._is_reward_model = trained.tuned_spec.reward_head
        if options.export_format == "gguf":
            trained.require_language_model("export_format: gguf")
        check_rope_scaling(trained)
        self._renderer = trained_renderer(trained)
        self._stop_ids = [] if self._is_reward_model else trained_stop_ids(trained, self._renderer)
        self._config = load_config(trained.tuned_spec)
        self._loader = model_class(self._config, trained.base_spec).__name__
        self._kinds = precision.candidate_types(trained, options)
        self._changed_start = trained.changed_start()
        self._notices = [self._changed_start] if self._changed_start else []

        self._context = context_length(self._config)
        self._vocabulary = None
        if options.export_format == "gguf":
            # The gguf package is imported only here, so that the other formats work without it.
            from tuneboard.export.gguf_architectures import architecture_of
            from tuneboard.export.gguf_vocabulary import Vocabulary

            self._architecture = architecture = architecture_of(self._config, trained.name)
            self._vocabulary = Vocabulary.of(self._renderer, architecture.name, trained.name)
            self._context = architecture.context_length()
            self._notices += architecture.notices()

    @property
    def system(self) -> str | None:
        """Return the system prompt that the exported template has built in."""
        return self._renderer.settings.default_system

    def write(self, folder: Path, scratch: Path) -> Written:
        """Write the export to `folder`, and what verification needs to `scratch`."""
        export_format, bits = self._options.export_format, self._trained.base_spec.quantization_bit
        if bits:
            key = "export.needs_quantized_base" if export_format == "adapter" else "export.merged_into_quantized"
            self._notices.append(Message(key, bits=bits))
        writers = {"adapter": self._write_adapter, "merged": self._write_merged, "gguf": self._write_gguf}
        return writers[export_format](folder, scratch)

    def _write_adapter(self, folder: Path, scratch: Path) -> Written:
        model = merging.load_tuned(self._trained, torch.float32, to_merge=False)
        base = AdapterBase.of(self._trained, model, self._loader)
        self._record_expected(model, base, scratch)
        save_adapter(model, dict(model.named_parameters()), folder)
        self._write_chat_format(folder)
        if base.config:
            self._notices.append(Message("export.needs_rope"))
        if not self._is_reward_model:
            self._notices.append(Message("export.no_modelfile"))
        return Written(folder, "float32", None, self._notices, base)

    def _write_merged(self, folder: Path, scratch: Path) -> Written:
        model, kind, expected, effect = self._merge(scratch)
        if model.can_generate():
            model.generation_config = GenerationConfig()
        with hidden("deepspeed"):  # transformers would spend seconds importing it, to see whether it wraps the model
            model.save_pretrained(folder, max_shard_size=max(1, int(self._options.export_size * 10**9)))
        add_older_keys(folder)
        self._write_chat_format(folder)

        if not self._is_reward_model and self._config.model_type not in IMPORTED_BY_OLLAMA:
            self._notices.append(Message("export.no_modelfile_family", family=self._config.model_type))
        elif not self._is_reward_model:
            lost = lost_in_import(self._config, self._renderer.tokenizer)
            if not lost and kind == "float32" and effect:  # Ollama imports matrices as f16.
                merging.cast(model, torch.float16, only_matrices=True)
                lost = None if _keeps_training(model, "f16", expected, effect) else "float32"
            if lost:
                self._notices.append(Message("export.no_modelfile_import", feature=lost))
            else:
                self._write_modelfile(".", folder)
        return Written(folder, kind, effect, self._notices, None)

    def _write_gguf(self, folder: Path, scratch: Path) -> Written:
        """Write the GGUF file. A type that needs llama.cpp's quantizer is left as an f16 file in `scratch`."""
        from tuneboard.export.gguf_file import write_gguf

        assert self._vocabulary
        model, kind, _, effect = self._merge(scratch)
        written_kind = kind if kind in OWN_GGUF_TYPES else "f16"
        path = (folder if written_kind == kind else scratch) / gguf_name(self._trained, written_kind)
        write_gguf(model, self._vocabulary, self._stop_ids, written_kind, self._trained.run.name, path)
        model.config.save_pretrained(scratch)
        if self._architecture.takes_modelfile:
            self._write_modelfile(f"./{gguf_name(self._trained, kind)}", folder)
        else:
            self._notices.append(Message("export.no_modelfile_own_template"))
        return Written(path, written_kind, effect, self._notices, None)

    def _merge(self, scratch: Path) -> tuple[Any, str, Expected, float | None]:
        """Merge and round the model to the first type that preserves the training.

        Return the plain model, that type, the trained model's outputs, and the effect of training on them.
        """
        base_logprobs = self._base_logprobs()
        for kind in self._kinds:
            dtype = precision.torch_dtype(kind)
            model = merging.load_tuned(self._trained, dtype, to_merge=True)
            expected = self._record_expected(model, None, scratch)
            if self._base_is_adapter_off:
                with model.disable_adapter():
                    base_logprobs = next_token_logprobs(model, expected.texts)
            effect = None if base_logprobs is None else divergence(expected.logprobs, base_logprobs)
            model = merging.merge(model, dtype)
            if kind != "f32":  # That file is upcast a tensor at a time.
                merging.cast(model, dtype, only_matrices=self._options.export_format == "gguf")
            if kind == self._kinds[-1] or _keeps_training(model, kind, expected, effect):
                break
            self._notices.append(Message("export.widened", type=self._kinds[-1], narrow=kind))
            model = None  # Rounding cannot be undone, so the next type loads the model again.
            gc.collect()
        return model, kind, expected, effect

    @property
    def _base_is_adapter_off(self) -> bool:
        """Say whether switching the adapter off gives the model that the run started from."""
        return self._trained.uses_adapter and not self._trained.base_spec.adapters and not self._is_reward_model

    def _base_logprobs(self) -> torch.Tensor | None:
        """Run the starting model on the probe texts, where switching the adapter off does not give that model.

        A run that goes on from an adapter is measured from that adapter, or its own training could be lost unseen.
        """
        # A reward model starts with a random head, so there is nothing to measure from.
        if self._base_is_adapter_off or self._is_reward_model or self._changed_start:
            return None
        try:
            base = merging.load_base(self._trained)
        except InputError:  # The export does not need it, and it may be gone.
            return None
        logprobs = next_token_logprobs(base, self._probe_texts)
        del base
        gc.collect()
        return logprobs

    @cached_property
    def _probe_texts(self) -> list[list[int]]:
        prompt_ids: list[list[int]] = [self._renderer.prompt(chat)[1] for chat in probe_chats(self._renderer)]
        predictions = self._trained.run.predictions
        return probe_texts(predictions, self._renderer.tokenizer, prompt_ids, self._context)

    def _record_expected(self, model: Any, base: AdapterBase | None, scratch: Path) -> Expected:
        chats = probe_chats(self._renderer)
        prompts = [self._renderer.prompt(chat) for chat in chats]
        added = self._renderer.tokenizer.get_added_vocab()
        expected = Expected(
            chats=chats,
            prompts=[text for text, _ in prompts],
            prompt_ids=[ids for _, ids in prompts],
            control_tokens=[token for token in added if any(token in text for text, _ in prompts)],
            stop_ids=self._stop_ids,
            texts=self._probe_texts,
            logprobs=next_token_logprobs(model, self._probe_texts),
            trust_remote_code=self._trained.base_spec.trust_remote_code,
            loader=self._loader,
            base=asdict(base) if base else None,
        )
        expected.save(scratch)
        return expected

    def _write_modelfile(self, source: str, folder: Path) -> None:
        text = modelfile(source, self._renderer, self._stop_ids, self._context)
        if text:
            files.write_text(folder / "Modelfile", text)
        else:
            self._notices.append(Message("export.no_modelfile_template"))

    def _write_chat_format(self, folder: Path) -> None:
        """Write the tokenizer, a template that needs none of our code, and the stop tokens."""
        renderer = copy.copy(self._renderer)
        tokenizer = renderer.tokenizer = copy.deepcopy(renderer.tokenizer)
        tokenizer.chat_template = standalone_template(tokenizer.chat_template, renderer.settings)
        renderer.save(folder)
        if self._is_reward_model:
            return
        # The base's sampling and penalties are left out, because the run was scored greedily.
        special = {name: getattr(tokenizer, name) for name in ("bos_token_id", "pad_token_id")}
        GenerationConfig(eos_token_id=self._stop_ids, **special).save_pretrained(folder)
        if sends_start_token(self._renderer):
            # Ollama adds it only if this key says so, and transformers drops the key.
            path = folder / "tokenizer_config.json"
            files.write_json(path, {**files.read_json(path), "add_bos_token": True})


def _keeps_training(model: Any, kind: str, expected: Expected, effect: float | None) -> bool:
    rounding = divergence(expected.logprobs, next_token_logprobs(model, expected.texts))
    return precision.keeps_training(kind, rounding, effect)


def gguf_name(trained: Trained, kind: str) -> str:
    return re.sub(r"[^\w.-]", "_", trained.run.name) + f"-{kind}.gguf"


def base_name(trained: Trained) -> str:
    """Return the base's name on the hub, or only the last part of its path, since the export may be published."""
    name = trained.base_spec.model_name_or_path
    return name if is_on_hub(name) else Path(name).name


def is_on_hub(name: str) -> bool:
    return not Path(name).is_absolute() and not workspace.locate(name).exists() and name.count("/") <= 1


def add_older_keys(folder: Path) -> None:
    """Repeat in the model's config what transformers 5 has renamed, for the programs that read the older keys.

    Ollama, llama.cpp's converter and transformers 4 fill a missing key with a default, and then compute another model.
    """
    path = folder / "config.json"
    config = files.read_json(path)
    for part in (config, config.get("text_config") or {}):
        part.update(_rope_keys(part))
        if part.get("dtype"):
            part["torch_dtype"] = part["dtype"]
    files.write_json(path, config)


def _rope_keys(config: dict[str, Any]) -> dict[str, Any]:
    rope = config.get("rope_parameters") or {}
    if "rope_theta" in rope:
        return _plain_rope_keys(rope)
    # Gemma 3 has parameters for each kind of layer. The older keys describe the layers that see the whole text.
    if config.get("model_type") == "gemma3_text":
        local = rope["sliding_attention"]["rope_theta"]
        return {**_plain_rope_keys(rope["full_attention"]), "rope_local_base_freq": local}
    return {}


def _plain_rope_keys(rope: dict[str, Any]) -> dict[str, Any]:
    keys: dict[str, Any] = {key: rope[key] for key in ("rope_theta", "partial_rotary_factor") if key in rope}
    scaling = {key: value for key, value in rope.items() if key not in keys}
    kind = rope.get("rope_type", "default")
    if kind != "default" or scaling.keys() - {"rope_type", "type"}:
        keys["rope_scaling"] = {"type": kind, **scaling}
    return keys
