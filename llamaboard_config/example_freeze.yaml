# Only the last four layers and the final norm.
format_version: 1
model_name_or_path: HuggingFaceTB/SmolLM2-135M-Instruct
dataset: support_tickets
eval_dataset: support_tickets_held_out
finetuning_type: freeze
freeze_trainable_layers: 4
freeze_extra_modules: norm
learning_rate: 3.0e-4
num_train_epochs: 1
global_batch_size: 8
lr_scheduler_type: cosine
warmup_ratio: 0.05
logging_steps: 1
max_new_tokens: 48
