"""One training by a peer, in that peer's environment. Each imports its own packages, which the others lack."""

import json
from importlib.util import find_spec
from pathlib import Path

import torch
import yaml
from job import LORA_ALPHA, LORA_RANK, Steps, load_model, lora_config
from transformers import TrainerCallback


class UnsupportedError(Exception):
    pass


class _Watcher(TrainerCallback):
    def on_train_begin(self, *_, model, train_dataloader, **__):
        self._model, self._batches, self._steps = model, train_dataloader, Steps()

    def on_log(self, *_, logs=None, **__):
        if "loss" in logs:
            self._steps.add(logs["loss"], logs["grad_norm"])

    def on_train_end(self, *_, **__):
        self.result = self._steps.result(self._model)
        # A batch without a mask has no padding. A packed one's mask may number its sequences.
        masks = (batch.get("attention_mask", torch.ones_like(batch["input_ids"])) for batch in self._batches)
        self.result["tokens"] = sum(int(mask.count_nonzero()) for mask in masks)


def train(job):
    watcher = _Watcher()
    trainers = {"llamafactory": _llamafactory, "trl": _trl, "liger": _trl, "unsloth": _unsloth, "axolotl": _axolotl}
    trainers[job.package](job, watcher)
    return watcher.result


def _training_arguments(job):
    return {
        "output_dir": "out",
        "per_device_train_batch_size": job.batch,
        "gradient_accumulation_steps": job.step_rows // job.batch,
        "num_train_epochs": 1,
        "learning_rate": job.learning_rate,
        "lr_scheduler_type": "linear",
        # Unsloth changes the defaults of these four.
        "optim": "adamw_torch_fused",
        "warmup_steps": 0,
        "weight_decay": 0.0,
        "max_grad_norm": 1.0,
        "logging_steps": 1,
        "save_strategy": "no",
        "report_to": "none",
        "bf16": job.precision == "bf16",
        "use_cpu": not torch.cuda.is_available(),
    }


def _tokenized(job):
    return [{key: example[0][key] for key in ("input_ids", "labels")} for example in job.examples]


def _llamafactory(job, watcher):
    from llamafactory.train.tuner import run_exp

    if job.name == "vision":
        raise UnsupportedError("LLaMA-Factory has no template for Idefics3")
    pairs = job.name == "dpo"
    answers = {"chosen": "response", "rejected": "rejected"} if pairs else {"response": "response"}
    columns = {
        "prompt": "prompt",
        "query": None,
        **answers,
        **({"system": "system"} if "system" in job.rows[0] else {}),
    }
    Path("dataset_info.json").write_text(
        json.dumps({"rows": {"file_name": "rows.json", "ranking": pairs, "columns": columns}})
    )
    own = {
        "model_name_or_path": job.model,
        "stage": "dpo" if pairs else "sft",
        "do_train": True,
        "finetuning_type": "full" if job.name == "full" else "lora",
        "quantization_bit": 4 if job.name == "qlora" else None,
        "template": job.template,
        "dataset": "rows",
        "dataset_dir": ".",
        "cutoff_len": job.cutoff,
        "disable_shuffling": True,
        "disable_gradient_checkpointing": not job.checkpointing,
    }
    run_exp({**_training_arguments(job), **own}, [watcher])


def _trl(job, watcher):
    _run_trl(job, watcher, load_model(job), peft_config=lora_config(job))


def _unsloth(job, watcher):
    import unsloth

    loader = unsloth.FastVisionModel if job.name == "vision" else unsloth.FastLanguageModel
    checkpointing = "unsloth" if job.checkpointing else False
    model, processor = loader.from_pretrained(
        job.model,
        max_seq_length=job.cutoff,
        dtype=torch.bfloat16 if job.precision == "bf16" else torch.float32,
        load_in_4bit=job.name == "qlora",
        full_finetuning=job.name == "full",
        use_gradient_checkpointing=checkpointing,
    )
    if job.name != "full":
        # Its own list of targets has the projections of attention, MLPs and experts, but not the delta rule's.
        targets = {"target_modules": "all-linear"} if job.name in ("hybrid", "moe") else {}
        targets = {"finetune_vision_layers": False} if job.name == "vision" else targets
        model = loader.get_peft_model(
            model, r=LORA_RANK, lora_alpha=LORA_ALPHA, use_gradient_checkpointing=checkpointing, **targets
        )
    _run_trl(job, watcher, model, processing_class=processor)


def _run_trl(job, watcher, model, **arguments):
    import trl
    from datasets import Dataset, Image, List

    def conversation(example, *keys):
        answers = {key: sequence["messages"][-1:] for key, sequence in zip(keys, example, strict=True)}
        return {"prompt": example[0]["messages"][:-1], **answers}

    options = {**_training_arguments(job), "max_length": job.cutoff, "gradient_checkpointing": job.checkpointing}
    options.update(train_sampling_strategy="sequential", use_liger_kernel=job.package == "liger")
    trainer, config = trl.SFTTrainer, trl.SFTConfig
    if job.name == "dpo":
        trainer, config = trl.DPOTrainer, trl.DPOConfig
        rows = Dataset.from_list([conversation(example, "chosen", "rejected") for example in job.examples])
    elif job.name == "vision":
        rows = [conversation(example, "completion") for example in job.examples]
        for row, given in zip(rows, job.rows, strict=True):  # TRL puts the placeholder in itself
            row.update(
                prompt=[{"role": "user", "content": given["prompt"].removeprefix("<image>")}], images=given["images"]
            )
        rows = Dataset.from_list(rows).cast_column("images", List(Image()))
    else:
        rows = Dataset.from_list(_tokenized(job))
        if job.packed:
            options.update(padding_free=True, max_length=None)
        if job.name == "moe":  # no other side adds this to the loss
            options.update(router_aux_loss_coef=0.0)
    trainer(model, args=config(**options), train_dataset=rows, callbacks=[watcher], **arguments).train()


def _axolotl(job, watcher):
    from axolotl.cli.config import load_cfg
    from axolotl.common.datasets import load_datasets
    from axolotl.train import execute_training, setup_model_and_trainer

    if job.name in ("dpo", "vision"):
        raise UnsupportedError("this benchmark gives Axolotl only supervised text")
    rows = ({**row, "attention_mask": [1] * len(row["labels"])} for row in _tokenized(job))
    Path("tokens.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    on_gpu, half = torch.cuda.is_available(), job.precision == "bf16"
    config = {
        "base_model": job.model,
        "datasets": [{"path": "tokens.jsonl", "ds_type": "json", "type": None}],
        "skip_prepare_dataset": True,  # the rows are tokens already
        "dataloader_num_workers": 0,
        "shuffle_merged_datasets": False,
        "curriculum_sampling": True,  # the rows' own order
        "sequence_len": job.cutoff,
        "micro_batch_size": job.batch,
        "gradient_accumulation_steps": job.step_rows // job.batch,
        "gradient_checkpointing": job.checkpointing,
        "num_epochs": 1,
        "optimizer": "adamw_torch_fused",
        "lr_scheduler": "linear",
        "bf16": half,
        "float32": not half,
        "attn_implementation": "sdpa",
    }
    shared = (
        "output_dir",
        "learning_rate",
        "warmup_steps",
        "weight_decay",
        "max_grad_norm",
        "logging_steps",
        "save_strategy",
    )
    config.update({key: _training_arguments(job)[key] for key in shared})
    if job.name != "full":
        config.update(adapter="qlora" if job.name == "qlora" else "lora", load_in_4bit=job.name == "qlora")
        config.update(lora_r=LORA_RANK, lora_alpha=LORA_ALPHA, lora_dropout=0.0, lora_target_linear=True)
        # It turns these Triton kernels on by itself, also where there is no GPU for them.
        config.update(dict.fromkeys(("lora_mlp_kernel", "lora_qkv_kernel", "lora_o_kernel"), on_gpu))
    if job.name == "moe":
        config.update(lora_target_parameters=["mlp.experts.gate_up_proj", "mlp.experts.down_proj"])
    if on_gpu and half:
        attention = "flash_attention_2" if find_spec("flash_attn") else "flash_attention_torch"
        config.update(attn_implementation=attention, batch_flattening="auto")
        config.update(plugins=["axolotl.integrations.liger.LigerPlugin"])
        config.update(dict.fromkeys(("liger_rope", "liger_rms_norm", "liger_fused_linear_cross_entropy"), True))
    Path("axolotl.yaml").write_text(yaml.safe_dump(config))
    config = load_cfg("axolotl.yaml")
    trainer, *_ = setup_model_and_trainer(config, load_datasets(cfg=config))
    trainer.add_callback(watcher)
    execute_training(config, trainer, None)
