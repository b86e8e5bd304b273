"""The cases: a function of `cases.py` and its arguments. Processes that a model does not need become replicas."""

TIED = {"tie_word_embeddings": True}
SP = {"tp": 2, "sequence_parallel": True}
PADDED = {"layout": "padded"}
RECOMPUTED = {"gradient_checkpointing": True}
MTP = {"mtp_num_layers": 2, "mtp_loss_scaling_factor": 0.7}
_ROPE = {"rope_theta": 100.0, "factor": 4.0, "original_max_position_embeddings": 128}
LLAMA3 = {"rope_parameters": {"rope_type": "llama3", "low_freq_factor": 1.0, "high_freq_factor": 6.0, **_ROPE}}
YARN = {"rope_parameters": {"rope_type": "yarn", **_ROPE}}
MISTRAL = {"family": "mistral", "sliding_window": 5}
QWEN2 = {"family": "qwen2", "use_sliding_window": True, "sliding_window": 5, "max_window_layers": 1}
QWEN3 = {"family": "qwen3", "head_dim": 12}
OVERLAPPED = {"overlap_grad_reduce": True, "overlap_param_gather": True}
REPLICATED = {"use_distributed_optimizer": False}
#: The loss is then that of each micro-batch, so these must stay as they are.
BALANCED = {"moe_aux_loss_coef": 1.0, "micro_batch_tokens": 24}
_EXPERTS = {"num_experts": 4, "num_experts_per_tok": 2, "moe_intermediate_size": 16}
QWEN3_MOE = {"family": "qwen3_moe", **_EXPERTS}
MIXTRAL = {"family": "mixtral", "num_local_experts": 4, "intermediate_size": 16, "sliding_window": 5}
QWEN3_VL_MOE = {"family": "qwen3_vl_moe", **_EXPERTS}
_ATTENTION = ["q_proj", "k_proj", "v_proj", "o_proj"]
LORA = {"lora": {"target_modules": [*_ATTENTION, "gate_proj", "up_proj", "down_proj"]}}
_STACKED = ["experts.gate_up_proj", "experts.down_proj", "gate.weight"]
EXPERT_LORA = {"lora": {"target_modules": _ATTENTION, "target_parameters": _STACKED}}
_EMBEDDINGS_TOO = {"lora": {"target_modules": ["k_proj", "down_proj"], "modules_to_save": ["embed_tokens", "norm"]}}

_TRAINING = {
    "dp4-overlapped": (LLAMA3, OVERLAPPED),
    "tp2-dp2-biases": ({"attention_bias": True}, {"tp": 2} | REPLICATED),
    "sp2-dp2-biases-padded": ({"mlp_bias": True}, SP | PADDED),
    "tp4-two-key-heads-odd-vocabulary": (QWEN3 | {"vocab_size": 381}, {"tp": 4}),
    "sp4-window": (QWEN2 | TIED, SP | {"tp": 4}),
    "pp4-tied": (TIED | {"num_hidden_layers": 4}, {"pp": 4}),
    "pp2-dp2-window-padded": (QWEN2 | TIED, {"pp": 2} | PADDED | OVERLAPPED),
    "cp4-window": (MISTRAL, {"cp": 4}),
    "cp2-dp2-padded": (QWEN3 | YARN, {"cp": 2, "overlap_grad_reduce": True} | PADDED | REPLICATED),
    "sp2-pp2-recomputed": (QWEN3 | TIED, SP | {"pp": 2} | RECOMPUTED),
    "sp2-cp2-recomputed": (QWEN3 | YARN, SP | {"cp": 2} | RECOMPUTED),
    "pp2-cp2-window-padded": (MISTRAL | TIED, {"pp": 2, "cp": 2} | PADDED),
    "value-head-sp2-pp2": (TIED, SP | {"pp": 2, "stage": "rm"}),
    "value-head-tp2-cp2-padded": (QWEN3, {"tp": 2, "cp": 2, "stage": "rm"} | PADDED),
    "multi-token-sp2-pp2-recomputed": (QWEN3, SP | {"pp": 2} | MTP | RECOMPUTED),
    "multi-token-pp2-cp2-tied": (TIED, {"pp": 2, "cp": 2} | MTP | OVERLAPPED),
    "multi-token-tp2-cp2-padded": ({}, {"tp": 2, "cp": 2} | MTP | PADDED),
    "experts-ep4-one-choice": (QWEN3_MOE | {"num_experts_per_tok": 1}, {"ep": 4} | OVERLAPPED),
    "experts-ep2-pp2-balanced-recomputed": (QWEN3_MOE | TIED, {"ep": 2, "pp": 2} | BALANCED | RECOMPUTED | OVERLAPPED),
    "experts-ep2-tp2-balanced-padded": (MIXTRAL, {"ep": 2, "tp": 2} | BALANCED | PADDED),
    "experts-sp2-cp2-balanced-dense-layer": (QWEN3_MOE | {"mlp_only_layers": [0]}, SP | {"cp": 2} | BALANCED),
    "lora-tp4-two-key-heads": (QWEN3 | LORA, {"tp": 4}),
    "lora-sp2-pp2-recomputed": (QWEN2 | TIED | LORA, SP | {"pp": 2} | RECOMPUTED),
    "lora-sp2-dp2-whole-modules": (TIED | _EMBEDDINGS_TOO, SP | OVERLAPPED),
    "lora-experts-ep2-sp2-balanced": (QWEN3_MOE | EXPERT_LORA, SP | {"ep": 2} | BALANCED | OVERLAPPED),
    "vision-tp2-pp2-video": ({"family": "qwen2_vl"} | TIED, {"tp": 2, "pp": 2}),
    "vision-cp2-dp2-padded-projector": (
        {"family": "qwen2_5_vl", "frozen": ["model.visual.patch_embed", "model.visual.blocks"]},
        {"cp": 2} | PADDED | OVERLAPPED,
    ),
    "vision-sp2-cp2-recomputed": ({"family": "qwen3_vl"}, SP | {"cp": 2} | RECOMPUTED | OVERLAPPED),
    "vision-lora-experts-ep2-pp2": (QWEN3_VL_MOE | EXPERT_LORA, {"ep": 2, "pp": 2}),
}
CASES = {
    **{name: ("trains_like_the_twin", *arguments) for name, arguments in _TRAINING.items()},
    "forward-sp2-cp2": ("forward_takes_any_shape", SP | {"cp": 2} | MTP),
    "resume-tp2-as-pp2": ("moves_between_grids", QWEN2 | TIED, {"tp": 2} | OVERLAPPED, {"pp": 2} | REPLICATED),
    "resume-pp2-cp2-as-tp4": ("moves_between_grids", QWEN2 | TIED, {"pp": 2, "cp": 2}, {"tp": 4}),
    "resume-ep2-pp2-as-ep4": ("moves_between_grids", MIXTRAL, {"ep": 2, "pp": 2}, {"ep": 4} | OVERLAPPED),
    "bf16-sp2-pp2": ("keeps_fp32_masters", {"family": "qwen3"}, SP | {"pp": 2}, "up_proj.weight"),
}
#: For one process, and so for one GPU.
ALONE = {
    "optimizer": ("trains_like_the_twin", QWEN3 | TIED, OVERLAPPED),
    "experts": ("trains_like_the_twin", QWEN3_MOE, BALANCED | RECOMPUTED),
    "lora": ("trains_like_the_twin", MIXTRAL | EXPERT_LORA, {}),
    "vision": ("trains_like_the_twin", {"family": "qwen3_vl"}, RECOMPUTED),
    "dropout": ("drops_out_alike_when_recomputed", LORA, {}),
    "out-of-memory": ("retries_a_step_that_ran_out_of_memory", OVERLAPPED),
    "bf16-lora": ("keeps_fp32_masters", LORA, OVERLAPPED, "v_proj.lora_B.default.weight"),
    "bf16-vision-experts": ("keeps_fp32_masters", QWEN3_VL_MOE | {"num_experts_per_tok": 4}, {}, "gate_up_proj"),
}
