"""`ModelSpec`, the value that names a model. The policy, the reference, chat and export each load from one."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

from pydantic import TypeAdapter

from tuneboard.config import user, workspace
from tuneboard.config.schema import Settings
from tuneboard.config.sections.method import split_adapter_names


@dataclass(frozen=True, kw_only=True)
class ModelSpec:
    """Everything that decides which weights, config and tokenizer are loaded, and nothing about training them.

    A field that has the name of a setting has its meaning.
    """

    model_name_or_path: str
    model_revision: str = "main"
    hub_name: str = "auto"
    cache_dir: str | None = None
    trust_remote_code: bool = False
    #: Folders or hub names, in the order in which they are applied.
    adapters: tuple[str, ...] = ()

    add_tokens: tuple[str, ...] = ()
    add_special_tokens: tuple[str, ...] = ()
    resize_vocab: bool = False
    template: str | None = None
    rope_scaling: str = "none"
    #: The number of tokens that `rope_scaling` must make room for.
    rope_length: int = 0

    quantization_bit: int | None = None
    quantization_type: str = "nf4"
    double_quantization: bool = True

    #: Whether to load a sequence classifier with one label instead of a language model.
    reward_head: bool = False
    #: Whether the last adapter may be a language model's, which then gets an untrained reward head.
    new_reward_head: bool = False
    #: Seeds the weights that the files lack: the embeddings of new tokens, a new reward head and a new adapter.
    seed: int = 42

    @classmethod
    def from_settings(cls, settings: Settings) -> Self:
        """Return the model that a run with these settings starts from."""
        reward_head = settings.stage_spec.trains_reward_model
        return cls(
            model_name_or_path=settings.model_name_or_path or "",
            model_revision=settings.model_revision,
            hub_name=settings.hub_name,
            cache_dir=settings.cache_dir,
            trust_remote_code=settings.trust_remote_code,
            adapters=tuple(settings.adapter_names),
            add_tokens=settings.add_tokens,
            add_special_tokens=settings.add_special_tokens,
            resize_vocab=settings.resize_vocab,
            template=settings.template,
            rope_scaling=settings.rope_scaling,
            rope_length=settings.cutoff_len,
            quantization_bit=settings.quantization_bit if settings.uses_adapter else None,
            quantization_type=settings.quantization_type,
            double_quantization=settings.double_quantization,
            reward_head=reward_head,
            new_reward_head=reward_head and settings.create_new_adapter,
            seed=settings.seed,
        )

    @classmethod
    def from_weights(cls, settings: Settings, folder: Path) -> Self:
        """Return the model that a run with these settings has saved in `folder`: its result, or a checkpoint."""
        # The folder records its own RoPE scaling, and a saved adapter includes those that it was stacked on.
        start = replace(cls.from_settings(settings), rope_scaling="none")
        if settings.uses_adapter:
            return replace(start, adapters=(workspace.shorten(folder),))
        return replace(start, model_name_or_path=workspace.shorten(folder))

    @classmethod
    def reference(cls, settings: Settings) -> Self:
        """Return the reference model of a preference run: `ref_model`, or else the model that the run starts from."""
        start = cls.from_settings(settings)
        if settings.ref_model:
            name = user.path_override(settings.ref_model) or settings.ref_model
            revision = start.model_revision if name == start.model_name_or_path else cls.model_revision
            adapters = tuple(split_adapter_names(settings.ref_model_adapters))
            return replace(
                start, model_name_or_path=name, model_revision=revision, adapters=adapters, quantization_bit=None
            )
        if settings.continued_adapter and settings.data_version == 1:
            # Such a run was measured without the adapter that it continues, and must go on as it began.
            return replace(start, adapters=start.adapters[:-1])
        return start

    @classmethod
    def from_json(cls, values: dict[str, Any]) -> Self:
        return TypeAdapter(cls).validate_python(values)

    def to_json(self) -> dict[str, Any]:
        return TypeAdapter(type(self)).dump_python(self, mode="json")

    @property
    def changes_vocabulary(self) -> bool:
        """Whether this spec itself asks for new tokens. Its adapters may record others."""
        return bool(self.add_tokens or self.add_special_tokens or self.resize_vocab)
