# LoRA+: the adapter's B matrices learn faster than its A matrices.
format_version: 1
model_name_or_path: HuggingFaceTB/SmolLM2-135M-Instruct
dataset: support_tickets
eval_dataset: support_tickets_held_out
finetuning_type: lora
loraplus_lr_ratio: 16
learning_rate: 1.0e-4
num_train_epochs: 1
global_batch_size: 8
lr_scheduler_type: cosine
warmup_ratio: 0.05
logging_steps: 1
max_new_tokens: 48
