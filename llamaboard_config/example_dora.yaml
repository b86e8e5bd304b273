# DoRA, with the norms before each attention trained whole, and NEFTune's noise on the embeddings.
format_version: 1
model_name_or_path: HuggingFaceTB/SmolLM2-135M-Instruct
dataset: support_tickets
eval_dataset: support_tickets_held_out
finetuning_type: lora
use_dora: true
additional_target: input_layernorm
neftune_noise_alpha: 5
learning_rate: 1.0e-3
num_train_epochs: 1
global_batch_size: 8
lr_scheduler_type: cosine
warmup_ratio: 0.05
logging_steps: 1
max_new_tokens: 48
