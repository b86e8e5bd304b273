# Continued pre-training of a base model on raw text.
format_version: 1
model_name_or_path: HuggingFaceTB/SmolLM2-135M
stage: pt
dataset: shop_handbook
val_size: 0.2
finetuning_type: lora
learning_rate: 1.0e-3
num_train_epochs: 3
global_batch_size: 8
lr_scheduler_type: cosine
warmup_ratio: 0.05
logging_steps: 1
