"""An export's files, and the reference that they will be held to."""

import re
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import transformers
from transformers import GenerationConfig

from tuneboard import files
from tuneboard.checkpoint.adapter_files import save_adapter
from tuneboard.checkpoint.trained_format import trained_renderer, trained_stop_ids
from tuneboard.config import workspace
from tuneboard.config.shipping import OWN_GGUF_TYPES, ExportOptions
from tuneboard.data.tokenizer import context_length, load_config
from tuneboard.exporting import merging
from tuneboard.exporting.base_model import BaseModel
from tuneboard.exporting.modelfile import modelfile
from tuneboard.exporting.reference import Reference, divergence, next_token_log_probs, probe_texts
from tuneboard.exporting.template import probe_chats, standalone_template
from tuneboard.messages import InputError, Message
from tuneboard.model.loading import model_class
from tuneboard.model.quantization import quantizes
from tuneboard.runs.trained import Trained
from tuneboard_locales import translate

#: Ollama reads one rank and one alpha from an adapter's config, and only LoRA's two factors from its weights.
_BEYOND_OLLAMA = ("use_dora", "use_rslora", "rank_pattern", "alpha_pattern", "target_parameters", "modules_to_save")


@dataclass(frozen=True)
class Written:
    #: The folder, or the GGUF file.
    path: Path
    #: The type of its weights.
    kind: str
    #: How far the adapter moved the model, as a divergence. None for a full run.
    training_effect: float | None
    notices: list[Message]
    #: What goes under an exported adapter.
    base: BaseModel | None


class Writer:
    def __init__(self, trained: Trained, options: ExportOptions) -> None:
        """Refuses what cannot be exported, before any weights are read."""
        transformers.logging.disable_progress_bar()
        self._trained, self._options = trained, options
        self._is_reward = trained.base.stage == "rm"
        if self._is_reward and options.export_format == "gguf":
            raise InputError("stage.reward_model_cannot", name=trained.name, action="export_format: gguf")
        self._renderer = trained_renderer(trained)
        self._stop_ids = [] if self._is_reward else trained_stop_ids(trained, self._renderer)
        self._config = load_config(trained.tuned)
        self._loader = model_class(self._config, trained.base).__name__
        self._dtype = merging.export_dtype(trained, options)
        self._vocabulary = None
        self._notices: list[Message] = []
        if options.export_format == "gguf":  # imported late, so that the other formats work without gguf
            from tuneboard.exporting.gguf_file import check_architecture, sliding_window
            from tuneboard.exporting.gguf_vocabulary import Vocabulary

            check_architecture(self._config, trained.name)
            self._vocabulary = Vocabulary.of(self._renderer, trained.name)
            if not self._vocabulary.exact:
                self._notices.append(Message("export.spaces_differ"))
            if window := sliding_window(self._config):
                self._config.max_position_embeddings = window
                self._notices.append(Message("export.window", window=window))

    def write(self, folder: Path, scratch: Path) -> Written:
        """A GGUF type that needs llama.cpp's quantizer is left as an f16 file in `scratch`."""
        is_adapter = self._options.export_format == "adapter"
        model = merging.load_trained(self._trained, self._dtype, to_merge=not is_adapter)
        base = BaseModel.of(self._trained, model, self._loader) if is_adapter else None
        effect = self._record_reference(model, base, scratch)
        if quantizes(self._trained.base):
            key = "export.needs_quantized_base" if is_adapter else "export.merged_into_quantized"
            self._notices.append(Message(key, bits=self._trained.base.quantization_bit))
        path, kind = folder, str(self._dtype).removeprefix("torch.")
        if base:
            source = self._write_adapter(model, folder, base)
        elif self._options.export_format == "merged":
            source = self._write_merged(merging.merge(model, self._dtype), folder)
        else:
            own = self._options.gguf_type in OWN_GGUF_TYPES
            kind = self._options.gguf_type if own else "f16"
            path = (folder if own else scratch) / gguf_name(self._trained, kind)
            self._write_gguf(merging.merge(model, self._dtype), path, kind, scratch)
            source = [f"FROM ./{gguf_name(self._trained, self._options.gguf_type)}"]
        if source and not self._is_reward:
            files.write_text(folder / "Modelfile", modelfile(source, self._renderer, self._stop_ids, self._config))
        return Written(path, kind, effect, self._notices, base)

    def _record_reference(self, model: Any, base: BaseModel | None, scratch: Path) -> float | None:
        chats = probe_chats(self._renderer)
        prompts, ids = map(list, zip(*map(self._renderer.prompt, chats), strict=True))
        texts = probe_texts(self._trained, self._renderer, ids, context_length(self._config))
        log_probs = next_token_log_probs(model, texts)
        exact = self._vocabulary.exact if self._vocabulary else True
        loading = self._trained.base.trust_remote_code, self._loader, asdict(base) if base else None
        Reference(chats, prompts, ids, self._stop_ids, texts, log_probs, *loading, exact).save(scratch)
        if not self._trained.uses_adapter or self._is_reward:
            return None
        with model.disable_adapter():
            return divergence(log_probs, next_token_log_probs(model, texts))

    def _write_adapter(self, model: Any, folder: Path, base: BaseModel) -> list[str]:
        save_adapter(model, dict(model.named_parameters()), folder)
        self._write_chat_format(folder)
        if base.config:
            self._notices.append(Message("export.needs_rope"))
        own = files.read_json(folder / "adapter_config.json")
        if base.config or own["peft_type"] != "LORA" or any(own.get(key) for key in _BEYOND_OLLAMA):
            self._notices += [] if self._is_reward else [Message("export.no_modelfile")]
            return []
        return [f"# {translate('card.adapter_base')}", f"FROM {base_name(self._trained)}", "ADAPTER ."]

    def _write_merged(self, model: Any, folder: Path) -> list[str]:
        merging.cast(model, self._dtype)
        if model.can_generate():
            model.generation_config = GenerationConfig()
        model.save_pretrained(folder, max_shard_size=max(1, int(self._options.export_size * 10**9)))
        self._write_chat_format(folder)
        return ["FROM ."]

    def _write_chat_format(self, folder: Path) -> None:
        renderer = trained_renderer(self._trained)  # a copy, whose template can be changed
        renderer.tokenizer.chat_template = standalone_template(renderer.tokenizer.chat_template, renderer.settings)
        renderer.save(folder)
        if self._is_reward:
            return
        # Without the sampling and penalties that the base shipped with: the run was scored greedily.
        special = {name: getattr(renderer.tokenizer, name) for name in ("bos_token_id", "pad_token_id")}
        GenerationConfig(eos_token_id=self._stop_ids, **special).save_pretrained(folder)

    def _write_gguf(self, model: Any, path: Path, kind: str, scratch: Path) -> None:
        from tuneboard.exporting.gguf_file import write_gguf

        assert self._vocabulary
        write_gguf(model, self._vocabulary, self._stop_ids, kind, self._trained.run.name, path)
        model.config.save_pretrained(scratch)


def gguf_name(trained: Trained, kind: str) -> str:
    return re.sub(r"[^\w.-]", "_", trained.run.name) + f"-{kind}.gguf"


def base_name(trained: Trained) -> str:
    """Its name on the hub. Of a folder, only the last part, since the export may be published."""
    name = trained.base.model_name_or_path or ""
    return name if is_on_hub(name) else Path(name).name


def is_on_hub(name: str) -> bool:
    return not Path(name).is_absolute() and not workspace.locate(name).exists() and name.count("/") <= 1
