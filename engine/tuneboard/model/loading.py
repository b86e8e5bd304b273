"""Loads the model that a `ModelSpec` names, for inference or for training."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from pathlib import Path
from typing import Any, Literal
from unittest.mock import patch

import torch
from huggingface_hub import hf_hub_download
from peft import PeftModel

from tuneboard.config import workspace
from tuneboard.config.model_spec import ModelSpec
from tuneboard.config.schema import TuningMethod
from tuneboard.data.model_changes import ModelChanges, new_tokens, rope_change
from tuneboard.data.rendering.tokenizer import load_config, load_tokenizer, stored_config
from tuneboard.hub.models import explain_loading_errors, model_source
from tuneboard.importing import import_bitsandbytes_offline
from tuneboard.messages import InputError
from tuneboard.model import quantization, reward, vision
from tuneboard.model.adapters.apply import add_stored_adapters, add_trained_adapter
from tuneboard.model.adapters.stored import StoredAdapter, read_adapters
from tuneboard.model.freezing import always_trained, choose_trained_weights
from tuneboard.model.kernels.hub_kernels import keep_to_local_kernels
from tuneboard.model.regularization import add_neftune
from tuneboard.model.structure import vocabulary_modules
from tuneboard.runs import provenance
from tuneboard.runs.records import recorded_settings
from tuneboard.runs.run import Run

#: Where the base weights go. Only `device` quantizes them.
#: `mapped` leaves them on the CPU, memory-mapped in the files' dtype, for the caller to cast and move one by one.
#: `meta` gives the same modules, shapes and `requires_grad` without values.
Placement = Literal["device", "mapped", "meta"]


def load_model(
    spec: ModelSpec, dtype: torch.dtype, device: torch.device, placement: Placement = "device", plain: bool = False
) -> Any:
    """Return the base model under its adapters, for inference. `plain` dequantizes the layers that were quantized."""
    model = _load_base(spec, dtype, device, placement)
    adapters = read_adapters(spec, model)
    if plain and any(map(quantization.is_quantized, model.modules())):
        quantization.dequantize(model, dtype)
    changes = _apply_changes(model, spec, adapters)
    if adapters:
        with _creating_on(placement):
            model = add_stored_adapters(model, spec, adapters, changes)
    return model.eval()


def load_for_training(
    spec: ModelSpec, method: TuningMethod, dtype: torch.dtype, device: torch.device, placement: Placement = "device"
) -> Any:
    """Return the model with the adapter that `method` asks for, and `requires_grad` on exactly what it trains.

    Frozen weights are held in `dtype`. Trained ones are held in fp32, so that small updates are not rounded away.
    """
    if method.uses_adapter:
        import_bitsandbytes_offline()
    is_full = method.finetuning_type == "full"
    model = _load_base(spec, torch.float32 if is_full else dtype, device, placement)
    adapters = read_adapters(spec, model)
    changes = _apply_changes(model, spec, adapters)
    trained_whole = always_trained(model, spec, method)
    if method.uses_adapter:
        with _creating_on(placement):
            model = add_trained_adapter(model, spec, method, adapters, changes, trained_whole, dtype)
    else:
        choose_trained_weights(model, method, trained_whole)
        if placement == "device":
            _cast_weights(model, frozen_dtype=dtype if is_full else None)
    trained = [parameter for parameter in model.parameters() if parameter.requires_grad]
    if not trained:
        raise InputError("method.nothing_trained")
    # A pickled weight keeps the strides that it was saved with. NCCL refuses a transposed one, and a fused optimizer
    # would pair its elements with the wrong ones of a restored state.
    for parameter in trained:
        parameter.data = parameter.data.contiguous()
    if method.neftune_noise_alpha:
        called_with_ids = unwrap(model).base_model if spec.reward_head else model
        add_neftune(called_with_ids, method.neftune_noise_alpha)
    return model.eval()


def count_parameters(spec: ModelSpec) -> int:
    """Return the size of the base model, without loading its weights."""
    return int(_load_base(spec, torch.float32, torch.device("cpu"), "meta").num_parameters())


def model_class(config: Any, spec: ModelSpec) -> Any:
    """Return the Auto class that loads this model."""
    return reward.reward_class(config, spec) if spec.reward_head else vision.language_model_class(config)


def model_folder(spec: ModelSpec) -> Path:
    """Return the folder with the base model's weights, which for a hub's model is in the hub's cache."""
    with explain_loading_errors(spec.model_name_or_path):
        source = model_source(spec, weights=True)
        location = source["pretrained_model_name_or_path"]
        if "revision" not in source:
            return Path(location)
        stored_config(spec)  # fetches the file that shows where the commit's folder is
        hub_arguments = {"revision": source["revision"], "cache_dir": source["cache_dir"]}
        return Path(hf_hub_download(location, "config.json", **hub_arguments, local_files_only=True)).parent


def unwrap(model: Any) -> Any:
    """Return the transformers model inside a peft model, with the adapter's layers still in it."""
    return model.get_base_model() if isinstance(model, PeftModel) else model


def _load_base(spec: ModelSpec, dtype: torch.dtype, device: torch.device, placement: Placement) -> Any:
    name = spec.model_name_or_path
    config = load_config(spec)
    keep_to_local_kernels(config)
    quantization.require_trainable_format(config, name)
    quantization.unpack_on_loading(config)
    auto_class = model_class(config, spec)
    if spec.adapters or spec.quantization_bit:
        import_bitsandbytes_offline()

    options: dict[str, Any] = {"dtype": dtype if placement == "device" else "auto"}
    if placement == "device" and spec.quantization_bit:
        options["quantization_config"] = quantization.quantization_config(spec, config, dtype)
    if placement == "device" and (device.type == "cuda" or spec.quantization_bit):
        options["device_map"] = {"": device}

    missing: list[str] = []
    with explain_loading_errors(name), _creating_on(placement):
        if placement == "meta":
            model = auto_class.from_config(config, trust_remote_code=spec.trust_remote_code)
        else:
            source = model_source(spec, weights=True)
            with _ignoring_adapter_files():
                model, report = auto_class.from_pretrained(**source, **options, config=config, output_loading_info=True)
            missing = sorted(report["missing_keys"])
            _require_base_of_adapters(spec)
    if spec.reward_head:
        missing = reward.init_head(model, missing, spec)
    if missing:  # transformers would fill these with noise and go on
        raise InputError("model.missing_weights", name=name, count=len(missing), first=missing[0])

    if getattr(model.config.get_text_config(), "attn_logit_softcapping", None):
        model.set_attn_implementation("eager")  # the default attention cannot soft-cap
    quantization.keep_packing(model)
    return model.to(device) if placement == "device" and "device_map" not in options else model


def _creating_on(placement: Placement) -> AbstractContextManager[Any]:
    return torch.device("meta") if placement == "meta" else nullcontext()


@contextmanager
def _ignoring_adapter_files() -> Iterator[None]:
    """Keep transformers from applying an adapter that lies in the model's folder. It has no option for that.

    A model is its own weights everywhere, and an adapter applies only where the spec names it.
    """
    with ExitStack() as patches:
        for module in ("transformers.integrations.peft", "transformers.models.auto.auto_factory"):
            patches.enter_context(patch(f"{module}.find_adapter_config_file", return_value=None))
        yield


def _require_base_of_adapters(spec: ModelSpec) -> None:
    """Refuse a run's adapter on a model that has the name of its base, but no longer the weights."""
    name = spec.model_name_or_path
    for adapter in spec.adapters:
        run = Run(provenance.owning_run(workspace.locate(adapter)))
        recorded = provenance.Provenance.read(run.path) if run.settings_file.is_file() else None
        if not recorded:
            continue
        trained_on = recorded_settings(run).model_name_or_path or ""
        if workspace.locate(trained_on) != workspace.locate(name):
            continue
        for base in recorded.weights_of("model_name_or_path"):
            if provenance.fingerprint(model_folder(spec), base.key) != base.fingerprint:
                raise InputError("verbatim", text=provenance.explain_change(run.path, name, base))


def _cast_weights(model: Any, frozen_dtype: torch.dtype | None) -> None:
    """Cast the trained weights to fp32, and the frozen ones to `frozen_dtype` if it is given."""
    for parameter in model.parameters():
        dtype = torch.float32 if parameter.requires_grad else frozen_dtype
        if dtype and parameter.is_floating_point():
            # A weight that is mapped from its file is not aligned as a resumed run's is, and a CPU's products of a
            # single row round by alignment.
            parameter.data = parameter.data.to(dtype, copy=parameter.requires_grad and parameter.is_cpu)


def _apply_changes(model: Any, spec: ModelSpec, adapters: list[StoredAdapter]) -> ModelChanges:
    """Make room for new tokens, and return all that now sets the model apart from its files."""
    changes = ModelChanges(config=rope_change(stored_config(spec), spec))
    if spec.changes_vocabulary or any(adapter.changes.resize_vocab for adapter in adapters):
        tokenizer = load_tokenizer(spec)
        changes.tokens = new_tokens(tokenizer, spec)
        changes.resize_vocab = True
        # Exactly the tokenizer's length, as peft's AutoPeftModel makes it, unless an adapter was padded beyond that.
        adapter_rows = [adapter.vocabulary_rows(model) for adapter in adapters]
        _grow_vocabulary(model, max([len(tokenizer), *adapter_rows]), spec)
    return changes


@torch.no_grad()
def _grow_vocabulary(model: Any, rows: int, spec: ModelSpec) -> None:
    """Extend the embeddings and the head to this many rows. Each new row is the mean of the old ones plus noise."""
    old_rows = len(model.get_input_embeddings().weight)
    if rows <= old_rows:
        return
    head = model.get_output_embeddings()
    if head is not None and type(head) is not torch.nn.Linear:
        raise InputError("method.cannot_resize", name=spec.model_name_or_path)
    model.resize_token_embeddings(rows, mean_resizing=False)
    generator = torch.Generator().manual_seed(spec.seed)
    weights = [model.get_submodule(name).weight for name in vocabulary_modules(model)]
    for weight in dict.fromkeys(weights):  # a tied weight only once
        if weight.is_meta:
            continue
        width = weight.shape[1]
        mean = weight[:old_rows].mean(0, dtype=torch.float32).cpu()
        noise = torch.randn(rows - old_rows, width, generator=generator) / width**0.5
        # Rounded to bf16, so that the start does not depend on the dtype in which the weights are held.
        weight[old_rows:] = (mean + noise).bfloat16()
