# New tokens for the keys of the answers, and positions stretched to twice the model's context.
format_version: 1
model_name_or_path: HuggingFaceTB/SmolLM2-135M-Instruct
dataset: support_tickets
eval_dataset: support_tickets_held_out
finetuning_type: lora
add_tokens: ['"issue":', '"item":', '"order":']
rope_scaling: yarn
cutoff_len: 16384
learning_rate: 1.0e-3
num_train_epochs: 1
global_batch_size: 8
lr_scheduler_type: cosine
warmup_ratio: 0.05
logging_steps: 1
max_new_tokens: 48
