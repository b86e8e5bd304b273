# Rank-stabilized LoRA that starts from each weight's principal part. It is saved as plain LoRA of rank 16.
format_version: 1
model_name_or_path: HuggingFaceTB/SmolLM2-135M-Instruct
dataset: support_tickets
eval_dataset: support_tickets_held_out
finetuning_type: lora
pissa_init: true
use_rslora: true
lora_alpha: 4
learning_rate: 3.0e-4
num_train_epochs: 1
global_batch_size: 8
lr_scheduler_type: cosine
warmup_ratio: 0.05
logging_steps: 1
max_new_tokens: 48
