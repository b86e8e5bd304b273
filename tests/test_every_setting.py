"""No setting is accepted and then ignored: each one changes something that a user could observe, or is refused.

A case tries the same settings twice, without and with one value. A new setting fails here until it has a case.
"""

import gzip
import hashlib
import io
import json
import shutil
from collections.abc import Callable
from contextlib import redirect_stdout
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pytest
import torch
from peft import LoraConfig, get_peft_model
from torch.nn.modules.module import register_module_forward_pre_hook

from tests.support import audio, online, plain, scripted_worker, templates, tiny, vision
from tests.support.mock_hub import files_of
from tests.support.running import flags, logged, train_here
from tests.support.workbooks import workbook
from tuneboard.cli import main
from tuneboard.compat.settings import to_settings
from tuneboard.config import deepspeed, workspace
from tuneboard.config.resolve import resolve
from tuneboard.config.schema import Settings, condition
from tuneboard.config.values import without_effect
from tuneboard.jobs.submit import check_submission, submit
from tuneboard.launch import commands
from tuneboard.messages import InputError
from tuneboard.optim.groups import plan_groups
from tuneboard.optim.optimizers import build_optimizer

BASE = {
    "model_name_or_path": "models/llama",
    "dataset": "chats.jsonl",
    "per_device_train_batch_size": 3,
    "max_steps": 3,
    "learning_rate": 1e-2,
    "logging_steps": 1,
    "compute_type": "fp32",
    "devices": "cpu",
}
HUB_MODEL, SAME_ON_MODELSCOPE = "google/gemma-3-1b-it", "LLM-Research/gemma-3-1b-it"
OWN_CODE = """
from transformers import LlamaConfig, LlamaForCausalLM
class Config(LlamaConfig):
    model_type = "homemade"
class Model(LlamaForCausalLM):
    config_class = Config
"""


# What can be observed. Each function takes the settings, and returns a value that is the same from run to run.

_trained = {}


def train(values):
    """Return what a run with these settings did. Many cases compare with the same run, so each is trained once."""
    key = json.dumps(values, sort_keys=True)
    if key not in _trained:
        _trained[key] = train_afresh(values)
    return _trained[key]


def train_afresh(values):
    check_submission(to_settings(values))
    shutil.rmtree(workspace.saves(), ignore_errors=True)
    calls = []

    def record_call(module, inputs):
        if type(module).__name__.endswith("MLP"):
            calls.append(tuple(inputs[0].shape))

    with register_module_forward_pre_hook(record_call):
        run = train_here("run", **values)
    saved_weights = b"".join(path.read_bytes() for path in sorted(run.path.glob("*model*.safetensors")))
    lines = [json.loads(line) for line in run.step_log.read_text().splitlines()]
    answers = run.predictions.read_text().splitlines() if run.predictions.exists() else []
    return {
        "weights": hashlib.sha256(saved_weights).hexdigest(),
        "losses": logged(run, "loss"),
        "log": [(line["current_steps"], sorted(line)) for line in lines],
        "files": sorted(path.relative_to(run.path).as_posix() for path in run.path.rglob("*")),
        "answers": [json.loads(line)["predict"] for line in answers],
        "forward_shapes": calls,
        "workspace": sorted(path.name for path in workspace.root().iterdir()),
    }


def of_run(name):
    return lambda values: train(values)[name]


weights, losses, log, run_files, answers = map(of_run, ("weights", "losses", "log", "files", "answers"))
forward_shapes, workspace_folders = of_run("forward_shapes"), of_run("workspace")


def updates(values):
    """Return the weights after the optimizer's steps on random gradients, which is quicker than a run."""
    settings, model = to_settings(values), plain.load(workspace.locate(values["model_name_or_path"]))
    optimizer = build_optimizer(plan_groups(model, 1e-2, settings), dict(model.named_parameters()), settings)
    torch.manual_seed(0)
    for _ in range(2):
        for parameter in model.parameters():
            parameter.grad = torch.randn_like(parameter)
        optimizer.step()
    return [parameter.tolist() for parameter in model.parameters()]


def memory_estimate(values):
    check_submission(to_settings(values))
    with redirect_stdout(io.StringIO()) as printed:
        status = main(["check", "--json", *flags(values)])
    if status == InputError.exit_code:
        raise InputError("verbatim", text="The pre-flight refused these settings.")
    return json.loads(printed.getvalue())["memory_bytes"]


def torchrun_options(values):
    return commands.rendezvous_options(resolve(to_settings(values)))


def deepspeed_config(values):
    return deepspeed.deepspeed_config(resolve(to_settings(values)), "fp32", "cpu")


def submitted_folder(values):
    return submit(to_settings({**values, "default_system": "exit"})).path


# The kinds of case


@dataclass
class Changes:
    """The value changes what `observe` returns."""

    observe: Callable
    value: Any
    given: dict = field(default_factory=dict)

    def check(self, key):
        without = {**BASE, **self.given}
        # The plain run comes first, so that it cannot see a folder that the value makes.
        before = self.observe(without)
        assert self.observe({**without, key: self.value}) != before


class Refused(Changes):
    """Settings that work are refused once they have the value."""

    def check(self, key):
        without = {**BASE, **self.given}
        self.observe(without)
        with pytest.raises(InputError):
            self.observe({**without, key: self.value})


class Allows(Changes):
    """Settings that are refused work once they have the value."""

    def check(self, key):
        without = {**BASE, **self.given}
        with pytest.raises(InputError):
            self.observe(without)
        self.observe({**without, key: self.value})


@dataclass
class TestedIn:
    """The effect shows only in further processes, which the tests in this folder start anyway."""

    __test__ = False
    folder: str
    value: Any

    def check(self, key):
        assert any(key in path.read_text() for path in Path(__file__).with_name(self.folder).rglob("*.py"))


FULL = {"finetuning_type": "full"}
GALORE, APOLLO, BADAM = ({**FULL, switch: True} for switch in ("use_galore", "use_apollo", "use_badam"))
FREEZE = {"finetuning_type": "freeze"}
OFT = {"finetuning_type": "oft", "oft_block_size": 8}
FOUR_BITS = {"quantization_bit": 4}
DPO = {"stage": "dpo", "dataset": "pairs.jsonl"}
KTO = {"stage": "kto", "dataset": "feedback.jsonl"}
GRPO = {"stage": "grpo", "dataset": "prompts.jsonl", "model_name_or_path": "models/stopping", "max_new_tokens": 6}
GRPO |= {"num_generations": 3, "max_steps": 2, "reward_funcs": "length", "reward_length": 2}
REUSING = {**GRPO, "num_iterations": 2}
NO_LENGTH = {**GRPO, "reward_length": None}
PPO = {**GRPO, "stage": "ppo", "num_generations": None, "ppo_epochs": 2}
DISTILL = {"stage": "distill", "teacher_model": "models/other", "max_new_tokens": 4, "max_steps": 2}
TWO_DATASETS = {"dataset": "chats.jsonl,other.jsonl"}
IMAGES = {"model_name_or_path": "models/qwen2_vl", "dataset": "media/seen.jsonl", "per_device_train_batch_size": 8}
IMAGES |= {"max_steps": 1}
MOMENTUM = {"optim": "sgd", "momentum": 0.9}
DECAYED = {"weight_decay": 0.5}
HELD_OUT = {"val_size": 3, "max_new_tokens": 2}
#: The rate warms up to far too much, so the validation loss soon rises.
DIVERGING = {
    **HELD_OUT,
    **FULL,
    "learning_rate": 0.5,
    "warmup_steps": 3,
    "max_steps": 4,
    "eval_steps": 1,
    "save_steps": 1,
}
EVERY_STEP = {"save_steps": 1}
FROM_HUB = {"model_name_or_path": HUB_MODEL}
TWO_NODES = {"nnodes": 2, "master_addr": "127.0.0.1"}
DEEPSPEED = {"backend": "deepspeed", "num_processes": 2}
MEGATRON = {**FULL, "backend": "megatron", "num_processes": 2}

CASES = {
    "model_name_or_path": Changes(weights, "models/other"),
    "dataset": Changes(weights, "other.jsonl"),
    "finetuning_type": Changes(weights, "full"),
    # Data
    "eval_dataset": Changes(answers, "other.jsonl", {"max_new_tokens": 2}),
    "val_size": Changes(answers, 4, HELD_OUT),
    "dataset_dir": Changes(weights, "data/elsewhere"),
    "columns": Changes(weights, {"prompt": "answer", "response": "question"}, {"dataset": "table.jsonl"}),
    "encoding": Changes(weights, "cp1251", {"dataset": "accents.csv", "encoding": "cp1252"}),
    "sheet": Changes(weights, "June", {"dataset": "months.xlsx", "sheet": "May"}),
    "dataset_options": Changes(weights, {"months.xlsx": {"sheet": "June"}}, {"dataset": "months.xlsx", "sheet": "May"}),
    "cutoff_len": Changes(weights, 40),
    "overlong": Changes(weights, "drop", {"cutoff_len": 40}),
    "max_samples": Changes(weights, 4),
    "mix_strategy": Changes(weights, "interleave_over", TWO_DATASETS),
    "interleave_probs": Changes(weights, "0.9,0.1", {**TWO_DATASETS, "mix_strategy": "interleave_over"}),
    "max_record_mb": Refused(weights, 1e-5),
    "max_record_depth": Refused(weights, 1),
    "max_unpacked_mb": Refused(weights, 1e-4, {"dataset": "chats.jsonl.gz"}),
    "disable_shuffling": Changes(weights, True),
    "data_version": Refused(submitted_folder, 1),
    # Large datasets
    "tokenized_path": Changes(run_files, "saves/run/tokens"),
    "streaming": Changes(run_files, True),
    "buffer_size": Changes(weights, 4, {"streaming": True}),
    # Chat
    "template": Changes(weights, "plain"),
    "default_system": Changes(weights, "green dog"),
    "enable_thinking": Changes(weights, False, {"template": "models/thinking.jinja", "dataset": "reasoning.jsonl"}),
    "train_on_prompt": Changes(weights, True),
    "mask_history": Changes(weights, True),
    # Stage
    "stage": Changes(weights, "rm", DPO),
    "use_dft_loss": Changes(losses, True),
    "use_asft_loss": Changes(losses, True),
    "asft_alpha": Changes(losses, 5, {"use_asft_loss": True}),
    "use_eaft_loss": Changes(losses, True),
    "eaft_alpha": Changes(losses, 2, {"use_eaft_loss": True}),
    "pref_loss": Changes(losses, "hinge", DPO),
    "pref_beta": Changes(losses, 0.5, DPO),
    "pref_ftx": Changes(losses, 0.5, DPO),
    "dpo_label_smoothing": Changes(losses, 0.2, DPO),
    "simpo_gamma": Changes(losses, 2, {**DPO, "pref_loss": "simpo"}),
    "ld_alpha": Changes(losses, 0.5, DPO),
    "kto_chosen_weight": Changes(losses, 2, KTO),
    "kto_rejected_weight": Changes(losses, 2, KTO),
    "ref_model": Changes(losses, "models/other", DPO),
    "ref_model_adapters": Changes(losses, "models/adapter", {**DPO, "ref_model": "models/other"}),
    "reward_funcs": Changes(weights, "data/rewards.py:first", {**NO_LENGTH, "reward_funcs": "data/rewards.py:even"}),
    "reward_weights": Changes(weights, -1, GRPO),
    "reward_pattern": Changes(weights, "[a-m]", {**NO_LENGTH, "reward_funcs": "regex", "reward_pattern": "[n-z]"}),
    "reward_schema": Refused(weights, '{"type": 3}', {**NO_LENGTH, "reward_funcs": "json_schema"}),
    "reward_length": Changes(weights, 4, GRPO),
    "reward_model": TestedIn("objectives", "saves/rm"),
    "reward_model_adapters": TestedIn("objectives", "saves/rm"),
    "judge_model": TestedIn("objectives", "models/other"),
    "judge_rubric": TestedIn("objectives", "Be brief."),
    "reward_timeout": TestedIn("training", 1),
    "teacher_model": Changes(losses, "models/stopping", DISTILL),
    "lmbda": Changes(losses, 1, {**DISTILL, "lmbda": 0}),
    "num_generations": Changes(weights, 2, GRPO),
    "temperature": Changes(weights, 0.5, GRPO),
    "top_p": Changes(weights, 0.5, GRPO),
    "beta": Changes(weights, 0.5, GRPO),
    "loss_type": Changes(losses, "grpo", GRPO),
    "scale_rewards": Changes(losses, "none", GRPO),
    "importance_sampling_level": Changes(losses, "sequence", REUSING),
    "num_iterations": Changes(losses, 2, GRPO),
    "epsilon": Changes(losses, 0.01, REUSING),
    "epsilon_high": Changes(losses, 0.01, REUSING),
    "mask_truncated_completions": Changes(losses, True, GRPO),
    "ppo_epochs": Changes(weights, 1, PPO),
    "ppo_buffer_size": Changes(weights, 2, PPO),
    "ppo_target": Changes(weights, 0, {**PPO, "beta": 5}),
    "ppo_score_norm": Changes(weights, True, PPO),
    "ppo_whiten_rewards": Changes(weights, True, PPO),
    # Method
    "lora_rank": Changes(losses, 4),
    "lora_alpha": Changes(losses, 4),
    "lora_dropout": Changes(losses, 0.5),
    "lora_target": Changes(losses, "q_proj"),
    "use_rslora": Changes(losses, True),
    "use_dora": Changes(losses, True),
    "pissa_init": Changes(losses, True),
    "pissa_iter": Changes(losses, 1, {"pissa_init": True}),
    "oft_rank": Allows(losses, 2, {**OFT, "oft_block_size": 0}),
    "oft_block_size": Changes(losses, 4, OFT),
    "oft_target": Changes(losses, "q_proj", OFT),
    "module_dropout": Changes(losses, 0.5, OFT),
    "additional_target": Changes(losses, "lm_head"),
    "adapter_name_or_path": Changes(losses, "models/adapter"),
    "create_new_adapter": Changes(losses, True, {"adapter_name_or_path": "models/adapter"}),
    "quantization_bit": Changes(losses, 4),
    "quantization_type": Changes(losses, "fp4", FOUR_BITS),
    "double_quantization": Changes(losses, False, FOUR_BITS),
    "use_llama_pro": Changes(losses, True, {"freeze_trainable_layers": 1}),
    "freeze_trainable_layers": Changes(losses, 1, FREEZE),
    "freeze_trainable_modules": Changes(losses, "mlp", FREEZE),
    "freeze_extra_modules": Changes(losses, "lm_head", FREEZE),
    # Model
    "add_tokens": Changes(losses, "cat sings", FULL),
    "add_special_tokens": Changes(losses, "cat sings", FULL),
    "resize_vocab": Allows(losses, True, {"model_name_or_path": "models/more_tokens", "dataset": "new_token.jsonl"}),
    "rope_scaling": Changes(losses, "linear", {"cutoff_len": 1024}),
    "neftune_noise_alpha": Changes(losses, 5),
    "moe_aux_loss_coef": Changes(weights, 0.5, {"model_name_or_path": "models/moe", **FULL}),
    "trust_remote_code": Allows(memory_estimate, True, {"model_name_or_path": "models/own_code"}),
    # Images and video
    "freeze_vision_tower": Changes(weights, False, {**IMAGES, **FULL}),
    "freeze_multi_modal_projector": Changes(weights, False, {**IMAGES, **FULL}),
    "freeze_language_model": Changes(weights, True, {**IMAGES, **FULL, "freeze_vision_tower": False}),
    "media_dir": Changes(losses, "data/other_media", IMAGES),
    "image_max_pixels": Changes(losses, 1024, IMAGES),
    "image_min_pixels": Changes(losses, 2048, IMAGES),
    "do_image_splitting": Changes(
        losses, False, {**IMAGES, "model_name_or_path": "models/idefics3", "dataset": "stills/seen.jsonl"}
    ),
    "video_max_pixels": Changes(losses, 256, IMAGES),
    "video_min_pixels": Changes(losses, 1024, IMAGES),
    "video_fps": Changes(losses, 1, IMAGES),
    "video_maxlen": Changes(losses, 2, IMAGES),
    "audio_sampling_rate": Refused(losses, 8000, {"model_name_or_path": "models/qwen2_audio", "max_steps": 1}),
    # Training
    "learning_rate": Changes(weights, 1e-3),
    "num_train_epochs": Changes(log, 0.5, {"max_steps": -1, "num_train_epochs": 1}),
    "max_steps": Changes(log, 2),
    "global_batch_size": Changes(losses, 4),
    "tokens_per_step": Changes(losses, 60),
    "per_device_train_batch_size": Changes(losses, 4),
    "gradient_accumulation_steps": Changes(losses, 2),
    "lr_scheduler_type": Changes(weights, "constant"),
    "num_cycles": Changes(weights, 3, {"lr_scheduler_type": "cosine_with_restarts", "num_cycles": 2}),
    "warmup_steps": Changes(weights, 2),
    "warmup_ratio": Changes(weights, 0.5),
    "max_grad_norm": Changes(weights, 0),
    "seed": Changes(weights, 1),
    "packing": Changes(losses, True),
    # Optimizer
    "optim": Changes(weights, "sgd"),
    "adam_beta1": Changes(weights, 0.5),
    "adam_beta2": Changes(weights, 0.5),
    "adam_epsilon": Changes(weights, 1e-3),
    "momentum": Changes(weights, 0.9, {"optim": "sgd"}),
    "nesterov": Changes(weights, True, MOMENTUM),
    "muon_momentum": Changes(weights, 0.5, {"optim": "muon"}),
    "weight_decay": Changes(weights, 0.5),
    "decoder_weight_decay": Changes(weights, 0.1, DECAYED),
    "no_weight_decay": Changes(weights, "q_proj", DECAYED),
    "layer_decay": Changes(weights, 0.5),
    "no_layer_decay": Changes(weights, "q_proj", {"layer_decay": 0.5}),
    "lr_multipliers": Changes(weights, "q_proj: 2"),
    "use_galore": Changes(updates, True, FULL),
    "galore_target": Changes(updates, "mlp", GALORE),
    "galore_rank": Changes(updates, 4, GALORE),
    "galore_update_interval": Changes(updates, 1, GALORE),
    "galore_scale": Changes(updates, 1, GALORE),
    "galore_proj_type": Changes(updates, "full", GALORE),
    "galore_layerwise": Changes(weights, True, GALORE),
    "use_apollo": Changes(updates, True, FULL),
    "apollo_target": Changes(updates, "mlp", APOLLO),
    "apollo_rank": Changes(updates, 4, APOLLO),
    "apollo_update_interval": Changes(updates, 1, APOLLO),
    "apollo_scale": Changes(updates, 1, APOLLO),
    "apollo_proj": Changes(updates, "svd", APOLLO),
    "apollo_proj_type": Changes(updates, "left", APOLLO),
    "apollo_scale_type": Changes(updates, "tensor", APOLLO),
    "apollo_layerwise": Changes(weights, True, APOLLO),
    "use_badam": Changes(weights, True, FULL),
    "badam_mode": Changes(weights, "ratio", BADAM),
    "badam_switch_mode": Changes(weights, "descending", BADAM),
    "badam_switch_interval": Changes(weights, 1, BADAM),
    "badam_start_block": Changes(weights, 1, BADAM),
    "badam_update_ratio": Changes(weights, 0.5, {**BADAM, "badam_mode": "ratio"}),
    "badam_mask_mode": Changes(weights, "scatter", {**BADAM, "badam_mode": "ratio"}),
    "use_adam_mini": Changes(updates, True, FULL),
    "loraplus_lr_ratio": Changes(weights, 4),
    "loraplus_lr_embedding": Changes(weights, 1e-2, {"loraplus_lr_ratio": 4, "lora_target": "embed_tokens,q_proj"}),
    # Output
    "output_dir": Changes(submitted_folder, "saves/second", {"output_dir": "saves/first"}),
    "logging_steps": Changes(log, 3),
    "eval_steps": Changes(log, 3, HELD_OUT),
    "max_new_tokens": Changes(answers, 4, HELD_OUT),
    "num_beams": Changes(answers, 4, HELD_OUT),
    "length_penalty": TestedIn("generation", 2),
    "max_predictions": Changes(answers, 1, HELD_OUT),
    "predict_with_generate": Changes(log, True, {**HELD_OUT, "dataset": "table.jsonl", "max_new_tokens": 6}),
    "per_device_eval_batch_size": Changes(forward_shapes, 1, HELD_OUT),
    "save_steps": Changes(run_files, 1),
    "save_minutes": Changes(run_files, 1e-9),
    "save_total_limit": Changes(run_files, 1, EVERY_STEP),
    "save_only_model": Changes(run_files, True, EVERY_STEP),
    "early_stopping_steps": Changes(log, 1, DIVERGING),
    "load_best_model_at_end": Changes(weights, True, DIVERGING),
    "overwrite_output_dir": Allows(submitted_folder, True, {"output_dir": "saves/taken"}),
    # Services
    "hub_name": Changes(losses, "modelscope", FROM_HUB),
    "model_revision": Changes(losses, "v2", FROM_HUB),
    "cache_dir": Changes(workspace_folders, "downloads", FROM_HUB),
    "report_to": Changes(run_files, "tensorboard"),
    "run_name": TestedIn("training", "mine"),
    # Execution
    "devices": Refused(memory_estimate, "99"),
    "compute_type": Changes(losses, "bf16"),
    "layout": Changes(forward_shapes, "padded"),
    "micro_batch_tokens": Changes(forward_shapes, 1),
    "gradient_checkpointing": Changes(forward_shapes, True),
    "share_prefixes": Changes(forward_shapes, False),
    "compile_kernels": TestedIn("model", True),
    # Scaling
    "backend": Changes(memory_estimate, "fsdp2", {**FULL, "backend": "ddp", "num_processes": 2}),
    "num_processes": Changes(memory_estimate, 4, {**FULL, "backend": "fsdp2", "num_processes": 2}),
    "zero_stage": Changes(deepspeed_config, 3, {**DEEPSPEED, "zero_stage": 2}),
    "deepspeed": Changes(deepspeed_config, "models/deepspeed.json", DEEPSPEED),
    "offload": Changes(memory_estimate, "optimizer", FULL),
    "offload_to": Refused(memory_estimate, "disk", {**DEEPSPEED, "zero_stage": 2, "offload": "optimizer"}),
    "nnodes": Changes(torchrun_options, 3, TWO_NODES),
    "node_rank": Changes(torchrun_options, 1, TWO_NODES),
    "master_addr": Changes(torchrun_options, "localhost", TWO_NODES),
    "master_port": Changes(torchrun_options, 1234, TWO_NODES),
    "rdzv_id": Changes(torchrun_options, "mine", TWO_NODES),
    "ddp_timeout": TestedIn("backends", 8),
    # Ray
    "ray_num_workers": Changes(memory_estimate, 4, {**FULL, "backend": "fsdp2", "ray_num_workers": 2}),
    "ray_init_kwargs": TestedIn("launch", "{address: auto}"),
    # Megatron
    "tensor_model_parallel_size": Changes(memory_estimate, 2, MEGATRON),
    "pipeline_model_parallel_size": Changes(memory_estimate, 2, MEGATRON),
    "context_parallel_size": Changes(memory_estimate, 2, MEGATRON),
    "sequence_parallel": Changes(memory_estimate, True, {**MEGATRON, "tensor_model_parallel_size": 2}),
    "expert_model_parallel_size": Refused(memory_estimate, 2, MEGATRON),
    "use_distributed_optimizer": Changes(memory_estimate, False, MEGATRON),
    "overlap_grad_reduce": TestedIn("backends", True),
    "overlap_param_gather": TestedIn("backends", True),
    "fp8": Refused(memory_estimate, True, MEGATRON),
    "mtp_num_layers": TestedIn("backends", 1),
    "mtp_loss_scaling_factor": TestedIn("backends", 0.7),
}


def write_models(folder):
    tiny.save_model(folder / "llama")
    tiny.save_model(folder / "other", initializer_range=0.1)
    tiny.save_model(folder / "moe", "mixtral", num_local_experts=4)
    vision.save_vision_model(folder / "qwen2_vl", "qwen2_vl")
    vision.save_vision_model(folder / "idefics3", "idefics3")
    audio.save_audio_model(folder / "qwen2_audio", "qwen2_audio")
    adapter = LoraConfig(target_modules=["q_proj"], init_lora_weights=False, task_type="CAUSAL_LM")
    get_peft_model(plain.load(folder / "llama"), adapter).save_pretrained(folder / "adapter")

    tokenizer = tiny.make_tokenizer()
    tokenizer.add_tokens([f"<new{number}>" for number in range(tiny.VOCAB_SIZE)])
    tiny.save_model(folder / "more_tokens", tokenizer=tokenizer)

    config = tiny.save_model(folder / "own_code") / "config.json"
    classes = {"AutoConfig": "homemade.Config", "AutoModelForCausalLM": "homemade.Model"}
    config.write_text(json.dumps({**json.loads(config.read_text()), "model_type": "homemade", "auto_map": classes}))
    config.with_name("homemade.py").write_text(OWN_CODE)

    (folder / "thinking.jinja").write_text(templates.THINKING)
    (folder / "deepspeed.json").write_text(json.dumps({"zero_optimization": {"stage": 2, "reduce_bucket_size": 99}}))


def write_data(folder):
    chats = tiny.chats(9)
    table = [{"question": word, "answer": f"{word} sings"} for word in tiny.WORDS]
    datasets = {
        "chats": chats,
        "other": tiny.chats(4, seed=1),
        "elsewhere/chats": tiny.chats(4, seed=1),
        "table": table,
        "reasoning": [{**row, "answer": f"<think>\nblue\n</think>\n\n{row['answer']}"} for row in table],
        "new_token": [{**row, "answer": "<new300>"} for row in table],
        "pairs": [{"prompt": word, "chosen": f"{word} sings", "rejected": "dog"} for word in tiny.WORDS],
        "feedback": [{**chat, "kto_tag": number % 2 == 0} for number, chat in enumerate(chats)],
    }
    for name, rows in datasets.items():
        tiny.write_rows(folder / f"{name}.jsonl", rows)
    (folder / "accents.csv").write_text("question,answer\nred,café\nblue,thé\n", encoding="cp1252")
    months = {"May": [["question", "answer"], ["red", "cat"]], "June": [["question", "answer"], ["blue", "dog"]]}
    (folder / "months.xlsx").write_bytes(workbook(months))
    (folder / "chats.jsonl.gz").write_bytes(gzip.compress((folder / "chats.jsonl").read_bytes()))
    vision.write_dataset(folder / "media", videos=True)
    vision.write_dataset(folder / "stills", videos=False)
    shutil.copytree(folder / "media", folder / "other_media")
    vision.write_image(folder / "other_media" / "0.png", seed=99)


@pytest.fixture(scope="module")
def inputs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("inputs")
    write_models(folder / "models")
    write_data(folder / "data")
    online.save_model(folder / "models" / "stopping")
    tiny.write_rows(folder / "data" / "prompts.jsonl", online.prompts(12))
    (folder / "data" / "rewards.py").write_text(online.REWARDS)
    tiny.write_rows(folder / "saves" / "taken" / "notes.jsonl", [])
    return folder


@pytest.fixture
def filled_home(inputs, home, monkeypatch):
    shutil.copytree(inputs, home, dirs_exist_ok=True)
    scripted_worker.use(monkeypatch)  # a submitted run then loads no torch
    monkeypatch.setattr("transformers.dynamic_module_utils.HF_MODULES_CACHE", str(home / "models" / "modules"))
    monkeypatch.syspath_prepend(home / "models" / "modules")
    return home


def test_every_setting_has_a_case():
    assert set(CASES) == set(Settings.model_fields)


@pytest.mark.parametrize("key", CASES)
def test_the_setting_changes_something_or_is_refused(key, filled_home, request):
    case = CASES[key]
    if getattr(case, "given", None) is FROM_HUB:
        request.getfixturevalue("no_outside_host")
        hub = request.getfixturevalue("hub")
        first, second = (files_of(filled_home / "models" / name) for name in ("llama", "other"))
        hub.repos[HUB_MODEL] = {"main": first, "v2": second}
        hub.repos[SAME_ON_MODELSCOPE] = {"master": second}
    case.check(key)


@pytest.mark.parametrize("given", [HELD_OUT, DPO, OFT, FOUR_BITS, IMAGES, {"pissa_init": True}], ids=str)
def test_a_run_is_observed_alike_twice(given, filled_home):
    """If it were not, any setting would seem to change it."""
    torch.rand(1)  # a run must not depend on the random state that it finds
    assert train({**BASE, **given}) == train_afresh({**BASE, **given})


def test_the_memory_estimate_is_the_same_twice(filled_home):
    assert memory_estimate({**BASE, **MEGATRON}) == memory_estimate({**BASE, **MEGATRON})


@pytest.mark.parametrize("key", [key for key in Settings.model_fields if condition(key)])
def test_a_setting_that_another_makes_irrelevant_is_reported_or_refused(key):
    other, allowed = condition(key).key, condition(key).values
    candidates = {
        "finetuning_type": ["lora", "full"],
        "stage": ["sft", "rm"],
        "pref_loss": ["hinge"],
        "optim": ["adamw_torch", "sgd"],
        "badam_mode": ["layer", "ratio"],
        "backend": ["single"],
        "num_processes": ["2"],
        "lr_scheduler_type": ["constant"],
        "global_batch_size": ["5"],
    }
    excluding = next((value for value in candidates.get(other, []) if value not in allowed), None)
    try:
        settings = to_settings({other: excluding, key: CASES[key].value})
    except InputError as error:
        assert key in str(error)
    else:
        assert key in without_effect(settings)
