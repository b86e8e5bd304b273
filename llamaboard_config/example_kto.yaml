# KTO on single tickets, each marked good or bad.
format_version: 1
model_name_or_path: HuggingFaceTB/SmolLM2-135M-Instruct
stage: kto
pref_beta: 0.1
pref_ftx: 1.0
dataset: ticket_feedback
val_size: 0.2
finetuning_type: lora
learning_rate: 5.0e-4
num_train_epochs: 2
global_batch_size: 8
lr_scheduler_type: cosine
warmup_ratio: 0.05
logging_steps: 1
max_new_tokens: 48
