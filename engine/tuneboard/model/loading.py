"""Loading a causal language model, and attaching what will be trained."""

from typing import Any

import torch
from peft import LoraConfig, PeftModel, get_peft_model
from transformers import AutoModelForCausalLM

from tuneboard.config.schema import Settings
from tuneboard.data.hub import adapter_location, explain_loading_errors, model_source
from tuneboard.data.tokenizer import load_config
from tuneboard.messages import InputError, first_line


def load_model(settings: Settings, dtype: torch.dtype, device: torch.device, trainable: bool = False) -> Any:
    """`model_name_or_path`, under `adapter_name_or_path` if there is one."""
    name = settings.model_name_or_path or ""
    with explain_loading_errors(name):
        model, report = AutoModelForCausalLM.from_pretrained(
            **model_source(settings, weights=True),
            dtype=dtype,
            device_map={"": device} if device.type == "cuda" else None,
            output_loading_info=True,
        )
    if missing := sorted(report["missing_keys"]):  # transformers would fill these with noise and go on
        raise InputError("model.missing_weights", name=name, count=len(missing), first=missing[0])
    if getattr(model.config.get_text_config(), "attn_logit_softcapping", None):
        model.set_attn_implementation("eager")  # the default attention cannot soft-cap
    if adapter := settings.adapter_name_or_path:
        with explain_loading_errors(adapter):
            try:
                location = adapter_location(settings, adapter)
                model = PeftModel.from_pretrained(model, location, is_trainable=trainable, torch_device="cpu")
            except RuntimeError as error:
                raise InputError("model.adapter_mismatch", adapter=adapter, name=name) from error
    return model.to(device).eval()


def load_for_training(settings: Settings, dtype: torch.dtype, device: torch.device) -> Any:
    """Frozen weights are held in the compute type, and trained ones in fp32 so that small updates are not lost."""
    full = settings.finetuning_type == "full"
    model = load_model(settings, torch.float32 if full else dtype, device, trainable=True)
    if not full and not settings.adapter_name_or_path:
        model = add_lora(model, settings)
    for parameter in model.parameters():
        if parameter.requires_grad:
            parameter.data = parameter.data.float()
    return model.eval()


def count_parameters(settings: Settings) -> int:
    """Loads no weights."""
    with torch.device("meta"), explain_loading_errors(settings.model_name_or_path or ""):
        model = AutoModelForCausalLM.from_config(load_config(settings), trust_remote_code=settings.trust_remote_code)
    return int(model.num_parameters())


def unwrap(model: Any) -> Any:
    """The transformers model, with any adapter layers still in it."""
    return model.get_base_model() if isinstance(model, PeftModel) else model


def add_lora(model: Any, settings: Settings) -> Any:
    everything = settings.lora_target == ("all",)
    names = [name for name, _ in model.named_modules()]
    for key in ("additional_target",) if everything else ("additional_target", "lora_target"):
        for target in getattr(settings, key):  # peft complains only if none of them matches
            if not any(name == target or name.endswith(f".{target}") for name in names):
                leaves = {name.rpartition(".")[2] for name, m in model.named_modules() if hasattr(m, "weight")}
                raise InputError("setting.no_such_module", key=key, name=target, known=", ".join(sorted(leaves)))
    config = LoraConfig(
        task_type="CAUSAL_LM",
        r=settings.lora_rank,
        lora_alpha=settings.lora_alpha,
        lora_dropout=settings.lora_dropout,
        target_modules="all-linear" if everything else list(settings.lora_target),
        exclude_modules=(_unadaptable(model) or None) if everything else None,
        modules_to_save=list(settings.additional_target) or None,
    )
    torch.manual_seed(settings.seed)
    try:
        return get_peft_model(model, config)
    except (ValueError, TypeError) as error:
        raise InputError("setting.lora_refused", reason=first_line(error)) from error


def _unadaptable(model: Any) -> list[str]:
    """Linear layers that LoRA cannot wrap: a Mamba mixer's output, and a router that returns more than a product."""
    return [
        f"{name}.{leaf}"
        for name, parent in model.named_modules()
        for leaf, child in parent.named_children()
        if (leaf == "out_proj" and type(parent).__name__.endswith("Mixer"))
        or (isinstance(child, torch.nn.Linear) and type(child).__name__.endswith("Router"))
    ]
