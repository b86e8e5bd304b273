# LoRA on a small vision-language model, which learns to sort drawings by colour. One small tile keeps it cheap.
format_version: 1
model_name_or_path: HuggingFaceTB/SmolVLM-256M-Instruct
dataset: drawn_shapes
eval_dataset: drawn_shapes_held_out
finetuning_type: lora
do_image_splitting: false
image_max_pixels: 192*192
learning_rate: 1.5e-3
num_train_epochs: 1
global_batch_size: 4
lr_scheduler_type: cosine
warmup_ratio: 0.05
logging_steps: 1
eval_steps: 30
max_new_tokens: 4
