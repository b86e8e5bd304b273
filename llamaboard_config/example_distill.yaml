# Distillation from a larger model with the same tokenizer. A teacher that was tuned on the task teaches far more.
format_version: 1
model_name_or_path: HuggingFaceTB/SmolLM2-135M-Instruct
stage: distill
teacher_model: HuggingFaceTB/SmolLM2-360M-Instruct
dataset: support_tickets
eval_dataset: support_tickets_held_out
finetuning_type: lora
learning_rate: 1.0e-3
num_train_epochs: 1
global_batch_size: 8
lr_scheduler_type: cosine
warmup_ratio: 0.05
logging_steps: 1
max_new_tokens: 48
