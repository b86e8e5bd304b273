# LoRA on a mixture of experts, with its balancing loss. The weights alone take about 57 GiB.
format_version: 1
model_name_or_path: Qwen/Qwen3-30B-A3B-Instruct-2507
dataset: support_tickets
eval_dataset: support_tickets_held_out
finetuning_type: lora
moe_aux_loss_coef: 0.001
learning_rate: 1.0e-4
num_train_epochs: 1
global_batch_size: 8
lr_scheduler_type: cosine
warmup_ratio: 0.05
logging_steps: 1
max_new_tokens: 48
