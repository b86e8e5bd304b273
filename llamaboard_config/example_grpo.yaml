# GRPO on small sums. The rewards are a right result, and an answer that ends soon.
format_version: 1
model_name_or_path: HuggingFaceTB/SmolLM2-135M-Instruct
stage: grpo
reward_funcs: math,length
reward_length: 8
dataset: arithmetic
eval_dataset: arithmetic_held_out
finetuning_type: lora
learning_rate: 5.0e-4
max_steps: 20
global_batch_size: 4
num_generations: 8
max_new_tokens: 16
lr_scheduler_type: cosine
warmup_ratio: 0.05
logging_steps: 1
eval_steps: 10
