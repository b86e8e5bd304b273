# SimPO: a margin between mean log-probabilities, with no reference model.
format_version: 1
model_name_or_path: HuggingFaceTB/SmolLM2-135M-Instruct
stage: dpo
pref_loss: simpo
pref_beta: 2.0
simpo_gamma: 0.5
pref_ftx: 1.0
dataset: ticket_pairs
val_size: 0.2
finetuning_type: lora
learning_rate: 5.0e-4
num_train_epochs: 2
global_batch_size: 8
lr_scheduler_type: cosine
warmup_ratio: 0.05
logging_steps: 1
max_new_tokens: 48
