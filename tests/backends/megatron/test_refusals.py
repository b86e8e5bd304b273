import pytest
from transformers import AutoConfig

from tests.support.tiny import SIZES
from tuneboard.backends.megatron.supported import check_model, has_transformer_engine
from tuneboard.compat.settings import to_settings
from tuneboard.messages import InputError
from tuneboard.preflight.megatron import check_megatron

BASE = {"backend": "megatron", "finetuning_type": "full"}


@pytest.mark.parametrize(
    ("values", "named"),
    [
        ({"finetuning_type": "lora", "use_dora": True}, "use_dora: true"),
        ({"finetuning_type": "oft"}, "finetuning_type: oft"),
        ({"finetuning_type": "freeze"}, "finetuning_type: freeze"),
        ({"optim": "muon"}, "optim: muon"),
        ({"compute_type": "fp16"}, "compute_type: fp16"),
        ({"rope_scaling": "dynamic"}, "rope_scaling: dynamic"),
        ({"predict_with_generate": True, "val_size": 2}, "predict_with_generate: true"),
        ({"offload": "optimizer,activations"}, "offload: optimizer,activations"),
        ({"neftune_noise_alpha": 5}, "neftune_noise_alpha"),
        ({"expert_model_parallel_size": 4, "pipeline_model_parallel_size": 2, "num_processes": 4}, "multiple of 8"),
        ({"mtp_num_layers": 1, "finetuning_type": "lora"}, "mtp_num_layers works only with finetuning_type"),
        ({"sequence_parallel": True}, "sequence_parallel works only with tensor_model_parallel_size"),
        ({"fp8": True, "layout": "padded"}, "fp8 works only with layout: packed"),
        ({"fp8": True, "compute_type": "fp32"}, "fp8 works only with compute_type: bf16"),
        ({"mtp_num_layers": 1, "stage": "dpo"}, "mtp_num_layers works only with stage"),
        ({"mtp_loss_scaling_factor": 0.3}, "mtp_loss_scaling_factor works only with mtp_num_layers"),
        ({"tensor_model_parallel_size": 2, "context_parallel_size": 2, "num_processes": 6}, "multiple of 4"),
    ],
)
def test_settings_are_refused_by_name(values, named):
    with pytest.raises(InputError, match=named):
        to_settings(BASE | values)


@pytest.mark.parametrize(
    ("family", "config", "values", "named"),
    [
        ("gemma2", {}, {}, "gemma2"),
        ("qwen2_moe", {}, {}, "qwen2_moe"),
        ("mixtral", {"router_jitter_noise": 0.1}, {}, "router_jitter_noise: 0.1"),
        ("mixtral", {}, {"expert_model_parallel_size": 3}, r"num_experts \(8\)"),
        ("qwen3_moe", {}, {"mtp_num_layers": 1}, "mtp_num_layers works only"),
        ("qwen3", {}, {"expert_model_parallel_size": 2}, "no experts"),
        ("qwen3_vl", {"text_config": SIZES}, {"pipeline_model_parallel_size": 2}, "first 3 layers"),
        ("llama", {"hidden_act": "gelu"}, {}, "hidden_act: gelu"),
        ("qwen2", {"attention_dropout": 0.1}, {}, "attention_dropout: 0.1"),
        ("llama", {"rope_parameters": {"rope_type": "dynamic", "factor": 2.0}}, {}, "rope_type: dynamic"),
        ("llama", {}, {"tensor_model_parallel_size": 8}, r"num_attention_heads \(4\)"),
        ("llama", {"intermediate_size": 66}, {"tensor_model_parallel_size": 4}, r"intermediate_size \(66\)"),
        ("qwen3", {"num_attention_heads": 6}, {"tensor_model_parallel_size": 3}, r"num_key_value_heads \(2\)"),
        ("mistral", {}, {"pipeline_model_parallel_size": 3}, r"pipeline_model_parallel_size .* num_hidden_layers"),
        ("llama", {}, {"fp8": True, "tensor_model_parallel_size": 4}, "would be 8"),
    ],
)
def test_models_are_refused_by_name(family, config, values, named):
    with pytest.raises(InputError, match=named):
        check_model(AutoConfig.for_model(family, **SIZES | config), to_settings(BASE | values))


@pytest.mark.parametrize(
    ("values", "named"),
    [
        ({"lora_target": "q_proj,lm_head"}, "lm_head.lora_A"),
        ({"lora_target": "q_proj,embed_tokens"}, "embed_tokens.lora_embedding_A"),
        ({"additional_target": "norm", "stage": "dpo"}, "model.norm.weight whole"),
    ],
)
def test_adapters_are_refused_by_name(tiny_model, values, named):
    with pytest.raises(InputError, match=named):
        check_megatron(to_settings({"backend": "megatron", "model_name_or_path": str(tiny_model), **values}))


@pytest.mark.skipif(has_transformer_engine(), reason="Transformer Engine is installed")
def test_fp8_says_what_to_install():
    with pytest.raises(InputError, match="pip install"):
        check_model(AutoConfig.for_model("llama", **SIZES), to_settings(BASE | {"fp8": True}))
