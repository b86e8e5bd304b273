language_name: "English"
verbatim: "{text}"
did_you_mean: " Did you mean {name}?"

field:
  model_name_or_path: {label: "Model", help: "Pick one, or type any Hugging Face name or a folder."}
  dataset: {label: "Dataset", help: "Pick one or more, or type the path of a file or folder."}
  finetuning_type: {label: "Method", help: "LoRA and OFT train a small adapter. Freeze trains some layers. Full changes every weight and needs far more memory."}
  eval_dataset: {label: "Held-out dataset", help: "Never trained on. Gives the validation curve and the scores."}
  val_size: {label: "Held-out share", help: "In place of a held-out dataset: a share of the rows below 1, or a number of rows."}
  dataset_dir: {label: "Data folder", help: "Holds data files and dataset_info.json."}
  columns: {label: "Columns", help: "For datasets with no mapping of their own, such as {{prompt: col_a, response: col_b}}."}
  cutoff_len: {label: "Context length", help: "In tokens. Never more than the model's context."}
  overlong: {label: "Longer rows", help: "Cut them from the end, or leave them out."}
  max_samples: {label: "Row limit", help: "Read only the first rows of each dataset."}
  mix_strategy: {label: "Mixing", help: "Join datasets, or mix them by weight until the first (under) or the last (over) runs out. With once, each row is used one time."}
  interleave_probs: {label: "Mixing weights", help: "One for each dataset, separated by commas. Equal if blank."}
  max_record_mb: {label: "Largest record", help: "In MiB. A file with a larger one is refused."}
  max_record_depth: {label: "Deepest nesting", help: "Levels of lists and objects in one record."}
  max_unpacked_mb: {label: "Largest unpacked file", help: "In MiB, for compressed files and workbooks."}
  tokenized_path: {label: "Saved tokens", help: "A folder. The run saves its tokens there if it is new or empty, and otherwise trains on those in it."}
  streaming: {label: "Stream the data", help: "Reads rows while training, with no download and no token cache. Needs max_steps."}
  buffer_size: {label: "Shuffle buffer", help: "How many streamed examples are tokenized and shuffled at a time."}
  disable_shuffling: {label: "Keep the file's order", help: "Otherwise each epoch is shuffled by the seed."}
  template: {label: "Chat template", help: "Blank for the model's own, plain for a simple one, a name from LLaMA-Factory, or the path of a Jinja file."}
  default_system: {label: "System prompt", help: "For rows that have none."}
  enable_thinking: {label: "Thinking", help: "Off leaves reasoning out of the answers and tells the template so. auto is on, unless the model was trained here with it off."}
  train_on_prompt: {label: "Train on prompts too", help: "Otherwise only the answers are trained."}
  mask_history: {label: "Train on the last answer only", help: "Earlier answers in a chat are only read."}
  stage: {label: "Goal", help: "What is learned from a row. sft imitates answers, pt raw text; dpo learns from pairs of a chosen and a rejected answer, kto from answers marked good or bad; rm trains a model that scores answers; grpo and ppo improve the model's own answers by a reward; distill learns from a teacher model."}
  lora_rank: {label: "LoRA rank", help: "A higher rank can learn more and takes more memory."}
  lora_alpha: {label: "LoRA alpha", help: "The update is scaled by alpha over rank. Twice the rank if blank."}
  lora_dropout: {label: "LoRA dropout", help: "The share of the adapter's inputs dropped in training."}
  lora_target: {label: "LoRA layers", help: "Module names, or all for every linear layer but the head."}
  additional_target: {label: "Fully trained modules", help: "Trained whole beside the adapter, such as lm_head."}
  adapter_name_or_path: {label: "Start from adapter", help: "An adapter's folder or name on the hub, to train further. Of several, separated by commas, the last is trained and the others stay frozen."}
  trust_remote_code: {label: "Run the model's own code", help: "Only for a model that needs it and that you trust."}
  learning_rate: {label: "Learning rate", help: "The highest rate of the schedule. Or auto, which picks one by a rule and short trials."}
  num_train_epochs: {label: "Epochs", help: "Passes over the data."}
  max_steps: {label: "Steps", help: "Above 0, this replaces the epochs."}
  global_batch_size: {label: "Batch size", help: "If blank, the batch size times the accumulation steps."}
  tokens_per_step: {label: "Tokens per step", help: "In place of a number of examples: fill each step up to this."}
  per_device_train_batch_size: {label: "Batch size per device", help: "Only sets the examples per step. Memory follows the tokens per micro-batch."}
  gradient_accumulation_steps: {label: "Accumulation steps", help: "Multiplies the batch size."}
  lr_scheduler_type: {label: "Schedule", help: "How the rate changes over the run."}
  warmup_steps: {label: "Warm-up steps", help: "Above 0, this replaces the warm-up share."}
  warmup_ratio: {label: "Warm-up share", help: "The share of the steps over which the rate rises from 0."}
  optim: {label: "Optimizer", help: "Both AdamW names give the same fused AdamW. adamw_8bit, adafactor and muon keep less state."}
  adam_beta1: {label: "Adam beta 1", help: "Decay of the mean gradient."}
  adam_beta2: {label: "Adam beta 2", help: "Decay of the mean squared gradient."}
  adam_epsilon: {label: "Adam epsilon", help: "Keeps the division stable."}
  weight_decay: {label: "Weight decay", help: "Not applied to norms, biases and gains."}
  max_grad_norm: {label: "Gradient clipping", help: "The largest gradient norm. 0 turns clipping off."}
  seed: {label: "Seed", help: "Fixes the split, the order, the adapter's start and dropout."}
  packing: {label: "Fill steps by tokens", help: "Sets the tokens per step to batch size × accumulation steps × longest row."}
  output_dir: {label: "Run name", help: "In the page, a name or a folder under saves/. Made from the time if blank."}
  logging_steps: {label: "Log every", help: "In steps, as a share of the run below 1, or epoch. The first and the last step are always logged."}
  eval_steps: {label: "Validate every", help: "In steps, as a share of the run below 1, or epoch. Five times a run if blank, and always at the end."}
  max_new_tokens: {label: "Longest answer", help: "In tokens, when answers are written for scoring. If blank, it fits the expected answers. In grpo, ppo and distill it also limits the completions that are trained on: 512 if blank, or 1024 for ppo."}
  num_beams: {label: "Beams", help: "Above 1, answers for scoring and prediction are written by beam search, which is slower."}
  length_penalty: {label: "Length penalty", help: "A beam's log-probability is divided by its length to this power, so higher values favour longer answers."}
  max_predictions: {label: "Answers to write", help: "A sample of the held-out rows; all if blank. The loss always uses all."}
  save_steps: {label: "Checkpoint every", help: "In steps, as a share of the run below 1, or epoch. auto is 500, or fewer checkpoints if saving is slow. There is also one at the end, and at Stop."}
  save_minutes: {label: "Checkpoint by the clock", help: "Minutes after the previous one. auto is 10, or longer if saving is slow. The newest two of these are kept."}
  save_total_limit: {label: "Checkpoints to keep", help: "The newest ones, and the best if it is wanted. All if blank."}
  early_stopping_steps: {label: "Early stopping", help: "End after this many validations in a row without a lower loss."}
  load_best_model_at_end: {label: "Keep the best checkpoint", help: "The result is the step with the lowest validation loss."}
  overwrite_output_dir: {label: "Overwrite", help: "Deletes the results of an earlier run of the same name."}
  devices: {label: "Device", help: "The GPUs to use, by number, or cpu. Blank takes whichever are free first."}
  compute_type: {label: "Precision", help: "auto picks one that works and is fast on the device."}
  layout: {label: "Layout", help: "Packed micro-batches have no padding. auto packs if the model allows it."}
  micro_batch_tokens: {label: "Tokens per micro-batch", help: "A number, or auto. Changes memory and speed. The update stays the same, except with dropout, 8-bit weights or an MoE's balancing loss."}
  gradient_checkpointing: {label: "Gradient checkpointing", help: "Saves memory and costs time. auto turns it on only if needed."}
  backend: {label: "Back end", help: "With several processes, auto is DDP if the model fits one device, and FSDP2 if not."}
  num_processes: {label: "Processes", help: "On each machine. One for each chosen GPU if blank, else 1."}
  share_prefixes: {label: "Share prefixes", help: "When examples start with the same tokens, compute that prefix once, where that is exact."}
  compile_kernels: {label: "Compile kernels", help: "Compile the norms, rotary embedding, gated activation and loss. auto does so when timing shows that the run repays it."}
  predict_with_generate: {label: "Score answers while training", help: "Each validation also writes answers and plots their scores. Slower, and changes nothing that is learned."}
  per_device_eval_batch_size: {label: "Answers at a time", help: "At most this many are written together; 64 if blank. Fewer take less memory."}
  use_rslora: {label: "Rank-stabilized LoRA", help: "Scales the update by alpha over the square root of the rank, which helps at high ranks."}
  use_dora: {label: "DoRA", help: "Also trains the length of each weight's rows. Slower, and often better at low ranks."}
  pissa_init: {label: "PiSSA start", help: "Starts the adapter from each weight's largest singular values. It is saved as plain LoRA of twice the rank."}
  pissa_iter: {label: "PiSSA iterations", help: "Steps of the fast singular value decomposition. -1 takes the exact one, which is slow."}
  oft_rank: {label: "OFT blocks", help: "How many rotation blocks each layer has. Set either this or the block size to 0."}
  oft_block_size: {label: "OFT block size", help: "The width of each rotation block. Set either this or the number of blocks to 0."}
  oft_target: {label: "OFT layers", help: "Names of the layers to adapt, separated by commas, or all for every linear layer but the head."}
  module_dropout: {label: "OFT dropout", help: "The share of rotation blocks left out of each training pass."}
  create_new_adapter: {label: "Stack a new adapter", help: "Keeps the given adapters frozen and trains a new one on top. The saved adapter includes them."}
  quantization_bit: {label: "Quantization", help: "4 or 8 holds the base model in that many bits (QLoRA), which saves memory and costs speed. Blank for none."}
  quantization_type: {label: "4-bit type", help: "nf4 suits normally distributed weights best."}
  double_quantization: {label: "Double quantization", help: "Also quantizes the scales, which saves about 0.4 bits a weight."}
  freeze_trainable_layers: {label: "Trained layers", help: "Trains the last N layers, or the first N if negative. With LLaMA Pro, it is the number of new blocks."}
  use_llama_pro: {label: "LLaMA Pro", help: "Trains only the blocks that were added to the model with Expand, in the Models tab, or with tuneboard expand."}
  freeze_trainable_modules: {label: "Trained parts of a layer", help: "Such as mlp or self_attn, separated by commas, or all."}
  freeze_extra_modules: {label: "Other trained modules", help: "Modules outside the layers, such as embed_tokens, norm or lm_head, separated by commas."}
  add_tokens: {label: "New tokens", help: "Added to the vocabulary, separated by commas. The embeddings and the head are then trained too."}
  add_special_tokens: {label: "New special tokens", help: "Like new tokens, but marked as special, so that decoding can leave them out."}
  resize_vocab: {label: "Resize the vocabulary", help: "Gives the model a row for every token of its tokenizer, and trains the embeddings and the head. New tokens imply it."}
  rope_scaling: {label: "RoPE scaling", help: "Stretches the model's positions to hold the cutoff length, if that is longer than its context."}
  neftune_noise_alpha: {label: "NEFTune noise", help: "Adds noise of this size to the embeddings while training. 5 is usual. Blank for none."}
  moe_aux_loss_coef: {label: "Expert balancing", help: "Weight of a mixture of experts' balancing loss. Blank: off."}
  hub_name: {label: "Model hub", help: "Where a model that is not a folder comes from. auto is Hugging Face, unless USE_MODELSCOPE_HUB, USE_OPENMIND_HUB or LlamaBoard's user settings choose another."}
  model_revision: {label: "Model version", help: "A branch, tag or commit of the model on its hub. A folder has only one version."}
  cache_dir: {label: "Download folder", help: "Where downloaded models are kept. Blank is the hub's usual cache."}
  report_to: {label: "Trackers", help: "Also send the curves and scores to any of tensorboard, wandb and mlflow, with commas between. all means those that are installed."}
  run_name: {label: "Name in the trackers", help: "What Weights & Biases and MLflow call this run. Blank is the name of its folder."}
  zero_stage: {label: "ZeRO stage", help: "2 shards gradients and optimizer state; 3 shards the weights too. Choosing one chooses DeepSpeed."}
  deepspeed: {label: "DeepSpeed file", help: "Your own JSON configuration. Its auto values are filled in."}
  offload: {label: "Offload", help: "Any of optimizer, weights and activations. Saves device memory and costs time."}
  offload_to: {label: "Offload to", help: "Auto is host memory beside a GPU, and the disk without one."}
  nnodes: {label: "Machines", help: "All of them must see the workspace under the same path."}
  node_rank: {label: "This machine's number", help: "From 0. Machine 0 owns the run."}
  master_addr: {label: "First machine's address", help: "As the other machines reach it."}
  master_port: {label: "First machine's port", help: "Where the machines meet."}
  rdzv_id: {label: "Rendezvous name", help: "With a name, the machines meet through torchrun's c10d rendezvous."}
  ray_num_workers: {label: "Ray workers", help: "Above 1, the run goes to Ray, with one GPU for each worker."}
  ray_init_kwargs: {label: "Ray options", help: "Keywords for ray.init, such as {{address: auto}}. With any, even one worker goes to Ray."}
  ddp_timeout: {label: "Hang limit", help: "In seconds. Several processes that make no progress for this long fail the run."}
  tensor_model_parallel_size: {label: "Tensor parallelism", help: "Processes that share each layer's matrices. Best kept within one machine."}
  pipeline_model_parallel_size: {label: "Pipeline parallelism", help: "Processes that each take an equal run of the layers."}
  context_parallel_size: {label: "Context parallelism", help: "Processes that share the tokens of each row. For long rows."}
  expert_model_parallel_size: {label: "Expert parallelism", help: "Processes that share the experts of each layer in a mixture of experts."}
  sequence_parallel: {label: "Sequence parallelism", help: "With tensor parallelism, also splits the activations between the matrices, to save memory."}
  use_distributed_optimizer: {label: "Distributed optimizer", help: "Divides the fp32 weights and the optimizer's state among the replicas, to save memory."}
  overlap_grad_reduce: {label: "Overlap gradient reduction", help: "Sums the replicas' gradients while the last backward pass is still running."}
  overlap_param_gather: {label: "Overlap weight gathering", help: "Gathers the updated weights during the next forward pass. It also overlaps the gradient reduction."}
  fp8: {label: "FP8", help: "Matrix products in 8 bits. Needs Transformer Engine and an Ada, Hopper or newer GPU."}
  mtp_num_layers: {label: "Multi-token prediction", help: "Extra layers that each learn to predict one token further ahead. They help only in training."}
  mtp_loss_scaling_factor: {label: "Multi-token weight", help: "How much the extra layers' mean loss counts beside the main loss."}
  momentum: {label: "Momentum", help: "0 is plain SGD; 0.9 is usual."}
  nesterov: {label: "Nesterov momentum", help: "Needs a momentum above 0."}
  use_galore: {label: "GaLore", help: "Keeps the optimizer's state for a low-rank projection of each matrix's gradient."}
  use_apollo: {label: "APOLLO", help: "Scales each matrix's gradient by factors that it finds from a low-rank projection, and so keeps little state."}
  galore_target: {label: "GaLore layers", help: "Parts of the names of linear layers, separated by commas. all means each of them but the output head."}
  galore_rank: {label: "GaLore rank", help: "The rank of the projected gradient. The optimizer's state grows with it."}
  galore_update_interval: {label: "GaLore projection interval", help: "After this many steps the projection is made anew."}
  galore_proj_type: {label: "GaLore projection side", help: "std reduces a matrix's shorter side to the rank, left its rows and right its columns."}
  galore_layerwise: {label: "Layer-wise GaLore", help: "Updates each weight during the backward pass and frees its gradient. A step is then one micro-batch on one device, without clipping."}
  apollo_target: {label: "APOLLO layers", help: "Parts of the names of linear layers, separated by commas. all means each of them but the output head."}
  apollo_rank: {label: "APOLLO rank", help: "The rank of the projected gradient. The optimizer's state grows with it."}
  apollo_update_interval: {label: "APOLLO projection interval", help: "After this many steps the projection is made anew."}
  apollo_proj_type: {label: "APOLLO projection side", help: "std reduces a matrix's shorter side to the rank, left its rows and right its columns."}
  apollo_layerwise: {label: "Layer-wise APOLLO", help: "Updates each weight during the backward pass and frees its gradient. A step is then one micro-batch on one device, without clipping."}
  galore_scale: {label: "GaLore scale", help: "Multiplies the update of the projected matrices."}
  apollo_scale: {label: "APOLLO scale", help: "Its square root multiplies the update of the projected matrices."}
  apollo_proj: {label: "APOLLO projection", help: "random costs almost nothing. svd follows the gradient's main directions."}
  apollo_scale_type: {label: "APOLLO scaling", help: "One factor for each channel, or one for the whole tensor."}
  use_badam: {label: "BAdam", help: "Trains one part of the model at a time, and holds gradients and state only for that part."}
  badam_mode: {label: "BAdam part", help: "layer trains one block at a time, and ratio a share of every weight."}
  badam_switch_mode: {label: "BAdam block order", help: "The order in which blocks take turns. fixed stays with one block."}
  badam_switch_interval: {label: "BAdam steps per block", help: "How long a block's turn lasts. With -1 it never ends."}
  badam_start_block: {label: "BAdam first block", help: "Counted from 0 among the trained blocks. If it is blank, the order decides."}
  badam_update_ratio: {label: "BAdam share", help: "The share of each weight that is trained at a time, for 100 steps."}
  badam_mask_mode: {label: "BAdam mask", help: "Whether a share's elements are neighbours, or spread over the weight."}
  use_adam_mini: {label: "Adam-mini", help: "AdamW with one second moment for each row or attention head, which halves its state."}
  muon_momentum: {label: "Muon momentum", help: "For the hidden matrices. AdamW trains everything else."}
  decoder_weight_decay: {label: "Weight decay of the decoder", help: "For the language model and its head, beside a tower or an encoder. Blank: the same as the rest."}
  no_weight_decay: {label: "No weight decay on", help: "More names to spare, such as embed_tokens."}
  layer_decay: {label: "Layer decay", help: "Each layer learns at this factor times the rate of the layer above."}
  no_layer_decay: {label: "No layer decay on", help: "Names that keep the full rate at any depth."}
  lr_multipliers: {label: "Rate multipliers", help: "A factor for each name, such as connector: 10, score: 5."}
  loraplus_lr_ratio: {label: "LoRA+ ratio", help: "LoRA's B matrices learn this many times faster; 16 is usual. Blank: off."}
  loraplus_lr_embedding: {label: "LoRA+ embedding rate", help: "With LoRA+, the rate of the B matrix of an adapter on the embeddings."}
  pref_loss: {label: "Preference loss", help: "sigmoid is plain DPO. It, hinge and ipo compare with a reference model; orpo and simpo need none."}
  pref_beta: {label: "Beta", help: "The scale of the rewards. Higher keeps the model nearer its reference. For orpo it weighs the odds ratio; simpo wants about 2."}
  pref_ftx: {label: "SFT weight", help: "Adds this much of the supervised loss on the chosen or good answers, which keeps them likely."}
  use_dft_loss: {label: "DFT loss", help: "Weighs each token by the probability that the model gives it. Validation still uses cross-entropy."}
  use_asft_loss: {label: "ASFT loss", help: "DFT, plus a penalty for moving away from the reference model, which runs in every step."}
  asft_alpha: {label: "ASFT anchor weight", help: "The weight of the KL divergence from the reference model."}
  use_eaft_loss: {label: "EAFT loss", help: "Weighs each token by how unsure the model is there, so that it forgets less of what it is sure of."}
  eaft_alpha: {label: "EAFT exponent", help: "The power to which each token's weight is raised. 0 gives plain cross-entropy."}
  dpo_label_smoothing: {label: "Label smoothing", help: "The share of pairs that you expect to be the wrong way round, below 0.5."}
  simpo_gamma: {label: "Target margin", help: "By how much the chosen answer's reward should exceed the rejected one's."}
  ld_alpha: {label: "Length desensitization", help: "LD-DPO: the weight of the tokens by which the longer answer exceeds the shorter. If blank, all count alike."}
  kto_chosen_weight: {label: "Weight of good answers", help: "Raise it if good answers are the rarer kind."}
  kto_rejected_weight: {label: "Weight of bad answers", help: "Raise it if bad answers are the rarer kind."}
  reward_funcs: {label: "Rewards", help: "Comma-separated: exact_match, math, regex, json_schema, tool_call, length, reasoning_format, reward_model, judge, or FILE.py:FUNCTION."}
  reward_weights: {label: "Reward weights", help: "One number for each reward, in the same order. All 1 if blank."}
  reward_pattern: {label: "Pattern to reward", help: "For the regex reward: 1 if this regular expression is found in the completion."}
  reward_schema: {label: "JSON schema to reward", help: "For the json_schema reward: a schema, or the file that holds one. If blank, any JSON object or array earns it."}
  reward_length: {label: "Length to reward", help: "For the length reward: 1 up to this many tokens, less for a longer completion, and 0 for one that is cut off."}
  reward_model: {label: "Reward model", help: "A run of stage rm, or the folder or hub name of a classifier with one label."}
  reward_model_adapters: {label: "Reward model adapters", help: "Adapters to put on the reward model, comma-separated."}
  judge_model: {label: "Judge", help: "For the judge reward: a run, a model, or the base URL of an OpenAI-style endpoint, which is then sent the prompts and completions."}
  judge_rubric: {label: "What the judge looks for", help: "In your own words. If blank: a correct, complete and clear answer."}
  reward_timeout: {label: "Reward time limit", help: "The seconds that one call of your own reward function may take, for all of a step's completions."}
  teacher_model: {label: "Teacher", help: "A run, a model, or the base URL of an OpenAI-style endpoint. One with another vocabulary, or an endpoint, teaches by its written answers."}
  lmbda: {label: "Share of own samples", help: "The share of steps on the student's own samples. The others use the rows' answers, where they have any."}
  num_generations: {label: "Completions per prompt", help: "They are compared with each other, so more give a better signal and take longer."}
  temperature: {label: "Temperature", help: "For the completions that are trained on. If blank 1, or 0.95 for ppo."}
  top_p: {label: "Sampling top-p", help: "Below 1, unlikely tokens are never tried, which biases the update. If blank 1, or 0.7 for ppo."}
  beta: {label: "Beta", help: "In grpo and ppo, the weight of the KL divergence from the reference: 0 and 0.2 if blank. In distill, from 0 (forward KL) to 1 (reverse KL): 0.5 if blank."}
  loss_type: {label: "GRPO loss", help: "dapo averages over a step's tokens, grpo over each completion first, and dr_grpo divides by the longest length allowed."}
  scale_rewards: {label: "Reward scaling", help: "Advantages are divided by the standard deviation of the prompt's rewards (group), of the step's (batch), or by nothing."}
  importance_sampling_level: {label: "Importance sampling", help: "Whether each token has a probability ratio of its own, or a completion's tokens share one (GSPO)."}
  num_iterations: {label: "Steps per batch", help: "How many steps in a row train on the same completions."}
  epsilon: {label: "Clip range", help: "How far repeated updates on one batch may move a token's probability ratio from 1."}
  epsilon_high: {label: "Upper clip range", help: "The same, upwards. The clip range if blank."}
  mask_truncated_completions: {label: "Skip cut-off completions", help: "A completion that reaches the longest length is not trained. Its reward still counts in its prompt's mean."}
  ppo_epochs: {label: "PPO epochs", help: "How many times a step goes over its completions."}
  ppo_buffer_size: {label: "PPO buffer", help: "How many batches of prompts a step samples at once."}
  ppo_target: {label: "Target KL", help: "Beta adapts so that a completion's KL divergence approaches this. 0 keeps beta fixed."}
  ppo_score_norm: {label: "Normalize rewards", help: "Measures each reward in standard deviations from the mean of all rewards so far."}
  ppo_whiten_rewards: {label: "Whiten token rewards", help: "Scales a step's per-token rewards to unit variance before advantages are estimated."}
  ref_model: {label: "Reference model", help: "A folder or hub name with the same tokenizer. If blank, the model before training, with the trained adapter off."}
  ref_model_adapters: {label: "Reference adapters", help: "Adapters to put on the reference model, comma-separated."}
  freeze_vision_tower: {label: "Freeze the vision or audio tower", help: "The image or audio encoder keeps its weights and gets no adapter."}
  freeze_multi_modal_projector: {label: "Freeze the projector", help: "The layers between the encoder and the language model keep their weights and get no adapter."}
  freeze_language_model: {label: "Freeze the language model", help: "Train only the vision tower, the projector or both."}
  media_dir: {label: "Folder of images, videos and audio", help: "Where the paths in a dataset start. Empty means the dataset folder, then the data file's own folder."}
  image_max_pixels: {label: "Most pixels in an image", help: "Larger images are scaled down. Write a number, or width and height as in 768*768."}
  image_min_pixels: {label: "Fewest pixels in an image", help: "Smaller images are scaled up."}
  do_image_splitting: {label: "Cut images into tiles", help: "SmolVLM reads an image as up to 17 tiles. Off, it reads one, no larger than the pixel limit, which is far cheaper and loses fine detail."}
  video_max_pixels: {label: "Most pixels in a video frame", help: "Larger frames are scaled down. Write a number, or width and height as in 256*256."}
  video_min_pixels: {label: "Fewest pixels in a video frame", help: "Smaller frames are scaled up."}
  video_fps: {label: "Frames a second", help: "How many frames are taken from each second of a video."}
  video_maxlen: {label: "Most frames in a video", help: "A longer video is sampled more thinly, from start to end."}
  audio_sampling_rate: {label: "Audio sampling rate", help: "Every audio file is resampled to this many samples a second. Empty means the model's own rate, and any other is refused."}
  data_version: {label: "Data rules", help: "The version of the rules that choose rows and make tokens. A run keeps the one that it began with, so that it can resume."}
  num_cycles: {label: "Cosine cycles", help: "How many times the rate falls from full to zero. At least 2."}
  save_only_model: {label: "Keep only the model", help: "Removes the optimizer's state from all checkpoints but the newest, and from that one at the end. The finished run cannot be extended."}
  encoding: {label: "Encoding", help: "Of text files, such as utf-8, cp1252 or gbk. Blank detects it."}
  sheet: {label: "Sheet", help: "Of workbooks. Blank takes the sheet that holds the data."}
  dataset_options: {label: "Options by dataset", help: "Replace those stored with a dataset, such as {{a.xlsx: {{sheet: May}}}}. A run records them here."}

section:
  data: "Data"
  large_data: "Large datasets"
  chat: "Chat format"
  method: "Method details"
  training: "Training"
  output: "Scores and checkpoints"
  execution: "Speed and memory"
  stage: "Stage"
  model: "Model details"
  vision: "Images, video and audio"
  optimizer: "Optimizer"
  services: "Hub and trackers"
  scaling: "Several devices and offload"
  megatron: "Megatron"
  basic: "Model, data and method"
  lean_optimizers: "Optimizers that save memory"
  ray: "Ray"

choice:
  lora: "LoRA"
  full: "Full"
  oft: "OFT"
  freeze: "Freeze"
  nf4: "NF4"
  fp4: "FP4"
  dynamic: "Dynamic NTK"
  yarn: "YaRN"
  llama3: "Llama 3"
  huggingface: "Hugging Face"
  modelscope: "ModelScope"
  openmind: "OpenMind"
  single: "One device"
  ddp: "DDP"
  fsdp2: "FSDP2"
  deepspeed: "DeepSpeed"
  megatron: "Megatron"
  sft: "Supervised"
  pt: "Pre-training"
  dpo: "Preference pairs"
  kto: "Good or bad (KTO)"
  rm: "Reward model"
  grpo: "GRPO"
  ppo: "PPO"
  distill: "Distillation"
  dapo: "DAPO"
  dr_grpo: "Dr. GRPO"
  sigmoid: "DPO"
  hinge: "Hinge"
  ipo: "IPO"
  orpo: "ORPO"
  simpo: "SimPO"
  bits_none: "None"
  bits_8: "8-bit"
  bits_4: "4-bit (QLoRA)"

expected:
  either: "{first} or {second}"
  greater_than: "more than {limit}"
  greater_than_equal: "{limit} or more"
  less_than: "less than {limit}"
  less_than_equal: "{limit} or less"
  whole_number: "a whole number"
  number: "a number"
  boolean: "true or false"
  text: "text"
  names: "one or more values separated by commas"

setting:
  invalid: "{key} cannot be {value}. It takes: {expected}."
  unknown: "There is no setting called {key}.{hint}"
  no_value: "--{key} needs a value after it."
  stray_argument: "{word} is not a setting. Write --key value or key=value, after the config file if there is one."
  either: "{first} and {second} cannot both be set. Clear one of them."
  needs: "{key} works only with {other}. Change one of them."
  needs_held_out: "{key} needs held-out rows. Set val_size or eval_dataset."
  without_effect: "{key} has no effect while {other} is {value}."
  bad_columns: "columns cannot be {value}. Write it like {{prompt: col_a, response: col_b}}, with these keys: {roles}. Put a template in single quotes."
  bad_dataset_options: "dataset_options is {value}. Give each dataset's name with its options, such as {{a.xlsx: {{sheet: May}}}}. The options are: {keys}."
  bad_val_size: "val_size cannot be {value}. Give a share below 1, or a whole number of rows."
  val_size_takes_all: "val_size {value} would hold out all {rows} rows. Lower it, or add rows."
  one_weight_each: "interleave_probs has {weights} weights for {datasets} datasets. Give one for each."
  schedule_refused: "lr_scheduler_type does not work with this learning_rate and warm-up: {reason}."
  no_such_module: "{key} names {name}, which this model does not have. It has: {known}."
  no_such_device: "devices names {name}, which is not available. Choose from: {available}."
  torch_sees_no_gpu: "devices names a GPU, but torch {version} cannot use it. Choose cpu, or install the build that suits the driver: {command}"
  no_bf16: "{device} has no bf16. Set compute_type to auto or fp16."
  no_checkpointing: "This model has no gradient checkpointing. Set gradient_checkpointing to auto or false."
  never_restarts: "lr_scheduler_type: cosine_with_restarts never restarts while num_cycles is 1. Set num_cycles to 2 or more, or choose cosine, which is the same as one cycle."
  unknown_encoding: "encoding is {value}, which is not a text encoding that Python knows. Give a name such as utf-8, cp1252 or gbk, or leave it blank."

file:
  missing: "{path} does not exist. Check the path."
  unreadable: "{path} cannot be read: {reason}. Correct the file and try again."
  bad_yaml: "{path} is not valid YAML at line {line}: {reason}. Correct it and try again."
  not_utf8: "{path} is not UTF-8 text. Save it again as UTF-8."
  not_settings: "{path} holds no settings. It needs a line such as learning_rate: 1e-4 for each."
  repeated_key: "{path} sets {key} twice. Remove one of the two lines."
  newer_format: "{path} has format version {version}, which this Tuneboard does not know. Upgrade Tuneboard."
  set_aside: "{path} was empty or broken. It is kept as {kept}, and the defaults are in use."

dataset:
  none_chosen: "No dataset is chosen. Set dataset to a name or a path."
  missing: "There is no dataset called {name}. Give the path of a file or folder, or a name from {info}.{hint}"
  entry_without_file: "The entry {name} in {info} has no file_name or hf_hub_url. Add one."
  entry_file_missing: "The entry {name} in {info} points to {path}, which does not exist. Correct its file_name."
  empty_folder: "The folder {path} holds no data file. These endings are read: {suffixes}."
  bad_info: "{info} must be a JSON object that maps each dataset's name to its entry."
  bad_entry: "The entry {name} in {info} must be an object, with text for file_name and objects for columns and tags."
  other_hub: "The dataset {name} in {info} has only {key}, which Tuneboard cannot read. Download it and give its file_name, or add hf_hub_url."
  only_held_out: "The folder {name} has only validation and test files ({files}), which are never trained. Add a training file, or name the file to train on by its own path."
  no_such_split: "The dataset {name} asks for the split {split}, but no file or subfolder of {path} is named so. Correct split in dataset_info.json."
  choose_subset: "{name} has several subsets: {subsets}. Choose one as subset in its entry of dataset_info.json, or set dataset_options: {{{name}: {{subset: {first}}}}}."
  no_such_subset: "{name} has no subset called {subset}. Set subset to one of these: {subsets}."
  no_place_for_options: "The choice for {name} cannot be stored, because dataset_dir is {dataset_dir} and not a folder. Give it in dataset_options."
  setting_unused: "The setting {key} has no effect: each dataset has its own, or has no use for it. Change a dataset's own on the Datasets tab, in dataset_info.json or in dataset_options."
  options_unused: "dataset_options names {name}, which is neither in dataset nor in eval_dataset, so those options have no effect."
  split_slice: "The dataset {name} has the split {split}, but a local dataset's split must be a name, or for a folder names joined by +. Use num_samples or val_size to take a part."

model:
  none_chosen: "No model is chosen. Set model_name_or_path to a Hugging Face name or a folder."
  no_such_folder: "The model {name} is neither a folder that exists nor a Hugging Face name. Check model_name_or_path."
  not_a_model_folder: "The folder {path} has no {marker}. Choose the folder that holds that file."
  not_found: "The model {name} is not a folder here, and could not be fetched from {hub}. Check its spelling, hub_name and model_revision; a private model needs a token in {token}."
  gated: "The model {name} is gated. Accept its licence on its page at {hub}, then put your access token in {token}."
  needs_remote_code: "The model {name} comes with code of its own. If you trust it, give trust_remote_code=true. In the page, tick that setting, or for an existing run allow it in the Runs tab."
  unloadable: "{name} cannot be loaded as a causal language model: {reason}"
  unsafe_pickle: "The weights of {name} hold more than tensors, and loading them could run code. Use a copy in safetensors format."
  missing_weights: "{name} lacks {count} of the tensors that a causal language model needs, such as {first}. Choose a complete model."
  adapter_mismatch: "The adapter {adapter} does not fit the model {name}. Choose the model that it was trained on."
  no_tokenizer: "{name} has no tokenizer files. Copy them into the model's folder."
  no_eos: "The tokenizer of {name} has no end-of-text token, so answers could never end. Set eos_token in its tokenizer_config.json."
  tokenizer_mismatch: "The tokenizer of {name} gives token {id}, but the model has only {rows}. Use the tokenizer that belongs to the model."
  unreachable: "The model {name} is not a folder here, and could not be fetched because {hub} does not answer. Check the connection, set {mirror} to a mirror, or choose another hub_name."
  offline: "The model {name} is not a folder here, and could not be fetched because HF_HUB_OFFLINE is set. Unset that for one run, or set cache_dir to a cache that holds the whole model."
  no_revision: "The model {name} has no such version on {hub}. Check model_revision."
  cache_unwritable: "The model {name} cannot be downloaded to {path}: {reason}. Set cache_dir to a folder that you may write to."
  no_room: "The model {name} needs {needed} MB in {path}, where {free} MB are free. Make room, or set cache_dir to a folder on another disk."
  adapter_beside: "The folder of {name} also holds an adapter, which is not part of the model and is not applied. To use it, name it in adapter_name_or_path."
  needs_hub_kernel: "This model needs the compiled kernel {kernel}, which would be downloaded from Hugging Face and run. To allow that, set USE_HUB_KERNELS=1 in the environment. Or choose an unquantized copy of the model."

template:
  unknown: "template cannot be {name}. Leave it blank for the model's own, write plain or one of LLaMA-Factory's names, or give the path of a Jinja file."
  broken: "The chat template fails on a simple chat: {reason}. Correct it, or set template to plain."
  leaves_out_answers: "The chat template leaves out the assistant's answers. Correct it, or set template to plain."
  loses_most_rows: "The chat template cannot express {count} of the {rows} rows of {name}. Row {row} of {file}: {reason} Choose another model or template, or change those rows."
  served_otherwise: "With this chat template and tokenizer, an answer would be trained after other tokens than serving sends, or would not end. Correct the template, or set template to plain."

data:
  no_rows: "{name} has no rows. Choose another dataset."
  cutoff_is_context: "This model reads at most {cutoff} tokens, so that is used as cutoff_len."
  plain_template: "This model has no chat template, so it gets a plain one whose answers end in {eos}."
  model_written: "{name} is model-written, by {teacher}. Its scores measure agreement with that model, so read some of its rows."

data_warning:
  one_example_a_turn: "{name}: the template rewrites earlier turns, so in {count} rows each answer is an example of its own."
  raw_text: "{name}: {count} rows are raw text and not chats, so all of their tokens are trained."
  rejected_unused: "{name}: {count} rows are preference pairs. Only their chosen answers are trained; stage: dpo would use both."
  thinking_off: "{name}: enable_thinking is off, so the reasoning in {count} rows is not trained."
  split: "{name}: {count} documents are longer than cutoff_len, and are split into pieces so that all of their text is trained."
  loose_marks: "{name}: {count} rows have an <image>, <video> or <audio> mark but no file, so the mark is trained on as text. If a column holds the files, give it the role images, videos or audios in columns."
  one_example_an_answer: "{name}: this model ends an answer with its own EOS, which the template does not repeat in later prompts, so in {count} rows each answer is an example of its own."
  lost_part: "{name}: in the stored tokens, {count} rows lack a part that the chat template left out. A new run trains such rows whole, or drops them."
  control_text: "{name}: {count} rows have one of the model's control tokens typed in their text. It is trained as ordinary characters."
  rendered_chat: "{name}: {count} rows are whole chats in the model's own format. They get its control tokens, and all of their tokens are trained."

comparison:
  differs: "its log-probabilities differ from the model's own by {difference}"
  gradients_differ: "its gradients differ from the model's own by {difference}"
  no_boundaries: "its layers do not pass on where each example ends"
  leaks: "packed examples would see each other"
  uses: "it uses {feature} in a way that the fast path cannot follow"
  own_layers: "The fast layers do not suit this model ({reason}), so its own are used. That takes more memory and changes no result."
  own_head: "The chunked head does not suit this model ({reason}), so its full logits are used. That takes more memory and changes no result."
  padded: "This model cannot be packed ({reason}), so padded batches are used. That is slower and changes no result."
  alone: "This model's examples affect each other in a batch ({reason}), so each runs alone. That is slower and changes no result."
  packed_refused: "layout packed would give wrong results with this model: {reason}. Set layout to auto."
  padded_refused: "layout padded would give wrong results with this model: {reason}. Set layout to auto."
  overflows: "This model overflows in {compute_type}, so a wider precision is used."
  not_finite: "This model's outputs are not finite in {compute_type}. Choose a wider compute_type; in fp32 it means that the weights are damaged."

training:
  adapter_continued: "Training goes on from {name}, with its own layers, dropout, rank ({rank}) and alpha ({alpha}) in place of the LoRA settings."
  step_skipped: "Step {step} had a loss or gradient that was not finite, and was skipped."
  not_finite: "The loss or gradient is not finite at step {step}, so no model was saved. Lower learning_rate, or set compute_type to bf16 or fp32."
  diverged: "The held-out loss is {loss}: the model has diverged. Lower learning_rate and train again."
  smaller_passes: "Memory ran out at step {step}, so micro-batches now use less of it. That changes no result."
  out_of_memory: "The device ran out of memory. Resume with offload set to activations and gradient_checkpointing to auto, or on a larger device. Or start a new run with a lower cutoff_len, LoRA or a smaller model."
  resume_with_less: "The device ran out of memory at step {step}. Resume the run, and it repeats that step with less."
  loading_out_of_memory: "The device ran out of memory while the model was loaded and checked. Free the device and resume, or resume with offload set to weights. Or start a new run with quantization_bit 4 or a smaller model."
  optimizer_out_of_memory: "The device ran out of memory for the optimizer, which smaller micro-batches would not cure. Resume with offload set to optimizer, or with backend fsdp2 on more devices."
  answers_out_of_memory: "The device ran out of memory while writing answers for validation. Resume with a lower per_device_eval_batch_size or max_new_tokens, or with predict_with_generate off."
  scoring_out_of_memory: "The device ran out of memory after the last step, whose checkpoint is kept. Resume on a free or larger device, or with devices set to cpu, to publish and score the model."
  stopped_early: "Training ended early at step {step}: the validation loss has not fallen since step {best}."
  out_of_patience: "{name} stopped early at step {step}, after {count} validations without a lower loss, so more steps would train nothing. To go on, raise early_stopping_steps above {count} or clear it."
  step_repeated: "Memory ran out at step {step}, so that step is repeated with less of it, as any later one will be. That changes no result."

checkpoint:
  resumed: "Resumed from {name}."
  spaced_out: "A checkpoint takes {seconds} seconds to save, so automatic ones will be about {minutes} minutes apart. To save more often, set save_minutes."
  changed: "From step {step} on, {key} is {new} (it was {old})."
  damaged: "{name} is damaged, and is set aside as {aside}. The run goes on from the checkpoint before it, or from the start."
  result_damaged: "{name}, which holds the result, is missing or damaged. Resume with load_best_model_at_end off, or train again."
  data_changed: "The tokens of dataset {names} are not those that this run was trained on: the data, tokenizer or template changed. Put them back, or start a new run from these weights."
  past_the_end: "The run is at step {step}, past the {total} steps that max_steps or num_train_epochs now gives. Raise it."
  best_kept: "The result is the model from step {step}, which had the lowest validation loss."
  reloads_otherwise: "The model in {name} answers otherwise than the one that was trained (mean difference {difference}), so it was not published. The checkpoint is kept. Check that the base model has not changed."
  only_model: "{name} holds only the model, because save_only_model was on, so training cannot go on from it. Start a new run from its weights."
  tokens_corrected: "The tokens that this run began with are no longer stored, and its files now give others: this release reads and renders some rows differently. From step {step} on, it trains on the corrected tokens."


run:
  unknown: "There is no run called {name}. tuneboard runs lists them."
  ambiguous: "Several runs are called {name}. Give one of these folders: {paths}."
  bad_name: "{name} cannot be a name. Leave out slashes and < > : \" | ? *, and do not start or end with a dot."
  name_taken: "The name {name} is taken. Choose another."
  is_active: "The run {name} is still queued or running. Stop or abort it first."
  already_finished: "The run {name} has finished. To train it further, resume it with a higher max_steps or num_train_epochs."
  cannot_change: "{keys} cannot change when a run resumes. Keep the recorded value, or start a new run from these weights."
  cannot_create: "The output_dir {path} cannot be made: {reason}. Choose another."
  folder_in_use: "{path} is not empty. Choose another output_dir, resume the run in it, or turn on overwrite_output_dir."
  would_overwrite_input: "output_dir holds what {key} points to, which the run would destroy. Choose another output_dir."
  outside_saves: "{path} is outside saves/, where the page does not write or delete. Use a plain name, or the command line."
  disk_full: "The disk is full at {path}. The last checkpoint is whole: free some space, then resume."
  killed: "The training process was ended by {signal}. If nobody sent that, the system probably ran out of memory. You can resume."
  crashed: "The run failed: {reason}. The details are in running_log.txt."
  unknown_kind: "The run {name} is a job of the kind {kind}, which this Tuneboard does not know and will not start."
  in_use: "The weights of {name} are in use by {others}. Wait for that to end, or stop it."
  has_dependents: "{name} was not deleted, because these runs lie inside it or load its weights: {others}. Ask to delete it again, and confirm that."
  resume_refused: "The run was not resumed, and is as it was. {reason}"
  old_data_version: "data_version {version} is only for runs that began with it, because it may train on rows that should be held out. Remove that setting."

sweep:
  malformed: "A sweep gives a list of values for each setting, such as {{learning_rate: [1e-4, 3e-4], lora_rank: [8, 16]}}."
  output_dir: "output_dir cannot be swept. Its runs are numbered after the one name."
  too_large: "This sweep has {size} runs, and the limit is {limit}. Shorten the lists."

status:
  queued: "Queued"
  running: "Running"
  finished: "Finished"
  stopped: "Stopped"
  aborted: "Aborted"
  failed: "Failed"
  interrupted: "Interrupted"

phase:
  starting: "Starting"
  reading: "Reading the data"
  loading: "Loading and checking the model"
  sampling: "Sampling completions"
  training: "Training"
  validating: "Validating"
  predicting: "Answering the rows"
  serving: "Serving"
  saving: "Saving"
  scoring: "Scoring base and tuned"
  downloading: "Downloading the model (MB)"
  reference: "Reading the reference model"
  asking: "Asking the deployed model"
  judging: "Asking the judge"
  benchmarks: "Running the benchmarks"
  trials: "Trying learning rates"
  synthesizing: "The teacher is writing"
  comparing: "Comparing the rows"
  suggesting: "Suggesting answers"

metric:
  exact_match: "Exact match"
  bleu: "BLEU"
  rouge_l: "ROUGE-L"
  loss: "Loss"
  perplexity: "Perplexity"
  accuracy: "Accuracy"
  macro_f1: "Macro-F1"
  choice_accuracy: "Multiple choice"
  json_valid: "Valid JSON"
  field_accuracy: "JSON fields"
  token_f1: "Token F1"
  chrf: "chrF"
  rouge_1: "ROUGE-1"
  rouge_2: "ROUGE-2"
  token_accuracy: "Token accuracy"
  pair_accuracy: "Pair accuracy"
  reward: "Reward"
  likelihood_accuracy: "Chosen is likelier"
  feedback_accuracy: "Feedback accuracy"
  reward_margin: "Reward margin"
  reward_chosen: "Reward of good answers"
  reward_rejected: "Reward of bad answers"
  tool_call_accuracy: "Right tool calls"
  tool_name_accuracy: "Right tool names"
  false_call_rate: "False calls"
  judge_win_rate: "Judge's win rate"
  same_answers: "Same answers as the run"

scores:
  title: "Scores on {rows} held-out rows"
  metric: "Score"
  base: "Base"
  tuned: "Tuned"
  prompt: "Prompt"
  label: "Expected"
  none: "There are no scores, because no rows were held out. Click Evaluate to score other rows, or set val_size next time."
  cut_off: "cut off, not scored"

command:
  webui: "Serve the dashboard."
  demo: "Train and score the built-in example."
  train: "Train a model."
  check: "Report what would be trained, without training."
  reward: "Try the rewards of a grpo or ppo run on a few prompts, without training"
  eval: "Score a run against its base, or any model."
  predict: "Answer the rows of a file with a run."
  chat: "Chat with a run in the terminal."
  serve: "Serve a run over an OpenAI-style API."
  export: "Write and verify a deployable model."
  config: "Print the resolved settings."
  runs: "List the runs."
  stop: "Save a checkpoint at the next step, then end the run."
  abort: "End every process of a run now."
  resume: "Go on from the newest whole checkpoint."
  doctor: "Report what this machine can run"
  reshard: "Change a checkpoint's format or model-parallel size."
  synthesize: "Have a teacher write a dataset from documents or prompts."
  review: "Rank a run's rows by how likely their answer is to be wrong."
  expand: "Add LLaMA Pro's new blocks to a model."

option:
  run: "A run's name or its folder."
  json: "Print JSON and nothing else."
  detach: "Queue the run, print its folder and return."
  sweep: "Queue a run for each combination, such as '{{learning_rate: [1e-4, 3e-4]}}'."
  host: "The address to listen on. Beyond loopback, TUNEBOARD_AUTH must hold a login."
  port: "The port. The first free one from 7860 if not given."
  no-browser: "Do not open a browser."
  dump: "Write each kept example, with its token ids and labels, to this JSONL file."
  example: "The number of the example to show. The first if not given."
  prompts: "How many prompts to sample completions for"
  eval_run: "A run's name or folder, a checkpoint, or a model."
  against: "What to compare with: another run, checkpoint or model, or none. The run's base if not given."
  forgetting_dataset: "A second dataset, unlike the training data, that shows what was forgotten."
  eval_temperature: "Above 0, answers are sampled at this temperature. Greedy if not given."
  verify: "also train a tiny model on each back end, and compare it with a plain loop"
  trained: "A run's name or folder. In its place, a config file or model_name_or_path=... names any model."
  eval_top_p: "With --temperature, draw only from the likeliest tokens that make up this share."
  training_rows: "Score the rows that the model was trained on, in place of unseen ones."
  report: "also write the output to this file, without secrets, folders or names, for a bug report"
  task: "labels, tools, json, math, choice, short or open. Recognised from the rows if not given."
  require: "Exit with status 3 unless a score meets this, such as 'accuracy>=0.9'. It can be repeated."
  judge_model: "A run, a model or an endpoint's URL that compares the base's answers with the tuned model's. Its key is in OPENAI_API_KEY."
  judge_rubric: "What makes an answer good, as text or in a file."
  endpoint: "Score the deployed model at this base URL, and say whether it answers as the run does. Its key is in TUNEBOARD_API_KEY."
  benchmarks: "Run these tasks of lm-evaluation-harness in place of any rows: names or task files, with commas between."
  benchmark_limit: "Use only the first N examples of each task."

cli:
  help: "usage: tuneboard [COMMAND] ...\n\n{commands}\n\nWith no command, the dashboard is served. Add --help to a command for its options."
  settings_help: "settings, as [CONFIG.yaml] [--key value | key=value]...:\n{settings}"
  unknown_command: "There is no command called {name}. The commands are: {commands}."
  usage: "{reason}. See {command} --help."
  figures: "loss {loss:.4f}, {speed:,.0f} tokens/s, {left} left"
  stopping: "Stopping at the next step, with a checkpoint. Press Ctrl-C again to abort."
  ended:
    finished: "Finished: {path}"
    stopped: "Stopped: {path}. Go on with tuneboard resume."
    aborted: "Aborted: {path}"
    failed: "Failed: {path}"
    interrupted: "Interrupted: {path}. Go on with tuneboard resume."

server:
  needs_login: "Serving on {host} would let others run code on this machine. Set TUNEBOARD_AUTH to user:password first, or leave out --host."
  bad_login: "TUNEBOARD_AUTH must have the form user:password."
  cannot_listen: "The dashboard cannot listen on {host}, port {port}. Choose another --port or --host."
  ready: "Tuneboard is at {url} (Ctrl-C ends the dashboard; runs go on)"

page:
  language: "Language"
  train_tab: "Train"
  runs_tab: "Runs"
  start: "Start"
  file_error: "A file could not be read or written: {reason}"
  previous: "Previous"
  next: "Next"
  cancel: "Cancel"
  rename: "Rename"
  delete: "Delete"
  confirm_delete: "Delete for good"
  new_name: "New name"
  datasets_tab: "Datasets"
  models_tab: "Models"
  back: "Back"
  close: "Close"
  copy: "Copy"
  range: "{first} to {last} of {total}"
  checkpoint: "Checkpoint"
  sees_images: "sees images"
  offline: "The dashboard does not answer. Runs go on, and this page continues once it is back."
  upload_failed: "{name} was not uploaded. Uploads are limited to {limit} MB; for a larger file, type its path."
  upload_gone: "The uploaded file is no longer there. Upload it again."
  crashed: "The page met an error of its own: {reason}. The details are in the terminal that runs the dashboard."

form:
  model_folder: "Local folder for this model"
  model_folder_help: "Used in place of the hub, and remembered for this model."
  config_name: "Save the form as"
  save: "Save"
  load: "Load"
  no_config_name: "Type a name for the config first."
  saved: "Saved {path}."
  loaded: "Loaded {path}."
  bad_config: "{path} was not loaded. {reason}"
  command: "Command"
  bash: "bash"
  powershell: "PowerShell"
  deepspeed_config: "DeepSpeed configuration"
  node_commands: "On each machine"
  sbatch: "Slurm script"
  configs: "Saved configs"
  goal: "Goal"
  quoted: "“{label}”"
  add_dataset: "Add another"
  continues: "Training goes on with this adapter, on top of {base}."
  sweep_hint: "To try several values, separate them with a bar, such as 1e-4 | 3e-4. Each combination becomes a run."
  several: "Several values…"
  try_both: "Try both"
  start_sweep: "Start {count} runs"
  unclear_comma: "{key} cannot be {value}. Write one number with a decimal point and no separators, or put a bar between several."
  only_with: "It has no effect with the current “{label}”."
  reset_to: "Reset to {value}"
  reset_field: "Reset {label}"
  find: "Find a setting"
  none_found: "No setting has such a name. Try its key, or one word of its label."
  more: "More"
  all_settings: "More settings"
  changed: "Changed ({count})"
  changed_help: "These differ from the preset for your goal, data and method."
  none_changed: "Every setting is as in the preset."
  reset_all: "Reset these"
  start_over: "Clear the form"
  no_command: "The command appears once the form has no mistakes."
  no_configs: "No config is saved yet. Configs are files in llamaboard_config/, and LlamaBoard's load too."
  config_exists: "{path} exists. Choose another name, or replace it."
  sweep_not_saved: "A config holds one run, and {key} has several values. Leave one, or copy the command."
  details: "{count} keys were translated or ignored"
  remote_code_off: "These settings ask to run the model's own code. That stays off until you tick trust_remote_code, under Model details."
  free_memory: "{name}, {free} free"
  is_needed: "{key} needs a value."

library:
  not_data: "{name} is not a data file. These endings are read, also with .gz after them: {suffixes}."
  is_info: "{name} lists datasets and is not one. Copy it into the data folder by hand."
  sheet: "Sheet"
  subset: "Subset"
  split: "Split"
  more_columns: "More columns"
  role:
    prompt: "Prompt"
    response: "Answer"
    query: "Added to the prompt"
    system: "System prompt"
    messages: "Whole conversation"
    history: "Earlier turns"
    tools: "Tools"
    chosen: "Chosen answer"
    rejected: "Rejected answer"
    kto_tag: "Thumbs up or down"
    images: "Images"
    videos: "Videos"
    audios: "Audio"
    choices: "Choices"
    reasoning: "Reasoning"
    tool_calls: "Tool calls"
  upload: "Upload"
  choose_columns: "It is not clear which column of {file} is which. {cause} Choose the prompt and the answer under Columns."
  upload_file: "Upload a file"
  named: "Hub dataset or path"
  add: "Add"
  not_a_name: "“{name}” is neither a dataset on the hub, written as owner/name, nor a file or folder that exists."
  built_in: "Built in"
  on_hub: "Hub"
  empty_title: "Bring your data"
  empty: "Upload JSON, JSONL, CSV, TSV, xlsx, Parquet, Arrow or text, gzipped too, up to {limit} MB. Or add a larger file by its path, add a hub dataset by its name, or open one from the list."
  saved: "Saved as {path}."
  name_clash: "Another file called {name} is in the library. If you replace it, its name and columns stay."
  replace_it: "Replace it"
  keep_both: "Keep both"
  replace: "Replace file"
  replaced: "{name} now has the new file. The old one is kept as {path}, which a stopped run needs to resume."
  other_format: "{name} is not a {suffix} file, so it cannot take this one's place. Upload it as a new dataset."
  not_own_file: "{name} is not a file of its own in the workspace's data folder, so the page does not change it."
  in_use: "{name} is read by {runs}. Wait for that to end, or stop it."
  bad_name: "“{name}” cannot be a dataset's name. Use up to 100 letters, digits, spaces, dots, dashes and round brackets."
  name_taken: "The name {name} is taken. Choose another."
  delete_file: "Delete {path}? This cannot be undone."
  delete_entry: "Remove {name} and its mapping from the library? No file is deleted."
  delete_users: "These runs read it, and may not resume or be scored without it: {runs}."
  deleted: "Deleted {name}."
  train_on: "Train on this"
  train_also: "Add to the form's data"
  columns: "Columns"
  rows: "Rows, as in the file"
  automatic: "Automatic"

check:
  again: "Check again"
  starting: "Loading the tokenizer…"
  reading: "Reading and tokenizing: {rows} rows…"
  number: "Example number"
  title: "Pre-flight"
  ready_title: "Ready to train"
  warned_title: "Ready, with warnings ({count})"
  blocked_title: "Not ready yet"
  checking_title: "Checking…"
  sample_title: "The first rows can be trained"
  summary: "{steps} steps on {device}, using {memory}."
  naming: "Press Enter to check this name."
  sample: "This is a sample of the first {count} rows. The whole dataset is being read: {rows} rows so far."
  first_of_sweep: "This is the first run of the sweep."
  example: "As the model sees it"
  row: "Row {row} of {file}"
  line: "line {line}"
  see_field: "See the message at “{label}”."
  show_field: "Show the field"
  open_dataset: "Open {name}"
  unmapped: "It is not clear which column of {file} is the prompt and which is the answer."
  map_dataset: "Choose the columns of {name}"
  unchecked_title: "Not checked"
  only_sample: "This is a sample of the first {count} rows. A run reads them all."
  whole: "Check all rows"

models:
  chat: "Chat"
  evaluate: "Evaluate"
  export: "Export"
  model: "Run, checkpoint or model"
  placeholder: "Pick one, or type a name"
  use: "What to do with it"
  reshard: "Reshard"
  empty: "Train a model first, or pick any model on the left."
  predict: "Predict"
  serve: "Serve"
  predict_title: "Answer every row of a file"
  predict_rows: "Rows to answer"
  predict_format: "Format of the result"
  same_format: "As the input"
  labels: "Labels"
  json_schema: "JSON schema"
  predictions: "Its predictions so far"
  predict_empty: "Upload a file and click Predict. You get it back with every column as it was, and with each row's prediction and confidence."
  predict_empty_title: "Nothing is predicted yet"
  first_rows: "The first rows"
  download_prediction: "Download {name}"
  serve_title: "Serve the model with OpenAI's API"
  serve_help: "The server keeps going when the dashboard ends. It holds its device, so runs on that device wait until you stop it."
  port: "Port"
  start_server: "Start the server"
  stop_server: "Stop the server"
  serving: "Serving"
  serve_empty_title: "No server is running"
  serve_empty: "Start one, and its address and code that calls it appear here."
  expand: "Expand"

goal:
  sft: "Answer like my examples"
  pt: "Learn from raw text"
  dpo: "Prefer good answers"
  kto: "Learn from thumbs up"
  rm: "Rate answers"
  grpo: "Improve by a reward"
  ppo: "Please a reward model"
  distill: "Learn from a teacher"

answers:
  show: "Show"
  improved: "Improved"
  regressed: "Regressed"
  forgetting: "Forgetting dataset"
  download: "Download as CSV"
  none: "No answers of this kind."
  title: "Answers"
  all: "All"
  right: "Right"
  wrong: "Wrong"
  find: "Search the answers"
  reasons: "The judge's reasons"
  wrote: "Writing freely, it said: {text}"
  classes: "By class"
  all_scores: "Show all scores"
  fewer_scores: "Show fewer scores"

compare:
  waiting: "The best run is named once all have ended. Still to end: {count}."
  no_scores: "Fewer than two of these runs have scores, so none can be called the best."
  not_comparable: "These runs were not scored on the same unseen rows by the same measure, so their scores do not say which is best."
  evaluate: "Score two on the same rows"
  best: "{best} is the best: {metric} is {score} on {rows} unseen rows, clearly ahead of {rival} at {rival_score}."
  no_clear_difference: "No clear difference: {metric} is {score} for {best} and {rival_score} for {rival}, which {rows} rows cannot tell apart."

rollouts:
  try: "Try the reward"
  trial: "Reward trial"
  choose: "Choose at least one reward."
  own_reward: "Your own functions are listed here once their Python file is in the workspace's rewards/ folder."
  no_trial: "Try the reward to see a few prompts' completions with each reward, before any training."
  tried_at: "This trial is of the form as it was at {time}."
  title: "Rollouts of step {step}"
  completion: "Completion"
  own_answer: "The row's own answer"
  best: "Best"
  worst: "Worst"
  newest: "Newest"
  no_signal: "no signal"
  all: "All {count}"
  each_reward: "Each reward"
  validation_reward: "Reward on held-out prompts"

documents:
  skipped: "{file} is skipped. {reason}"
  scanned: "It is scanned, and has no text that can be read. Run OCR on it first."
  scanned_pages: "{file}: these pages are pictures with no text that can be read, and are skipped: {pages}. Run OCR on the file to use them."
  encrypted: "It is encrypted. Save a copy without the password."
  locked_word: "It is encrypted, or in Word's old format. Save it as .docx without a password."
  broken: "It is broken ({reason}). Save or export it again."
  empty: "It has no text."
  other_format: "Its format is not read. Save it as PDF or .docx."
  undecodable: "Line {line} is not text in {encoding}. Save the file as UTF-8."
  none: "The folder {path} holds no document. These endings are read: {suffixes}."
  only_text: "{name} holds documents, and this stage needs prompts. Set stage: pt, or make questions and answers from them with tuneboard synthesize."
  others_unread: "{name}: these files are not documents, and are not read: {files}."
  beside_data: "{name}: these documents are not read, because the folder also holds data files: {files}. To train on them, move them to a folder of their own."
  missing: "There is no file, folder or dataset called {name}."
  not_a_document: "{name} is not a document. These endings are read: {suffixes}. Give a file of prompts as dataset."

synthesis:
  no_input: "Name the documents to write questions about, or a dataset of prompts to answer."
  no_teacher: "Set teacher_model to a run, a model, or the base URL of an OpenAI-style endpoint."
  no_tokens: "The reward length counts tokens, which an endpoint does not give. Use max_new_tokens or a function of your own."
  documents_leave: "The text of your documents will leave this machine: it is sent to {host}."
  prompts_leave: "Your prompts will leave this machine: they are sent to {host}."
  go_on: "Go on? [y/N]"
  forecast: "The whole job has {total} passages or prompts, and should give about {rows} rows. The teacher will read about {read} tokens and write about {written}."
  counted: "{reason}: {count}"
  both: "{first}; {second}"
  done: "Wrote {rows} model-written rows to {path}, and {held_out} held-out rows beside it. Set aside: {set_aside}."
  ready: "{path} is ready, with {rows} model-written rows to train on and {held_out} held out."
  previewed: "That was the preview. To write the rest, run: tuneboard resume {name}"
  unfinished: "It ended after {done} of {total} passages or prompts, whose rows are kept. To go on, run: tuneboard resume {name}"
  no_rows: "The teacher wrote no row that can be used ({set_aside}). Its replies are in {path}. Try a stronger teacher."
  nothing_to_ask: "{name} has nothing to ask the teacher about ({set_aside})."
  output_in_use: "The job {name} is writing {path}, with other settings. Wait for it, stop it, or choose another output."
  files_not_asked: "{name}: these validation and test files are not answered: {files}."
  out_of_memory: "The device ran out of memory. Resume on a free or larger device, or choose a smaller teacher. The rows so far are kept."
  start_here: "Make one from documents"
  title: "Have a teacher write a dataset"
  written_by: "Model-written, by {teacher}"
  upload_files: "Upload files"
  upload_folder: "Upload a folder"
  found: "Documents found: {count}"
  show_rows: "Show five rows first"
  write_all: "Write all rows"
  change: "Change the settings"
  earlier: "Earlier jobs"
  asked: "Asked"
  question: "Question"
  answer: "Answer"
  place: "From"
  reason: "Reason"
  set_aside: "Set aside: {set_aside}"
  all_set_aside: "All of them are in set_aside.jsonl, in the job's folder."
  row: "{place}\n  Q: {question}\n  A: {answer}"

synthesis_kind:
  documents: "Write questions and answers"
  prompts: "Answer a file of prompts"

set_aside:
  duplicate: "duplicates"
  unsupported: "not supported by the passage"
  needs_passage: "refers to the passage"
  unreadable: "unreadable replies"
  cut_off: "cut off at max_new_tokens"
  no_answer: "refused or too long for the teacher"
  wrong: "no answer was right"
  low_reward: "below min_reward"
  unscored: "no reward applied"
  skipped_file: "skipped files"
  no_substance: "titles and tables of contents"
  repeated: "repeated passages or prompts"
  bad_row: "bad rows of the input"

synthesis_label:
  documents: "Documents"
  questions_per_passage: "Questions per passage"
  passage_tokens: "Passage length"
  include_passage: "Put the passage in the prompt"
  instructions: "Instructions"
  min_reward: "Lowest reward"

synthesis_option:
  agree: "Ask nothing before the whole job."
  teacher_model: "A run, a model, or the base URL of an OpenAI-style endpoint, with #MODEL after it if it serves several."
  documents: "A folder or a file on this machine: PDF, Word, Markdown, HTML or text."
  dataset: "The prompts to answer, in any format that training reads."
  output: "The .jsonl or .json file to write. By default it is in the data folder."
  overwrite_output: "Replace that file if it exists."
  preview: "Stop after five rows and the expected tokens."
  questions_per_passage: "How many questions to ask for. The default is 3."
  passage_tokens: "About how many tokens a passage has at most. The default is 400."
  include_passage: "Train a model that answers from a passage that it is given, as in retrieval."
  instructions: "What else to tell the teacher, such as who asks and in what tone to answer."
  num_generations: "Keep the best of this many answers. The default is 4 with a reward, and otherwise 1."
  min_reward: "Set a prompt aside if its best answer earns less."
  reward_funcs: "The rewards that choose the best answer: built-in names, or FILE.py:FUNCTION."
  temperature: "The default is 0.3 for documents and 0.7 for prompts."
  top_p: "Sample from the likeliest tokens that add up to this share. The default is 1."
  max_new_tokens: "The longest reply. The default is 1024, or 8192 for a teacher that reasons."
  val_size: "The share or the number of rows to hold out, by whole passages. The default is 0.1."
  max_samples: "Ask about only this many of the first passages or prompts."

rate:
  by_trials: "The learning rate is {rate}. It was chosen by {count} trials of {steps} steps on training rows, starting from the rule's {rule}."
  by_rule: "The learning rate is {rate}, by the rule for this method, model and batch size alone. {reason}"
  kept: "The learning rate stays {rate}, as in the checkpoint, because auto chooses a rate only before a run's first step."
  online: "There are no trials in a stage that samples its own examples."
  short_run: "Trials would add too much time to a run of fewer than 200 steps."
  few_rows: "Trials need enough training rows for 7 steps in an epoch."
  hidden_state: "Trials could not be undone, because FP8, BatchNorm or dynamic RoPE remembers earlier batches."
  no_disk: "Trials need a copy of the trained weights in llamaboard_cache, and it could not be written. Check the free disk space."
  before_trials: "{summary} They follow from {rate}, where auto starts. In a run of 200 steps or more, trials may change it."
  trials: "Trials"
  trial_rate: "Rate tried"
  diverged: "diverged"

speed:
  share: "The steps ran at {share} of this device's rate for matrix products."
  none_missed: "The run took every fast path that this device has."
  missed: "It went without {path}: {reason}."
  setting: "the setting {key} rules it out"
  unsuited: "the model has dropout, or did not pass the parity check with it"
  no_bf16: "this device has no 16-bit arithmetic that the run can use"
  overflows: "the model overflows in 16 bits"
  other_adapter: "some of the adapter's layers are not plain LoRA"
  memory: "there was too little memory"
  one_worker: "they need one process of 2, 4, 6 or 8 threads, an automatic micro-batch size, and plain LoRA without dropout on a text model"
  no_flash: "it needs 16 bits and a card from Ampere on"
  no_fla: "it needs the extra named fla"
  too_short: "the run is too short to repay the time that compiling takes"
  as_before: "the run began without them"
  no_faster: "they were no faster on this device"
  compiler_failed: "compiling failed ({reason})"
  compiled_differs: "the compiled {name} gave other results"
  compile_refused: "compile_kernels is true, but {reason}. Set it to auto."

fast_path:
  half_precision: "16-bit arithmetic"
  packing: "packing"
  shared_prefixes: "shared prefixes"
  chunked_head: "the chunked head"
  fused_layers: "fused layers"
  fused_lora: "fused LoRA"
  saved_activations: "keeping all activations, and computed some twice"
  cpu_workers: "two CPU workers"
  flash_attention: "flash attention"
  delta_rule_kernel: "a kernel for the delta rule"
  compiled_kernels: "compiled kernels"

review:
  near_duplicates: "{count} training rows are nearly the same as others. For example, row {row} of {file} resembles row {first_row} of {first_file}. They count more than once, so remove them unless that is meant."
  conflicts: "{count} rows give conflicting answers to the same prompt. For example, row {row} of {file} and row {first_row} of {first_file} disagree. Correct them, unless several answers are right."
  near_leaks: "{count} held-out rows are nearly the same as a training row, so the scores may be too good. For example, row {row} of {file} resembles row {first_row} of {first_file}. Remove one of each pair."
  found: "{count} of {rows} rows look wrong."
  clean: "None of the {rows} rows looks wrong."
  no_losses: "This run recorded no losses of its rows, so a wrong answer that the model has memorised is harder to find."
  no_model: "The review was made without the trained model. {reason}"
  out_of_memory: "It does not fit in one device's memory."
  other_stage: "A model's losses show wrong answers only in sft. The rows of this {stage} run were only compared with each other."
  data_changed: "{names} no longer gives the rows that this run read. Restore the data, or train on it as it is now and review that run."
  not_a_training_run: "{name} is not a training run of Tuneboard, so it has no rows to review."
  ended: "The review was ended before it was done. Start it again."
  nothing_to_save: "Fix or drop at least one row first."
  all_dropped: "No training row of a dataset would be left. Keep some of them."
  cannot_write_row: "Row {row} of {file} would be read differently from a new file, so nothing was saved. Drop that row, or correct it in your own file."
  saved: "Saved with {fixed} rows fixed and {dropped} dropped: {names}. The original is unchanged."
  unreadable: "{count} rows of the original could not be read, and are not in the new version."
  empty_fix: "Type the right answer, or drop the row."
  place: "Row {row} of {file}"
  prompt: "Prompt"
  answer: "Answer"
  suggestion: "Suggested"
  score: "Score"
  row: "Row"
  decision: "Decision"
  more: "--json lists every row. To fix or drop rows, open the run in the dashboard and click Review rows."
  title: "Review rows"
  about: "A review ranks this run's rows by how likely their answer is to be wrong. It runs the model over them once."
  start: "Start the review"
  all: "All"
  none_here: "No row is of this kind."
  keep: "Keep"
  fix: "Fix"
  drop: "Drop"
  edit: "Use this answer"
  reason_gain: "The model finds this answer about as likely after another row's prompt as after its own."
  undo: "Undo"
  right_answer: "Right answer"
  edit_help: "Enter saves, and Shift+Enter starts a new line."
  tally: "{keep} kept, {fix} fixed, {drop} dropped."
  save: "Save as a new version"
  train_again: "Save and train again"
  held_out_changed: "You changed held-out rows, so the first run's scores are of other answers. When the new run ends, score both on the same rows here."
  tag_suspect: "Suspect"
  tag_conflict: "Conflicts"
  tag_duplicate: "Duplicates"
  tag_leak: "Leaks"
  tag_held_out: "Held out"
  reason_none: "Little or nothing speaks against this answer."
  reason_loss: "The model found this answer hard to accept: its loss was {deviations} standard deviations above other rows'."
  reason_probe: "Judging by the other rows, this answer does not fit its prompt."
  reason_outvoted: "More rows give another answer to the same prompt, such as row {row} of {file}."
  reason_conflict: "Row {row} of {file} gives a conflicting answer to the same prompt."
  reason_duplicate: "It is a duplicate of row {row} of {file}."
  reason_near_duplicate: "It is a near duplicate of row {row} of {file}."
  reason_leak: "It is held out, but its prompt leaked into training, so no score counts it."
  reason_near_leak: "It is held out, but nearly the same as training row {row} of {file}, which is a leak."
  weak: "Neither the model nor the other rows predict these answers well, so a wrong row may get a low score. Read the top of the ranking anyway, or review a run that has learned more."

expand:
  title: "Add blocks for LLaMA Pro"
  start: "Add blocks"
  abort: "Abort"
  empty_title: "Give a model room to learn"
  empty: "The new blocks change nothing until you train them, and the original weights can then stay frozen."
  aborted: "The expansion was aborted, and left nothing behind."
  busy: "Another expansion is running. Wait for it, or abort it."
  exists: "{path} already exists, and an expansion never overwrites. Choose a new folder."
  adapter: "{name} is an adapter. Merge it first, with tuneboard export, and expand the export."
  uneven: "{key} must divide the {layers} layers of {name}. Choose from: {divisors}."
  changes_model: "New blocks would change what {name} computes, so nothing was written: {reason}. Try another num_expand, or train it with LoRA instead."
  not_identity: "block {index} does not pass its input through"
  train_it: "The model has {layers} layers, and gave the original's output. To train its new blocks, set model_name_or_path: {path}, finetuning_type: freeze, use_llama_pro: true and freeze_trainable_layers: {count}."
  normalized_output: "This family normalizes each block's output, which magnifies a new block's first updates. Use a warm-up, and watch the loss of the first steps."
  not_expanded_so: "{key} is {count}, which does not divide the model's {layers} layers. With use_llama_pro, set it to the number of blocks that were added."
  no_gradient: "{key} leaves out the output projections of the new blocks. Those are zeros, so nothing before them could learn. Add one, such as o_proj or down_proj."
  no_blocks: "The weights of {name} do not show one list of decoder blocks, so it cannot be expanded."

ray:
  bad_options: "ray_init_kwargs must be a map of ray.init's keywords, such as {{address: auto}}. Its runtime_env and env_vars are maps too."
  secret_option: "In ray_init_kwargs, {name} holds a password or a key, which would be stored with the run. Remove it, and set it up on the cluster's nodes."
  secret_dropped: "Secrets in ray_init_kwargs are not stored. The workers get these from Tuneboard's environment instead: {names}."
  secret_not_set: "ray_init_kwargs does not store the secret {name}. Set that variable in the environment before you start Tuneboard."
  chooses_devices: "On an existing Ray cluster, Ray chooses the GPUs. Leave {key} blank, or set it to cpu."
  stays_private: "The cluster that a run starts has no dashboard and listens only on loopback. Remove {name} from ray_init_kwargs, or start a cluster yourself with ray start."
  not_named: "This run's ray_init_kwargs were not given in this workspace, and they can install packages and send your keys to a cluster. Check them, and give them again with tuneboard resume. Or set num_processes to resume without Ray."
  not_connected: "Ray could not use the cluster at {address} ({reason}). Check ray_init_kwargs and RAY_ADDRESS, and that this machine is one of the cluster's nodes. With {{address: local}}, the run starts a cluster of its own."
  too_few_gpus: "ray_num_workers is {workers}, and the Ray cluster has GPUs for {count}. Lower it or add nodes. To train without GPUs, set devices: cpu."
  too_few_cpus: "ray_num_workers is {workers}, and the Ray cluster has CPUs for {count}. Lower it or add nodes."
  no_such_node: "{key} is {node}, and no node of the Ray cluster with that address can hold a worker. Give one that can, or leave it blank."
  not_shared: "The Ray node {node} cannot see or write to {path}. All nodes need the workspace and the run's folder on a shared disk, under the same path."
  missing_package: "The Ray node {node} lacks {names}. Install that for its Python, {python}, or list it in the runtime_env of ray_init_kwargs."
  versions_differ: "The Ray node {node} has {name} {version}, and {other} has {other_version}. Install the same version on all nodes."
  not_started: "Ray could not start the workers ({reason}). The log has Ray's whole message."
  worker_lost: "Ray lost the worker of rank {rank} on the node {node}, and the others were ended. The log has Ray's reason. Resume to go on from the last checkpoint."
  waiting: "Waiting for Ray to reserve the workers' devices. Other jobs may be using them."
  placed: "Rank {rank} is on the Ray node {node} ({id})."
  estimated_here: "The time and memory are estimated for this machine's device, and the Ray cluster's may differ. For those, use tuneboard check --gpu."
  no_client: "{address} is an address for Ray Client, which Tuneboard does not use. Run Tuneboard on a node of the cluster, with {{address: auto}} in ray_init_kwargs."

view:
  empty_title: "No run yet"
  empty: "Click Start in the Train tab to try the built-in example: a small model learns to turn support messages into JSON tickets, in a few minutes on a CPU."
  stop: "Stop and save"
  abort: "Abort"
  resume: "Resume"
  resume_elsewhere: "Resume on other devices"
  as_before: "As before"
  stopping: "Stopping at the next step"
  device_borrowed: "Waiting for its device: {who}"
  queue_position: "Number {place} in line for its device"
  step: "Step"
  loss: "Loss"
  time_left: "Time left"
  duration: "Duration"
  speed: "Tokens a second"
  memory: "Peak memory"
  training_loss: "Training loss"
  validation_loss: "Validation loss"
  lr: "Learning rate"
  grad_norm: "Gradient norm"
  log: "Log"
  progress: "Progress"
  resume_help: "Fill in what should change, then click Resume."
  active: "Running and queued"
  go_train: "Set up a run"
  best_checkpoint: "best: checkpoint-{step}"
  best_step: "best: step {step}, not saved"

runs:
  name: "Run"
  status: "Status"
  model: "Model"
  data: "Data"
  started: "Submitted"
  duration: "Duration"
  best: "best"
  copy: "Copy into the form"
  continue: "Continue"
  download: "Download the result"
  delete_question: "Delete {path}, with its model, checkpoints and logs? This cannot be undone."
  no_weights: "The run {name} has saved no weights yet."
  no_result: "The run {name} has no result yet. Let it finish first."
  copied: "The form now holds the settings of {name}."
  scores: "Tuned scores"
  differences: "Settings that differ"
  same_settings: "These runs have the same settings."
  too_many: "At most {limit} runs can be compared. Tick fewer."
  delete_nested: "These runs lie inside it, and are deleted with it: {names}."
  delete_dependents: "These runs load its weights, and may not resume, score or export without it: {names}."
  allow_code: "Allow this model's own code to run"
  code_allowed: "For this run, the code that comes with {name} may now run."
  find: "Find a run by name, model, data or status"
  none_found: "No run matches."
  result: "Result"
  compare: "Compare {count} runs"
  tick_to_compare: "Tick runs to compare"
  continued: "The form now starts a new run from the weights of {name}."
  deleted: "Deleted {name}."
  about: "About this run"
  notices: "Notes"
  built_on: "Built on"
  built_from: "Built on this run"
  checkpoints: "Checkpoints"
  settings: "Settings"
  none: "There are no runs yet."

reading:
  empty: "{file} has no rows of data. Add examples to it, or choose another file."
  not_text: "{file} is not a text file, or is damaged. Save the data as CSV, JSON, JSONL, xlsx or Parquet. If it is text, set encoding."
  other_format: "{file} is an archive, a document, or an old or password-protected workbook. Save the data as CSV, JSON, JSONL, xlsx or Parquet."
  needs_package: "Reading {file} needs the package {package}. Save the data as JSONL or CSV, or run: {command}"
  hub_failed: "The dataset {name} cannot be loaded from the hub: {reason} Check its name, subset, split and folder, and the connection."
  hub_unreachable: "The files of {name} have not been fetched yet, and the hub cannot be reached. Check the connection, and HF_HUB_OFFLINE."
  no_such_split: "{name} has no split called {split}. Its splits are: {splits}. Choose one on the Datasets tab, or as split in dataset_info.json or dataset_options."
  splits_skipped: "{name}: the split {split} was read, and these were not: {others}."
  bad_slice: "The split {split} is not a valid slice. Write it like train[:1000] or train[10%:90%]."
  several_parts: "{file} holds several tables: {parts}. Keep one, or name one as split in an entry of dataset_info.json."
  several_sheets: "{file} has several sheets that could hold the data, here with their numbers of rows: {sheets}. Choose one on the dashboard's Datasets tab, or with the setting sheet."
  no_such_sheet: "{file} has no sheet called {sheet}. Set sheet to one of these: {sheets}."
  sheets_skipped: "{file}: the sheet {sheet} was read, and these were skipped: {others}. The numbers are rows. To read another, choose it on the Datasets tab or set sheet."
  unmapped: "It is not clear how to read {file}. {cause} Its columns are: {columns}. Say which is which on the dashboard's Datasets tab, or with the setting columns, for example {{prompt: NAME, response: NAME}}. If those are not names, add a header row."
  mostly_bad: "{file} is refused because {bad} of {rows} rows cannot be used. For example, row {row}: {reason} Correct the file, or check the setting columns."
  misread: "{file} is refused because of row {row}: {reason}"
  bad_num_samples: "num_samples of the dataset {name} is {samples}. Make it a whole number above 0, or remove it."
  too_few_samples: "num_samples of the dataset {name} is {samples}, but it has only {rows} rows, and rows are not repeated to fill it. Lower num_samples or remove it."
  limit:
    record: "Row {row} of {file} is larger than {limit} MB. Look for a quote that is never closed, split the row, or raise max_record_mb."
    depth: "Row {row} of {file} is nested more than {limit} levels deep. Flatten it, or raise max_record_depth."
    unpacked: "{file} unpacks to more than {limit} MB. Split it, or raise max_unpacked_mb."
  columns:
    unknown: "The names do not show a prompt and an answer, a conversation or raw text."
    no_pair: "The entry sets ranking, but there are no chosen and rejected columns."
    missing: "There is no column called {column}."
    several: "More than one column could be the {role}: {columns}."
    one_way: "{cause} One way to read the file is to set columns to {mapping}."
    left_out: "The answer may depend on {columns}, which would be left out. To add it to the prompt, set columns to {mapping}. To train without it, set columns to {without}."
    maybe_answer: "As raw text it would be trained without {columns}. If that is the answer, set columns to {mapping}. For raw text, set stage: pt, or set columns to {without}."
  row:
    broken_json: "It is not valid JSON, or is cut off ({detail})."
    not_an_object: "It is not a JSON object with named fields."
    repeated_key: "It has the key {column} more than once."
    other_columns: "Its keys are: {columns}. {cause}"
    extra_cells: "It has {found} cells and the header has {expected}. Put quotes around a cell that holds the separator."
    cell_count: "It has {found} cells, and the table has {expected} columns."
    open_quote: "A quote is not closed, or a quote inside a cell is not doubled."
    repeated_header: "It repeats the header."
    undecodable: "It holds bytes that are not text in the file's encoding."
    formula_error: "{column} holds the spreadsheet error {code}."
    not_text: "{column} holds a list, an object or binary data where text is needed."
    cell_not_json: "{column} should hold a JSON list or object, and does not."
    media: "It holds {kind}, which this model cannot be trained on here. Images and video need a model that sees them, such as Qwen3.5, and belong in a prompt. Audio needs one such as Qwen2-Audio."
    not_turns: "{column} is not a list of turns that each have a role and content."
    unknown_role: "The role {role} is not known. Use system, user, assistant or tool, or set tags in dataset_info.json."
    bad_weight: "A turn's {key} is {value}, and a turn can only be trained whole or not at all. Use 1 or 0, or true or false."
    trained_prompt: "{key} asks to train a turn that is not the assistant's. Remove it; train_on_prompt trains all prompts."
    partly_trained: "Only a part of one answer is marked to be trained. Give its text and its calls the same flag."
    nothing_trained: "Its answer is marked as not to be trained."
    unknown_part: "It has a content part of the type {kind}, which is not known."
    no_such_choice: "{column} is {value}, which names none of the choices."
    counts_from_one: "{column} is {value}, so the choices seem to be counted from 1, which the first rows did not show. Write the answers as letters or as text."
    bad_history: "{column} is not a list of [prompt, answer] pairs."
    bad_tools: "A tool is not an object with a name."
    bad_tool_call: "A tool call has no name, or its arguments are not a JSON object."
    bad_label: "{column} is {value}, where true or false is needed."
    uneven_pair: "The chosen and rejected sides must differ only in the assistant's last turn."
    same_answers: "The chosen and rejected answers are the same."
    no_answer: "The conversation has no answer."
    empty_answer: "An answer is empty."
    empty_prompt: "A prompt is empty or missing."
    empty_text: "The text is empty."
    media_missing: "{name} is not a file in {folders}. Correct the path, or set media_dir."
    media_remote: "{name} is a web address, and Tuneboard fetches none. Download it and give its path."
    media_malformed: "{name} is not a path, a base64 data URL or the bytes of a file."
    media_count: "Its prompts have {marks} {mark} marks for {files} files. Write one mark for each file."
    media_outside: "{name} is not a file of this dataset's own download, and a dataset from a hub may name no other. If you fetched its images separately, set media_dir to their folder."
  repair:
    both: "{first} {second}"
    quotes: "Its quotes do not follow the rules of CSV, and were kept as typed."
    joined_lines: "A quote joins its lines up to line {last} into one row, though they look like rows of their own. If they are, remove or double that quote."
    surrogate: "Half of a character (a lone surrogate) was replaced with U+FFFD."
    two_systems: "The system column was left out, because the conversation has its own system turn."
    unanswered: "Turns after the last answer were left out."
    untrained_end: "Turns after the last trained answer were left out."
    media_unmarked: "It has no {mark} mark, so its files were put at the start of the first prompt."
  garbled: "{file} was read as {encoding}, and line {line} came out garbled: “{text}”. Set encoding to the file's own, such as utf-8 or cp1252. If a UTF-8 file holds rows pasted from another encoding, utf-8 drops and lists those rows."
  encoding_guessed: "{file} is not UTF-8, and was read as {encoding}: “{text}”. If those letters are wrong, set encoding."
  encoding_given: "{file} was read as {encoding}."

unusable:
  template_refused: "The chat template refuses it ({reason})."
  no_answer_rendered: "It has no answer to train, once reasoning and turns marked as untrained are left out."
  thumbs_down: "Its answer is marked as bad. To learn from it, set stage: kto."
  too_long: "Its {length} tokens are over cutoff_len {cutoff}."
  prompt_fills_cutoff: "Its prompt leaves no room for an answer within cutoff_len {cutoff} (the row has {length} tokens)."
  truncated: "Its {length} tokens were cut to cutoff_len {cutoff}."
  not_a_pair: "It has no rejected answer. This stage needs the columns chosen and rejected; for single answers set stage: sft, or kto if they are marked good or bad."
  same_tokens: "The chat template turns its two answers into the same tokens, so there is no preference to learn."
  no_feedback: "It is not one answer marked good or bad. Add a kto_tag column of true and false; for pairs set stage: dpo, and for plain answers sft."
  not_raw_text: "It is a chat, and stage pt takes raw text. Set stage: sft, or name the text's column with columns: {{prompt: NAME}}."
  part_left_out: "The chat template would leave out {part}."
  flag_with_train_on_prompt: "It marks an answer as not to be trained, and train_on_prompt would train it. Turn train_on_prompt off."
  oldest_turns: "Its {count} oldest turns were left out, and anything still over cutoff_len {cutoff} was cut."

part:
  system: "a system prompt"
  question: "a user's turn"
  text: "some of an answer's text"
  reasoning: "its reasoning"
  tools: "its list of tools"
  call: "a tool call"
  parallel_call: "all but the first of a turn's tool calls"
  text_beside_call: "the text beside a tool call"
  result: "a tool's result"

generation:
  bad_constraint: "The schema or grammar cannot be enforced: {reason}"
  bad_ids: "A prompt or continuation is empty, or has a token id that is not among the model's {vocabulary}. Use this model's own tokenizer."
  unknown_adapter: "The model has no adapter named {name}. Choose one of: {known}."
  not_finite: "The model's outputs are not finite. Choose a wider compute_type; in fp32 it means that the weights are damaged."
  too_long: "This request needs {tokens} tokens of cache, and memory allows {capacity}. Shorten the prompt or the answer, or free some memory."
  fallback: "Continuous batching does not suit this model or prompt ({reason}), so transformers' generate is used. That is slower and changes no result."
  has_pictures: "it has images, video or audio"

gpu:
  cpu_build: "The GPU {name} is not used, because torch {version} is a build for CPUs only. Training will be many times slower. To install the right build, close Tuneboard and run: {command}"
  driver_too_old: "The GPU {name} is not used, because torch {version} cannot start CUDA {cuda}, most likely on a driver that is too old. Training will be many times slower. Update the driver, or close Tuneboard and run: {command}"
  too_old: "The GPU {name} is older than torch {version} supports. Set devices to cpu, or close Tuneboard and install an older CUDA build: {command}"

account:
  no_rows_left: "None of the {rows} rows of {name} can be used. Row {row} of {file}: {reason} Correct the data or that setting."
  rows_dropped: "{name}: {count} of {rows} rows were left out. The first is row {row} of {file}: {reason}"
  rows_truncated: "{name}: {count} of {rows} rows were shortened. The first is row {row} of {file}: {reason}"
  rows_repaired: "{name}: {count} of {rows} rows were repaired. The first is row {row} of {file}: {reason}"
  mixing_leaves_out: "Mixing by these weights leaves out {count} of {rows} training rows. mix_strategy interleave_over uses them all."
  unused_columns: "{name}: these columns are not used: {columns}. To use one, give it a role in columns."
  partly_unused_columns: "{name}: these columns are used only in some rows, depending on each row's other keys: {columns}."
  unused_turn_keys: "{name}: these keys inside turns are not read: {columns}."
  changed_while_read: "{name} changed while it was being read. Let whatever writes it finish, then try again."
  template_leaves_out_prompts: "The chat template leaves out the user's prompts. Correct it, or set template to plain."
  one_prompt: "All rows have the same prompt, so val_size can hold out none and there will be no scores. Name other rows in eval_dataset."
  held_out_is_cut: "Because of max_samples, only the first {count} rows of {name} are read for scoring."
  files_held_out: "{name}: these files are held out for validation and scores, and are not trained: {files}."
  files_not_trained: "{name}: these validation and test files are not trained: {files}. The scores are those of eval_dataset."
  files_unlisted: "{name}: these files are not read, because its README.md does not list them for the chosen subset and split: {files}."
  trained_left_out: "{count} of {rows} held-out rows have a prompt that is trained, by this run or one that it builds on. They are left out of validation and the scores. The first is row {row} of {file}."
  none_unseen: "All {rows} held-out rows have a prompt that is trained, by this run or one that it builds on. The run trains, but has no validation, early stopping or scores. Hold out other rows to get them."
  stored_tokens: "This run began under an earlier release. It goes on with the tokens that it stored then, and its files are not read again."

stream:
  sample: "The data is streamed, so this is a sample of the first {count} rows. The run counts and lists the rows that it drops later."
  rows_read: "{name}: {rows} rows have been streamed. {file} in the run's folder lists any that were dropped, shortened or repaired."
  held_out: "{name}: {count} streamed rows were not trained, because they are held out or have a held-out row's prompt."
  online: "stage: {stage} cannot stream its prompts. Turn streaming off, and set max_samples to read only the first rows."
  needs_max_steps: "The length of a stream is not known in advance, so streaming needs {key}. Set it to the number of steps to train."
  no_epochs: "With streaming, the length of an epoch is not known in advance. Set {key} to a number of steps."
  val_size_is_share: "With streaming, {key} must be a number of rows, and {value} is a share. Set it to a number such as 500, or to 0."
  needs_encoding: "{file} is streamed, and its start is not UTF-8. Set encoding to the file's own, such as cp1252. With utf-8, the rows that are damaged are dropped and listed."
  needs_download: "{name} cannot be streamed, because its files are zip archives or need the datasets library to become rows. Turn streaming off."
  slice_needs_count: "The split {split} of {name} cannot be streamed, because all rows would have to be counted first. Give row numbers, as in train[:100000]."
  nothing_to_train: "No streamed row of {names} is left to train on: each was dropped, or has a held-out row's prompt. Hold out other rows, or correct the data."
  can_resume: "The stream could not be read further. {reason} The steps so far are saved, so resume the run once that is put right."
  no_review: "{name} trained on a stream or on saved tokens, and a review needs the rows of its files. Review a run on a part of the data, without streaming and tokenized_path."
  scores_sample: "{name} is streamed, so only the training rows among its first {count} are scored."

tokenized:
  will_save: "The run will save its tokens in {path}."
  saved: "The tokens are saved in {path}. A later run with this tokenized_path loads them."
  loaded: "The tokens are loaded from {path}, and not made from the datasets' files."
  of_llamafactory: "{path} was written by LLaMA-Factory, which records no settings. Its tokens, labels and validation rows are used as they are, whatever dataset, max_samples, mix_strategy, default_system, train_on_prompt and mask_history say."
  data_changed: "{name} has changed since its tokens were saved, and the saved ones are trained. To train on it as it is now, delete {path} or name another folder."
  not_streamed: "streaming has no effect on saved tokens. They are read from disk as they are needed, and shuffled as a whole."
  not_while_streaming: "{path} holds no tokens yet, and a stream cannot be saved. Turn streaming off, or clear {key}."
  holds_run: "output_dir lies in {path}, which is to hold only tokens. Give {key} a folder of its own."
  other_content: "{path} holds something other than saved tokens. Set {key} to a new or empty folder, or to one that Tuneboard or LLaMA-Factory wrote."
  damaged: "The tokens in {path} are damaged or incomplete. Copy the folder again, or set {key} to a new folder to make them anew."
  unwritable: "The tokens could not be saved in {path}: {reason}. Set tokenized_path to a folder that can be written."
  other_tokenizer: "The tokens in {path} were made for {model}, with {part} that is not this run's. Set {key} to a new folder to make them anew."
  part_tokenizer: "a tokenizer"
  part_template: "a chat template"
  part_end: "a start or end token"
  part_processor: "a way of processing media"
  other_settings: "The tokens in {path} were made with {key}: {old}, and this run has {new}. Change it back, or set tokenized_path to a new folder to make them anew."
  other_stage: "The tokens in {path} are for {key}: {stages}. Choose that, or set tokenized_path to a new folder to make them anew."
  no_validation: "{path} has no validation rows, and {key} is not read beside it. Clear {key}, or set tokenized_path to a new folder."
  has_media: "Row {row} of {path} has an image, a video or audio, which cannot be trained from LLaMA-Factory's tokens. Set tokenized_path to a new folder to make them anew."
  too_long: "Row {row} of {path} has {length} tokens, and the limit is {cutoff}. Set {key} to the value with which the tokens were made."
  not_of_this_model: "The tokens in {path} were not made with the tokenizer and template of {model}: {sign}. Set {key} to a new folder to make them anew."
  sign_ids: "some are not in its vocabulary"
  sign_control: "most rows lack its control tokens {tokens}"
  sign_text: "it would split their text into other tokens"
  nothing_trained: "None of its tokens has a label."
  other_prompts: "{name}: in {count} of the first {rows} rows, the tokens before the answer are not known to be those that chat and serve would send. They are trained as they are. To train in the model's own format, set tokenized_path to a new folder."

preflight:
  duplicates: "{count} training rows are duplicates of others, so they count more than once. For example, row {row} of {file} repeats row {first_row} of {first_file}. Remove them unless that is meant."
  much_truncation: "{count} of {rows} rows are longer than {cutoff} tokens, and are truncated or dropped. {needed} tokens would hold 95% of the rows: raise cutoff_len if the model allows it, or shorten the rows."
  few_steps: "This run has only {steps} steps, which is too few to learn much. Add rows, raise num_train_epochs or max_steps, or make each step smaller."
  memory_remedy: "This run needs about {needed} of memory, and the device has {available}. It would fit with {changes}."
  memory_hopeless: "This run needs about {needed} of memory, and the device has {available}. Choose a smaller model or a larger device."
  memory_unknown: "The memory that this model needs cannot be estimated ({reason}). That does not stop it from training."
  dump_unwritable: "{path} cannot be written: {reason}. Give --dump another path."
  dump_over_input: "{path} is one of the files being checked. Give --dump another path."
  no_such_example: "There is no example {number}. Choose one from 1 to {count}."
  crashed: "The check failed: {reason}. The details are in {log}."
  ended: "The check's process ended without an answer. The details are in {log}."

quote:
  title: "Quote and outcome"
  promised: "Quoted"
  outcome: "Actual"
  against: "{name}: {outcome}, quoted {promised}"
  time: "Time"
  time_estimate: "Time, estimated"
  time_then: "Time then"
  memory: "Peak memory"
  disk: "Disk"
  download: "Download"
  disk_and_download: "about {disk}, and {download} of weights to download"
  about: "about {amount}"
  range: "{low} to {high}"
  seconds: "{count} s"
  minutes: "{count} min"
  hours: "{count} h"
  days: "{count} days"
  phase_starting: "Starting"
  phase_training: "training"
  phase_validating: "validating"
  phase_scoring: "scoring"
  phase_saving: "saving"
  measuring: "Measuring this machine's speed, which takes a few seconds."
  busy: "The speed is measured once no job is using the device."
  disturbed: "Other programs were using the device while its speed was measured, so the next check measures it again."
  not_measured: "The speed could not be measured ({reason}). That does not stop the run."
  one_process_measured: "One process was measured. The time for several is worked out from that."
  longest_completions: "This takes every completion to be {tokens} tokens long. Shorter ones take less."
  second_models: "The memory leaves out {keys}, whose config cannot be read as such a model from here. It needs room too."
  host_memory: "Offloading takes about {needed} of the host's memory or disk for each GPU."
  disk_too_small: "This run writes about {needed}, and the disk has {free} free. Free some space, or keep fewer checkpoints with save_total_limit."
  option_gpu: "quote the run for a GPU that is not here: a name such as H100, or a size such as 24GB"
  unknown_gpu: "The GPU “{name}” is not known. Give its memory, such as 24GB, or one of these names: {known}."
  is_estimate: "This is an estimate from the maker's figures, not a measurement."
  cards_help: "GPUs in the run: {count}, one for each process."
  other_gpus: "Other GPUs"
  compare: "Compare GPUs"
  another_gpu: "Another GPU, by name or memory"
  needs_report: "The quotes appear once the check has read all the data."
  gpu: "GPU"
  fits: "Fits"
  fits_yes: "yes"
  fits_no: "no"
  fits_with: "Fits with"
  price: "Price of one GPU for an hour"
  cost: "Cost"
  bad_price: "Type a number, such as 1.50."
  with_change: "with the change"
  apply: "Use {changes}"
  applied: "The form now has {changes}. {effect}"
  same_learning: "This does not change what is learned."
  changes_learning: "This changes what is learned."
  second_model: "The memory counts {needed} for the weights of {key}, which are never sharded."

report:
  reading: "Reading and tokenizing"
  rows_unit: " rows"
  rows_read: "Rows read"
  rows_kept: "Kept"
  rows_dropped: "Dropped"
  rows_truncated: "Truncated"
  held_out_rows: "Held out"
  tokens: "Tokens an epoch"
  trained_tokens: "Of those, trained"
  total_steps: "Steps"
  memory: "Peak memory"
  memory_of: "about {needed} of {available}"
  lengths: "Row lengths in tokens"
  cutoff: "cutoff {cutoff}"
  example: "Example {number} of {count}: row {row} of {file}, {tokens} tokens, {trained} trained"
  example_held_out: "held out"
  marked_by_brackets: "Trained tokens are inside [[ ]]."
  marked_by_colour: "Trained tokens are highlighted."
  columns: "Columns of {name}"
  column_trained: "Trained"
  column_context: "Context"
  column_unused: "Unused"
  omitted: "… {count} more tokens …"
  problems: "Rows with a problem, {shown} of {total}"
  problem: "{file}, row {row}, {action}: {reason}"
  problem_on_line: "{file}, line {line}, row {row}, {action}: {reason}"
  on_line: "{reason} It is on line {line}: “{excerpt}”."
  starts: "{reason} It begins: “{excerpt}”."
  warning: "Warning: {text}"
  row: "Row"
  dropped: "dropped"
  truncated: "truncated"
  repaired: "repaired"
  difference: "Difference"
  interval: "95% interval"
  verdict: "Verdict"
  other: "Other"
  field: "Field {name}"
  bleu: "BLEU ({tokenizer})"
  points: "{value} pt"
  range: "{low} to {high}"
  title: "Scores on {rows} rows of {dataset}"
  forgetting: "What was forgotten: {rows} rows of {dataset}"
  sample: "Answers were written for {count} of these rows."
  models: "{tuned} against {base}"
  confusion: "{side}: expected label by row, answer by column"
  no_label: "(none of these)"
  shares: "Validation answers, share right"
  overlaps: "Validation answers, overlap"
  better: "better"
  worse: "worse"
  unclear: "too few rows to tell"
  same: "no difference"
  rejected: "With the rejected answer:"
  training_title: "Scores on {rows} training rows of {dataset}"
  training_rows: "These are training rows. The scores show what was memorized, not how the model does on new rows."
  no_scores: "No scores on {dataset}"
  none_unseen: "All {count} rows were trained on, so no unseen row is left to score. Evaluate on other rows, or ask for training_rows."
  left_out: "{count} more rows were trained on, and are left out."
  unseen: "None of these rows was trained on."
  unverified: "The scored rows are not known to be unseen, because what {names} was trained on cannot be established."
  unchecked: "These scores were stored without a full check for trained rows. Evaluate again to score unseen rows only."
  counts_trained: "These scores count {count} rows that were trained on. Evaluate again to score unseen rows only."
  cut_off: "{count} of {answers} answers had too little room under max_new_tokens or the model's context. They are counted apart, as neither right nor wrong."
  no_clear_difference: "no clear difference"
  on_training_rows: "training rows"
  on_unchecked_rows: "rows unchecked"

endpoint:
  bad_address: "An endpoint is a base URL such as http://127.0.0.1:8000/v1, with #MODEL after it if it serves several models. It takes no login and no query: keys come from the environment."
  choose_model: "{url} lists {count} models ({names}). Name one, as {url}#MODEL."
  needs_key: "{url} refused the key, or needs one. Put it in the environment variable {variable}."
  unreachable: "{url} cannot be reached: {reason}. Check the address, and that the server is running."
  refused: "{url} answered with status {status}: {reason}"
  not_openai: "{url} does not answer as an OpenAI-style API does. Its base URL usually ends in /v1."
  not_named: "The run's folder asks to send rows and your key to {url}, which you have not named in this workspace. If you trust it, give that address yourself, as judge_model, teacher_model or endpoint."

headline:
  compared: "{verdict}: {metric} went from {base} to {tuned} on {rows} rows ({difference}; 95% interval {interval})."
  deployed: "{verdict}: {metric} is {tuned} on the server and {base} here, on {rows} rows ({difference}; 95% interval {interval})."
  with_interval: "{metric} is {tuned} on {rows} rows (95% interval {interval})."
  alone: "{metric} is {tuned}."
  open: "These are open answers, and word overlap only hints at their quality. A judge can compare them."
  chooses_better: "When it writes freely, as in chat or behind a server, the model gives exactly the expected answer in only {share} of the rows."

classes:
  label: "Class"
  support: "Rows"
  precision: "Precision"
  recall: "Recall"
  f1: "F1"
  base_f1: "F1 ({model})"
  more: "{count} more classes do at least as well."

judge:
  rows_leave: "The scored rows will leave this machine: their prompts, their expected answers and both models' answers go to the judge at {host}."
  needs_base: "A judge compares two models, and this evaluation has only one. Name the other with against."
  counts: "The judge {name} preferred the tuned answer {wins} times and the other {losses} times. Ties: {ties}, of which {flipped} because it changed its mind with the order. Without a verdict: {unjudged}."
  no_verdicts: "The judge {name} gave no verdict on any row, so only the other scores were written. Choose another judge. Its first reply: {reply}"
  too_long: "The question and the answers do not fit the judge's context of {context} tokens."

deployed:
  rows_leave: "The scored rows will leave this machine: their prompts go to the server at {host}."
  local: "Run"
  server: "Deployed"
  same: "The deployed model answers as the run does: {same_answers} of {rows} answers are the same."
  near_ties: "The deployed model is close to the run: {same_answers} of {rows} answers are the same, and {near_ties} more part ways where two tokens are almost equally likely. Rounding does that, but so do slightly different weights; the scores show whether it matters."
  other_answers: "The deployed model does not answer as the run does: only {same_answers} of {rows} answers are the same, and it refused {refused} rows. Check that it serves this run's export with its chat template. Quantization also changes answers, long ones most; the scores show whether they got worse."
  other_prompts: "The deployed model is not prompted as the run was: {other_prompts} of {prompts_compared} prompts have another length there, such as {served_tokens} tokens in place of {expected_tokens}. Its chat template, system prompt or tokenizer differs. Serve the export with its own template."
  not_compared: "Single answers were not compared with the run's. That needs greedy answers from both."
  video: "OpenAI's API takes no videos, so these rows cannot be sent to an endpoint. Choose rows without them."
  runs_here: "The run has no stored answers to these questions, so its model answers them here, on the {device}. To use a free GPU, name it in devices. To score only the server, set against to none."

benchmarks:
  title: "Benchmarks: {rows} examples of {dataset}"
  whole: "They were run by lm-evaluation-harness, without a chat template."
  limited: "They were run by lm-evaluation-harness, without a chat template, on the first {count} examples of each task. Do not compare them with published scores."
  needs_extra: "Benchmarks need lm-evaluation-harness. Install it with: {command}"
  unknown: "{name} is neither a task of lm-evaluation-harness nor a task file. The command lm-eval ls tasks lists the names."
  unusable: "The benchmark {name} cannot be loaded: {reason}. Check its task file, and that its rows can be reached."
  runs_code: "The benchmark {name} runs code that the model writes, which Tuneboard never does. Run it on an export, in a sandbox."

require:
  malformed: "{text} is not a requirement. Write one as 'accuracy>=0.9', in quotes, since a shell takes > for a redirection."
  unknown: "There is no score called {metric}. The scores are: {names}."
  share: "{metric} runs from 0 to 1. Write its bound as 0.9 or as 90%."
  missing: "{metric} is required, but was not measured on these rows. These were: {names}."
  not_met: "Required, and not reached: {shortfalls}."

evaluation:
  nothing_chosen: "Nothing is chosen to evaluate. Name a run, a checkpoint or a model."
  not_trained: "{name} is not a training run, so it holds no model. Choose the run that trained one."
  no_rows: "{name} has no held-out rows. Choose the rows to score with eval_dataset."
  weights_are_given: "{key} cannot be given together with {name}, which brings its own weights. Leave one of them out."
  holds_a_model: "The output_dir {path} holds a training run or a model, which an evaluation never replaces. Choose another, or leave it out."
  no_plan: "{path} is missing or damaged. Start the evaluation again."
  without_effect: "These settings have no effect on an evaluation: {keys}."
  other_tokens: "{base} and {tuned} turn the answers of {dataset} into different tokens, so loss, perplexity and token accuracy cannot be compared and are given for the second only. Each model answers through its own tokenizer and template."
  row_unusable: "{name} cannot be compared on row {row} of {file}: {reason}. Remove that row, or compare with another model."
  plug_in_failed: "The metric {name} is left out, because it failed: {reason}"
  plug_in_name: "The metric {name} is left out, because that name is taken. Rename its entry point."
  out_of_memory: "The device ran out of memory. Lower cutoff_len or max_new_tokens, or choose a larger device."
  no_predictions: "This run has written no answers to download."
  top_p_range: "a number above 0 and at most 1"
  no_training_rows: "{name} is not known to have been trained on any row of {dataset}. Leave out training_rows, or name its training data."
  no_labels: "The answers of {dataset} are not a set of 2 to 2,000 labels. Leave out task, or name another."
  no_answers: "{key} needs a model that writes answers, and none are written in the stage {stage}. Leave it out."

evaluate:
  dataset: "Rows to score"
  dataset_help: "The run's held-out rows if blank."
  against: "Compare with"
  against_help: "Its base, another run, or any model that you type."
  own_base: "Its base"
  nothing: "Nothing"
  more: "More"
  forgetting: "Dataset to check for forgetting"
  forgetting_help: "Rows unlike the training data, scored in the same way."
  temperature: "Temperature"
  temperature_help: "Greedy if blank."
  predictions_help: "A sample of the rows. If blank, as in the run for its own rows, and all of any others."
  as_in_run: "As in the run if blank."
  start: "Evaluate"
  empty_title: "Nothing is scored yet"
  empty: "Choose a run or a model and click Evaluate. Each evaluation of it is then listed here."
  training_rows: "Training rows"
  title: "Score the model"
  earlier: "Its scores so far"
  kind_rows: "On my rows"
  kind_benchmarks: "Did it forget?"
  kind_endpoint: "Deployed model"
  judge: "Judge for open answers"
  rubric: "Rubric"
  task: "Task"
  benchmarks: "Benchmarks"
  benchmark_limit: "Examples of each"
  endpoint: "Base URL"

run_option:
  top_k: {label: "Top-k", help: "With a temperature, draws only from this many of the likeliest tokens. 0 keeps all."}
  repetition_penalty: {label: "Repetition penalty", help: "Above 1, tokens that are already in the prompt or the answer become less likely."}
  num_expand: {label: "New blocks", help: "How many blocks to add, evenly spaced. It must divide the model's number of layers."}
  output_dir: {label: "Output folder", help: "A new or empty folder."}
  listing: "options, as [--key value | key=value]...:\n{options}"
  run_first: "RUN comes before the options"
  default_system: {label: "System prompt", help: "Blank for the run's own."}
  temperature: {label: "Temperature", help: "0 always takes the likeliest token, as in scoring."}
  top_p: {label: "Top-p", help: "Draws only from the likeliest tokens that add up to this."}
  max_new_tokens: {label: "Longest answer", help: "In tokens."}
  seed: {label: "Seed", help: "Makes drawn answers repeatable."}
  compare: {label: "Base and tuned side by side", help: "Also shows the answers of the model that the run started from."}
  devices: {label: "Device", help: "A GPU's number, or cpu. As in the run if blank."}
  host: {help: "The address to listen on. Beyond loopback, TUNEBOARD_API_KEY must hold a key."}
  port: {help: "The port: 8000 if not given, any free one if 0."}
  max_batch_size: {help: "How many answers are generated together: 64 if not given."}
  max_requests: {help: "How many answers may be under way or waiting before a request gets a 429: 128 if not given."}
  export_dir: {label: "Name", help: "The folder to write. It must be new or empty."}
  export_format: {label: "Format", help: "merged is a whole model, adapter only the LoRA weights, gguf one file for llama.cpp and Ollama."}
  infer_dtype: {label: "Precision", help: "auto, bfloat16, float16 or float32. auto picks a type that keeps the training."}
  export_size: {label: "Largest file", help: "In GB. Larger models are split."}
  gguf_type: {label: "GGUF type", help: "auto is f16, or f32 if only that keeps the training. q6_k, q5_k_m, q4_k_m and q4_0 need llama-quantize on PATH."}
  export_hub_model_id: {label: "Repository", help: "owner/name on Hugging Face to upload to, with your login or HF_TOKEN. A new one is private. The upload carries the system prompt, the datasets' names, the settings and the scores."}
  export_allow_public: {label: "Allow a public repository", help: "Uploads even if the repository exists and anyone can see it."}

trained:
  not_training: "{name} is not a training run, so it holds no model. Choose the run that was trained."
  none_chosen: "No run is chosen. Train a model first, or pick a run."

child:
  died: "The model's process ended unexpectedly (status {code}). If nobody ended it, memory probably ran out. Its output is in {log}."
  crashed: "The model's process failed: {reason}. The details are in llamaboard_cache/, in chat.log or export.log."
  disk_full: "The disk is full. Free some space and try again."

chat:
  message: "Message"
  placeholder: "Type a message and press Enter"
  send: "Send"
  stop: "Stop"
  clear: "New chat"
  unload: "Unload"
  sampling: "Sampling and device"
  empty_title: "Ask the tuned model something"
  empty: "It is prompted exactly as in training. The first message loads it."
  not_loaded: "No model is loaded."
  loading: "Loading {name}…"
  loaded: "{name} is loaded on {device}."
  own_system: "The run's own system prompt: {text}"
  ending:
    length: "Cut off at the longest answer"
    stopped: "Stopped"
  busy: "The model is still answering, perhaps in another window. Wait, or click Stop."
  gave_way: "The model was unloaded, so that the run {name} could have the device."
  was_idle: "The model was unloaded after {minutes} idle minutes. The next message loads it again."
  template_refused: "The chat template refuses this conversation: {reason}. Change the messages or the system prompt."
  too_long: "This conversation has {length} tokens, and the model reads at most {context}. Shorten it, or start a new one."
  out_of_memory: "The device ran out of memory. Shorten the conversation, do not compare with the base, or choose another device."
  terminal_ready: "Chatting with {name}. Type clear for a new chat and exit to leave. Ctrl-C stops an answer."
  terminal_prompt: "You: "
  attach: "Attach"
  attached: "Goes with the next message: {names}"
  terminal_media: "Type /image PATH, /video PATH or /audio PATH to send a file with your next message."

predict:
  option_dataset: "The rows to answer: anything that training reads."
  option_output: "The file to write: .csv, .tsv, .xlsx, .jsonl, .json or .parquet. A new one in predictions/ if not given."
  option_overwrite_output: "Replaces that file if it exists."
  option_labels: "The labels to choose from, separated by commas or in a file. auto is a classifier's own, and none lets the model write freely."
  option_json_schema: "A JSON schema, or a file with one, that every answer must fit."
  option_temperature: "0, the default, always takes the likeliest token, as in scoring."
  option_top_p: "Draws only from the likeliest tokens that add up to this."
  no_dataset: "Name the rows to answer with --dataset FILE."
  bad_output: "The output {path} must be a file whose name ends in one of: {suffixes}."
  output_is_input: "{path} is the file that is being answered. Choose another output."
  output_exists: "{path} exists already. Choose another output, or add --overwrite_output to replace it."
  output_in_use: "The prediction {name} is writing {path}, with other settings. Wait for it, stop it, or choose another output."
  few_labels: "labels needs at least two different labels."
  unreadable_labels: "labels takes auto, none, two or more labels separated by commas, or a UTF-8 file with one on each line. {path} cannot be read: {reason}"
  unreadable_json_schema: "json_schema takes a schema, or a UTF-8 file with one. {path} cannot be read: {reason}"
  bad_schema: "json_schema must be a JSON object: {reason}"
  repeated_column: "The DataFrame has more than one column called {column}. Rename them."
  empty_dataframe: "The DataFrame has no rows or no columns."
  without_effect: "These settings have no effect on this prediction: {keys}."
  columns: "The model is asked with these columns of {file}: {mapping}."
  columns_lacking: "The run was also trained with {columns}, which {file} does not have. If it has them under other names, say so with columns."
  columns_differ: "The run was asked with {mapping}, and {file} lacks {lacking}. Its columns are: {columns}. Add what is missing, or say which columns to use with columns."
  no_header: "The first line of {file}, {name}, looks like a row and not like a column's name. Add a header line, or name the column with columns."
  no_questions: "No row can be answered. The first of {file}: {reason}"
  row_as_written: "{reason} The row reads: {text}"
  too_long: "The prompt has {length} tokens, and the model reads at most {context}."
  cut_off: "The answer was cut off after {tokens} tokens, by max_new_tokens or the model's context."
  malformed_call: "The model began a tool call that cannot be read."
  too_many_rows: "A workbook holds at most {limit} rows. Write a .csv or a .parquet file instead."
  cell_too_long: "Row {row} has a cell of more than the {limit} characters that a workbook holds. Write a .csv or a .jsonl file instead."
  column_taken: "The input has a column called {column} already, so the new one is {used}."
  goes_on: "{done} of {rows} rows were answered earlier, and are kept."
  starts_over: "The rows, the weights or the settings have changed since the earlier answers, so all rows are answered again."
  input_changed: "The rows or the weights changed while they were in use, so nothing was written. Start the prediction again."
  out_of_memory: "The device ran out of memory. Lower per_device_eval_batch_size or choose another device, and start again. The answers so far are kept."
  time_left: "{left} left"
  done: "Wrote {rows} rows to {path}."
  done_with_errors: "Wrote {rows} rows to {path}. {errors} of them have no whole answer, and the column {column} says why."
  unfinished: "The prediction ended after {done} of {rows} rows. Start it again in the same way to go on from there."
  labels: "Each row gets the likeliest of {count} labels: {labels}. With labels set to none, the model writes its own answer."
  options: "Each row gets the likeliest of its own options. With labels set to none, the model writes its own answer."
  no_options: "The row has no options to choose from, such as lines that start with A. and B."
  column_renamed: "The column {column} stands for {trained} of the training rows."
  column_filled: "{file} has no column {column}, so each row gets what all training rows had there: {text}"
  option_top_k: "With a temperature, draws only from this many of the likeliest tokens. 0 keeps all."
  option_repetition_penalty: "Above 1, tokens that are already in the prompt or the answer become less likely."

api:
  ready: "Serving {name} at {url} (Ctrl-C ends it)"
  needs_key: "Serving on {host} would let anyone use the model. Set {variable} to a secret first, or leave out --host."
  cannot_listen: "The server cannot listen on {host}, port {port}. Choose another --port or --host."
  bad_key: "The API key is missing or wrong. Send it as Authorization: Bearer KEY."
  foreign_host: "Without an API key, the server answers only to localhost and loopback addresses."
  not_json: "The body must be a JSON object of valid text."
  too_large: "The body is over {limit} MiB. Send less."
  unsupported: "{key} is not supported. Leave it out. These are: {known}."
  unknown_model: "There is no model called {name} here. Ask for {served}."
  no_messages: "{key} must be a list of at least one message."
  bad_message: "{key} must have a role ({roles}) and text content. A user's may also have image_url, input_audio and video_url parts, and an assistant's tool_calls."
  bad_stop: "{key} takes up to {count} texts of 1 to {length} characters."
  bad_media: "{key} has an image, video or audio that is not a base64 data URL. Paths and web addresses are not read."
  not_sent_as_json: "Send the body with Content-Type: application/json."
  missing: "{key} is required."
  invalid: "{key} cannot be used: {reason}."
  bad_prompt: "{key} must be a text, a list of token ids, or a list of either."
  bad_call: "{key} must have a function with a name, and arguments that are a JSON object."
  bad_tool_choice: "{key} must be none, auto or required, or name functions that are in tools."
  no_call_format: "This model's chat template writes tool calls in a form that cannot be read back. Leave out {key}."
  call_failed: "The model did not write a call that satisfies {key}. It wrote: {text}"
  unknown_route: "There is no route {method} {path}. The routes are /v1/models, /v1/chat/completions and /v1/completions."
  wrong_method: "{path} does not take {method}."
  overloaded: "The server has no room beyond its {limit} answers at a time. Try again in a moment."
  too_many_choices: "This request asks for more than the {limit} answers that the server takes at a time. Lower {key}, or send fewer prompts."
  out_of_memory: "The device ran out of memory. Try again in a moment, or with a shorter conversation."
  crashed: "The server failed to answer: {reason}. The details are in its output."

export:
  start: "Export"
  abort: "Abort"
  hub: "Upload to Hugging Face"
  name_help: "A new folder under exports/. Made from the run's name if blank."
  format_help: "Merged is a whole model. Adapter needs its base model. GGUF is for llama.cpp and Ollama."
  dtype_help: "auto picks a type that keeps the training."
  merged: "Merged"
  adapter: "Adapter"
  gguf: "GGUF"
  empty_title: "Ready to export"
  empty: "The export is loaded again in a new process and compared with the trained model before it is called done. It comes with the chat template, stop tokens, a model card and, where Ollama can run it, a Modelfile."
  file: "File"
  size: "Size"
  phase:
    loading: "Starting"
    writing: "Loading the model and writing the files"
    verifying: "Loading the export in a new process and comparing"
    quantizing: "Quantizing with llama.cpp and comparing again"
    uploading: "Uploading"
  done: "Exported {name} to {path}"
  verified: "Loaded again as {type} in a new process. Its chat template and stop token are those of training, and its likeliest next token is the trained model's at {agreeing} of {tokens} places (mean KL divergence {divergence})."
  window: "llama.cpp has no sliding window for this family, so the file's context is one window, {window} tokens."
  uploaded: "Uploaded to {url}"
  aborted: "The export was aborted, and left nothing behind."
  upload_aborted: "The upload was aborted. The export itself is whole."
  busy: "Another export is running. Wait for it, or abort it."
  no_dir: "No folder is given. Add --export_dir DIR."
  exists: "{path} already exists, and an export never overwrites. Choose a new name."
  outside: "{path} is outside the workspace, where the page does not write. Use the command line."
  cannot_create: "The export_dir {path} cannot be made: {reason}. Choose another."
  no_adapter: "{name} trained every weight, so it has no adapter. Set export_format to merged or gguf."
  no_quantizer: "gguf_type {type} needs llama.cpp's {program} on PATH. Install llama.cpp, or choose f16 or q8_0."
  quantizer_failed: "{program} failed, so nothing was exported: {reason}"
  llama_refused: "{program} cannot read the file, so nothing was exported. Upgrade llama.cpp. It says: {reason}"
  gguf_family: "{name} is a {family} model, and GGUF is written only for: {known}. Set export_format to merged."
  gguf_feature: "{name} uses {feature}, which the GGUF file could not express. Set export_format to merged."
  gguf_tokenizer: "The tokenizer of {name} splits text in a way that has no known equal in llama.cpp. Set export_format to merged."
  out_of_memory: "Memory ran out, so nothing was exported. The whole model must fit in this machine's RAM."
  lacks_tensor: "The written model lacks the tensor {name}, so nothing was exported. The run is unchanged."
  differs: "The written model differs from the trained one (mean KL divergence {divergence}; {type} allows {limit}), so nothing was exported. Try a more precise type, or the adapter."
  other_prompts: "The written tokenizer and template give other prompts than training, so nothing was exported. Check default_system and the template for control tokens, or try another export_format."
  other_stops: "The written model would not stop where the trained one does, so nothing was exported. The run is unchanged."
  bad_repository: "export_hub_model_id cannot be {name}. Write it as owner/name."
  no_token: "Uploading needs a Hugging Face token with write access. Log in with hf auth login, or set HF_TOKEN before starting Tuneboard."
  hub_unreachable: "The repository {name} cannot be checked: {reason}. Check your token and the connection."
  repository_in_use: "The repository {name} already holds a model that Tuneboard did not upload. Choose another export_hub_model_id."
  upload_failed: "The upload to {name} failed: {reason}. The export is whole in {path}, and hf upload can send it."
  verified_rewards: "Loaded again as {type} in a new process. Its chat template is that of training, and it gives the trained model's rewards to {tokens} texts (mean KL divergence of the preference {divergence})."
  needs_quantized_base: "This adapter was trained on a {bits}-bit base model. Load the base in the same way, or its answers will differ somewhat from the run's."
  merged_into_quantized: "The adapter was merged into the {bits}-bit values that it was trained on, not into the base model's original weights."
  needs_rope: "This adapter needs the run's RoPE scaling, which peft does not apply. Load it as the model card shows, or export a merged model."
  no_modelfile: "There is no Modelfile, because Ollama does not import peft's adapters. For Ollama, set export_format to gguf."
  training_kept: "About {percent}% of the training survives in {type}: the export is off the trained model by {share} of what training changed."
  training_lost: "Only about {percent}% of the training survives rounding to {type}: the export is off the trained model by {share} of what training changed. Leave the type at auto to keep it."
  training_unmeasured: "How much of the training survives in {type} is not known, because there is no starting model to compare with. Leave the type at auto to keep all of it."
  widened: "It is written as {type}, because {narrow} could lose part of the training."
  gguf_spaces: "llama.cpp would place spaces beside the control tokens of {name} differently from training, and so give it other prompts. Set export_format to merged."
  gguf_yarn_rounded: "llama.cpp rounds two bounds of this family's RoPE scaling that transformers does not, so its answers to long prompts can differ somewhat from the run's."
  gguf_short_context: "The file's context is {tokens} tokens. With a larger one, llama.cpp would give short texts the RoPE scaling of long ones."
  gguf_text_only: "The file holds only the language model, so it sees no images and hears no audio. To keep them, set export_format to merged."
  no_modelfile_template: "There is no Modelfile, because this chat template has no equal in Ollama's language, and Ollama would build other prompts."
  no_modelfile_import: "There is no Modelfile, because Ollama's import of safetensors would not keep this model's {feature}. For Ollama, set export_format to gguf."
  no_modelfile_own_template: "There is no Modelfile, because Ollama gives this architecture a chat template of its own, and would build other prompts. Run the file with llama.cpp."
  no_modelfile_family: "There is no Modelfile, because Ollama is not known to import a {family} model from safetensors correctly. A gguf export has one for most architectures."
  repository_public: "The repository {name} is public, so anyone could read the upload. Make it private or choose another export_hub_model_id. To publish there, turn on export_allow_public."
  no_write_access: "Your token cannot write to {name}. Use a token with write access, and a repository of your own account or organization."
  audience_private: "The upload goes to the private repository {name}. Only {owner} can see it, or its members if it is an organization."
  audience_public: "The upload goes to the public repository {name}. Anyone can see and download it."
  carries_card: "It carries the chat template, and a model card with the run's name, its scores, its settings and the names of its datasets ({datasets}). It carries no rows, though the model can repeat text that it was trained on."
  carries_system: "It carries the whole system prompt: {text}"
  carries_tokens: "It carries the tokens that you added: {text}"
  carries_path: "It carries the path of the base model on this machine: {path}"
  new_version: "This becomes a new version of the model in {name}. The earlier one stays in the repository's history."
  title: "Write a model to deploy"

card:
  origin: "Fine-tuned from {base} with Tuneboard. The licences of the base model and of the data still apply."
  use: "Use"
  use_merged: "```python\nfrom transformers import pipeline\nchat = pipeline(\"text-generation\", \"{location}\")\nprint(chat([{{\"role\": \"user\", \"content\": \"Hello\"}}], do_sample=False)[0][\"generated_text\"][-1][\"content\"])\n```\n"
  use_adapter: "```python\nfrom peft import AutoPeftModelForCausalLM\nfrom transformers import AutoTokenizer, GenerationConfig\nmodel = AutoPeftModelForCausalLM.from_pretrained(\"{location}\")\nmodel.base_model.model.generation_config = GenerationConfig.from_pretrained(\"{location}\")\ntokenizer = AutoTokenizer.from_pretrained(\"{location}\")\n```\n"
  use_gguf: "```sh\nllama-server --model {file} --jinja --temp 0\n```\n"
  scored_before: "These are the scores of the run's own weights, with greedy answers."
  verification: "Verification"
  settings: "Training settings"
  setting: "Setting"
  value: "Value"
  use_text_classification: "```python\nfrom transformers import AutoModelForSequenceClassification, AutoTokenizer\nmodel = AutoModelForSequenceClassification.from_pretrained(\"{location}\")\ntokenizer = AutoTokenizer.from_pretrained(\"{location}\")\n```\n"
  use_image_text_to_text: "```python\nfrom transformers import AutoModelForImageTextToText, AutoProcessor\nmodel = AutoModelForImageTextToText.from_pretrained(\"{location}\")\nprocessor = AutoProcessor.from_pretrained(\"{location}\")\n```\n"
  use_audio_text_to_text: "```python\nfrom transformers import AutoModelForSeq2SeqLM, AutoProcessor\nmodel = AutoModelForSeq2SeqLM.from_pretrained(\"{location}\")\nprocessor = AutoProcessor.from_pretrained(\"{location}\")\n```\n"
  use_ollama: "```sh\nollama create my-model --file Modelfile\n```\n"
  prepare_images: "Other tools do not know the pixel limits that this model was trained with. To get the trained model's answers, prepare images and videos with the code below before you pass them to the processor."
  prepare_audio: "In training, each clip was the mean of its channels, at the sampling rate of the processor. The processor cuts a clip that is longer than the model can hear, so split such a clip first."

method:
  bits: "quantization_bit is {value}, but it must be 4 or 8, or empty for no quantization."
  excludes: "{key} cannot be combined with {other}. Turn one of them off."
  stacks_plain_lora: "create_new_adapter cannot be combined with {key}, because only plain LoRA adapters add up to one adapter. Export the earlier run as a merged model, and train on that."
  cannot_stack: "{adapter} cannot be stacked with other adapters, because it is not plain LoRA (it may be DoRA, OFT or unconverted PiSSA). Merge it into its base model, and use that as model_name_or_path."
  oft_size: "Exactly one of oft_rank and oft_block_size must be above 0. Set the other to 0."
  refused: "The adapter cannot be added to these layers. Change {key} or additional_target. peft says: {reason}"
  not_on_experts: "{key} does not work on a mixture's experts. Turn it off, or name other layers in lora_target, such as q_proj,k_proj,v_proj,o_proj."
  frozen_target: "{key} names {name}, which lies in a part of the model that is frozen. Unfreeze that part, or name another module."
  frozen_vocabulary: "New tokens need {name} to be trained, but it is frozen. Turn freeze_language_model off, or add no tokens."
  quantized_target: "additional_target names {name}, which is quantized and so cannot be trained whole. Name it in lora_target, or leave quantization_bit empty."
  quantized_already: "{name} is quantized already. Leave quantization_bit empty."
  needs_bitsandbytes: "quantization_bit needs bitsandbytes. Install it with: {command}"
  whole_and_lora: "One of the stacked adapters trains {name} whole, and another has LoRA on it. Change lora_target or additional_target, or merge the earlier adapter into its base model."
  pissa_rank: "With pissa_init, lora_rank can be at most {most}, the width of the narrowest adapted layer."
  no_reference: "The adapter in adapter_name_or_path rewrites its base model when it is loaded, as unconverted PiSSA does, so switching it off gives no reference model. Use its converted copy, or merge it into its base model."
  earlier_changed: "An adapter in adapter_name_or_path has changed since the checkpoint was saved. Put it back, or start a new run."
  nothing_trained: "These settings leave no weight to train. Check freeze_trainable_layers and the parts that are frozen."
  no_blocks: "No repeated layers were found in {name}, so freeze tuning cannot choose any. Use lora or full."
  no_rope: "{name} has no rotary position embeddings to scale. Set rope_scaling to none."
  cannot_resize: "The head of {name} cannot be given rows for new tokens. Remove add_tokens, add_special_tokens and resize_vocab."
  token_moved: "The adapter {adapter} was trained with {token} as token {id}, which is another token here. Use the model that it was trained on, and no adapter with other new tokens."
  damaged_changes: "{path} cannot be read ({reason}). Copy it again from the run that made this adapter."
  stacked: "A new adapter is trained on top of {names}. The saved adapter includes that one, so load it alone."
  rope_unneeded: "rope_scaling is not applied, because cutoff_len fits in the model's {length} positions."
  experts_not_quantized: "bitsandbytes does not quantize a mixture's stacked experts, which are most of this model. quantization_bit saves little memory."
  experts_without_pissa: "pissa_init does not apply to stacked experts and routers. Their adapters start at zero, as in LoRA."
  rope_without_length: "rope_scaling: {kind} would do nothing, because cutoff_len {cutoff} fits in the model's {length} positions. Set cutoff_len to the length that the model was trained with, or remove rope_scaling."
  untrainable_format: "{name} is stored in the {format} format, which the installed packages cannot train. Choose the model that it was made from, and set quantization_bit to 4 for about the same memory."

services:
  needs_extra: "{key}: {name} needs a package that is not installed. Run: {command}"

tracker:
  unknown: "report_to cannot be {name}. Choose among {known}, or write none."
  none_installed: "report_to is all, but no tracker is installed. Write none, or run: {command}"
  reporting: "Reporting to {name}: {place}"
  failed: "{name} failed, and gets no more of this run: {reason}. Training is not affected."
  died: "{name} ended unexpectedly, and gets no more of this run. Training is not affected."
  slow: "{name} did not finish within {seconds} seconds, and may lack part of this run. The run's own files are complete."

combination:
  refused: "{first} does not work together with {second}. Change one of them; docs/scaling.md lists what goes together."
  missing_extra: "{setting} needs a package that is not installed. Run: {command}"

scaling:
  too_few_gpus: "{processes} processes need as many GPUs, and this run can use {gpus}. Lower num_processes, choose more devices, or set devices to cpu."
  no_such_node: "node_rank is {rank}, but with nnodes {nodes} the machines are numbered below that, from 0."
  precisions_differ: "The devices of this run would compute in different precisions. Set compute_type to one that all of them have."
  fsdp2_too_old: "FSDP2 needs torch 2.13 or later for 4-bit weights, and this is {version}. Upgrade torch, or set backend to ddp or deepspeed."
  only_ddp: "{name} is stored in the {format} format, which FSDP2 and DeepSpeed cannot hold. Set backend to ddp, or choose the model that it was made from and set quantization_bit to 4."
  not_under_zero3: "ZeRO stage 3 cannot shard 8-bit weights, or quantized weights under DoRA. Set backend to fsdp2, or zero_stage to 2."
  host_is_device: "Without a GPU, offloading to the host's memory saves nothing. Only offload to disk does, on the single and ddp back ends."

deepspeed:
  missing: "The DeepSpeed file {path} does not exist. Correct deepspeed, or leave it out and set zero_stage and offload."
  malformed: "{path} is not a DeepSpeed configuration. It must be a JSON object whose zero_optimization has a stage from 0 to 3."
  refused: "{path} switches on {key}, which Tuneboard cannot keep exact. Remove it from the file."
  disagrees: "{path} sets {key} to {value}, which differs from the setting {setting}. Write \"auto\" in the file, and give the value as that setting."
  unknown_auto: "{path} has \"auto\" for {key}, and Tuneboard has no value for that. Write one, or remove the key."
  as_stage_2: "{path} asks for less than ZeRO stage 2. It runs as stage 2, which makes the same update in less memory."
  other_schedule: "The scheduler in {path} is not the one that lr_scheduler_type and the warm-up settings describe. Remove it from the file, and give the schedule as those settings."
  bad_value: "{path} sets {key} to {value}, which DeepSpeed cannot work with. Correct the value, or remove the key."
  hysteresis: "fp16.hysteresis in {path} has no effect. A step that overflows is repeated at a lower loss scale at once, so that its examples are not lost."
  lowered: "With offload to NVMe, {key} in {path} is lowered to {value}. This does not change what is learned."
  nvme_stage: "DeepSpeed offloads to NVMe only in ZeRO stage 3. Choose that stage, or offload to the host's memory (offload_to: cpu, or \"device\": \"cpu\" in a DeepSpeed file)."
  nvme_unbuilt: "DeepSpeed cannot build its extension for NVMe here. Install a C++ compiler and libaio with its headers (on Debian or Ubuntu: apt install g++ libaio-dev), or offload to the host's memory. DeepSpeed said: {reason}"
  nvme_folder: "DeepSpeed cannot swap to {path}: {reason}. Set nvme_path in a DeepSpeed file to a writable folder on a local disk that allows direct I/O."
  nvme_locked_memory: "DeepSpeed locks its buffers for NVMe in memory, and this process may not lock enough. Raise the limit with ulimit -l unlimited (in Docker: --ulimit memlock=-1), or offload to the host's memory."

ranks:
  failed: "Rank {rank} failed. {reason}"
  killed: "Rank {rank} was killed by {signal}, and the others were ended. If that was SIGKILL, the system may have run out of memory. Resume to go on from the last checkpoint."
  exited: "Rank {rank} ended with exit code {code}. What it printed says why."
  vanished: "Rank {rank} ended without a word, and the others were ended. Look at its machine, then resume to go on from the last checkpoint."
  hung: "Rank {rank} made no progress for {seconds} seconds while the others waited. The log shows where they were. If it was only slow, raise ddp_timeout and resume."
  all_hung: "No process made progress for {seconds} seconds. The log shows where each was. If they were only slow, raise ddp_timeout and resume."
  not_started: "torchrun could not run the processes ({reason}). On several machines, check master_addr and master_port."
  no_first_node: "No machine owns this run. Start it with node_rank 0 on one of them."
  folder_not_shared: "Rank {rank} cannot see {path}. All machines need the workspace on a shared disk, under the same path."

doctor:
  versions: "Versions"
  devices: "Devices"
  backends: "Back ends and extras"
  usable: "usable"
  install: "not installed: {command}"
  broken: "installed, but it does not load: {reason}"
  no_gloo: "this build of torch has no distributed support"
  device: "{name}: {memory} of memory, computes in {precision}"
  verifying: "Each path trains a tiny model in {precision}, and is compared with a plain loop"
  agrees: "agrees (largest difference {difference})"
  differs: "DIFFERS (largest difference {difference})"
  failed: "FAILED: {reason}"
  timing: "LoRA on a random Llama in {precision} is timed against the plain loop"
  speed: "{median} times its speed ({least} to {most} in {rounds} rounds); peak memory {ours} MiB against {plain} MiB"
  report_unwritable: "{path} cannot be written: {reason}. Give --report another path."

llamafactory:
  translated: "{key} is applied as {settings}."
  ignored:
    execution: "{key} is ignored: it only affects speed or memory, which Tuneboard manages itself."
    records: "{key} is ignored: it only affects what is logged or saved along the way."
    secret: "{key} is a secret, and is neither used nor stored. A hub's token goes in HF_TOKEN, MODELSCOPE_API_TOKEN or OPENMIND_HUB_TOKEN."
    harmless: "{key} is ignored: its value changes nothing."
    only_with: "{key} is ignored: it has no effect without {other}."
  all_ignored: "Ignored, since they cannot change the result: {keys}."
  refused: "{key} is not supported. The nearest alternative is {instead}."
  both: "{first}\n{second}"
  no_such_format: "This model has no chat template, and Tuneboard cannot write the format {name} for it. Set template to default or plain, or give the path of a Jinja file."
  other_format: "This model does not use the chat format {name}, so its own template is used."
  read_only: "{path} was made by LLaMA-Factory, and Tuneboard does not change it. Start a new run, from its weights if you like, with another output_dir."
  past_run: "LLaMA-Factory made this run. Tuneboard only reads it."
  not_resumable: "resume_from_checkpoint must be true or the newest checkpoint of the Tuneboard run in output_dir. To go on from other weights, give them as adapter_name_or_path or model_name_or_path."
  unknown_model: "{name} is not in the catalog. Enter its folder, or its name on the hub."
  only_scores: "This config only scores a model. Use Evaluate in the Models tab, or run it with tuneboard train."
  left_out: "The form leaves out what is not supported, so a run from it will differ."
  no_model: "Name a run, or give a config file or model_name_or_path."
  every_gpu: "As in LLaMA-Factory, this file trains on all {count} visible GPUs, and its batch is that of each. To use fewer, set devices; to keep the batch then, also set global_batch_size."

megatron:
  refuses: "backend: megatron does not work with {key}: {value}. Change {key}, or choose another back end."
  processes: "{processes} processes cannot be shared out: tensor_model_parallel_size × pipeline_model_parallel_size × context_parallel_size is {size}. Set num_processes so that the total is a multiple of {size}."
  family: "backend: megatron cannot train a {family} model. It takes these families: {families}. Choose another back end, such as fsdp2."
  feature: "backend: megatron cannot reproduce this model, whose config has {key}: {value}. Choose another back end, such as fsdp2."
  does_not_divide: "{key} cannot be {value}, which does not divide this model's {name} ({size}). Choose a size that does."
  fp8_needs: "fp8 needs Transformer Engine, an Ada, Hopper or newer GPU, packed input and compute_type: bf16. Turn fp8 off, or install it with: {command}"
  fp8_width: "fp8 needs matrices whose widths are multiples of {multiple}, and one here would be {width}. Lower tensor_model_parallel_size, or turn fp8 off."
  expert_processes: "{processes} processes cannot be shared out: expert_model_parallel_size must divide the processes of each pipeline stage. Set num_processes so that the total is a multiple of {size}."
  no_experts: "This model has no experts to divide. Set expert_model_parallel_size: 1."
  only_dense_text: "{key} works only with a text model that has no experts. Set {key}: 0."
  short_stage: "This model's vision tower feeds its first {layers} layers, which must all be in the first pipeline stage. Lower pipeline_model_parallel_size."
  adapter: "backend: megatron cannot run this adapter's {name}. It takes plain LoRA on the layers' projections, routers and experts, and on the vision tower. Change lora_target or additional_target, or choose another back end."
  reference: "This adapter trains {name} whole, and backend: megatron keeps no original of it for the reference model. Set ref_model to the base model, or choose another back end."

optimizer:
  bad_multiplier: "{key} cannot use \"{entry}\". Give each name once, with a factor above 0, such as connector: 10, score: 5."
  nesterov_needs_momentum: "{key} needs a momentum above 0. Set momentum, for example to 0.9."
  no_match: "{key} names {pattern}, which matches no trained parameter. Their names are made of: {known}."
  nothing_for_muon: "Muon works on the matrices of hidden linear layers, and this run trains none. Choose another optim."
  unused_embedding_rate: "loraplus_lr_embedding has no effect while loraplus_lr_ratio is blank."
  no_balancing_loss: "moe_aux_loss_coef has no effect: this model has no balancing loss of its own."
  no_router_output: "moe_aux_loss_coef is set, but no layer of this model routes tokens to experts. Leave it blank."
  no_target: "{key} names {name}, which is in the name of no trained linear layer. Those are: {known}."
  nothing_for_badam: "BAdam works on transformer blocks, and this run trains none. Turn use_badam off."
  no_such_block: "badam_start_block is {block}, and the trained blocks are numbered from 0 to {last}. Choose one of those."
  no_clipping: "max_grad_norm has no effect: layer-wise updates are made before the gradient's norm is known. To clip, turn galore_layerwise or apollo_layerwise off."

groups:
  title: "Parameter groups"
  summary: "{trained} of {total} parameters are trained. Rates are those at the top of the schedule."
  members: "Parameters"
  count: "{count} parameters"
  rate: "Rate"
  weight_decay: "Decay"
  by_adamw: "by AdamW"
  plot: "Rate by layer"
  axis: "0 is the embeddings, 1 the first block, and so on up to the final norm and the head."
  unscaled: "no layer decay"

reshard:
  source: {label: "Checkpoint", help: "A folder in Meta's format or in that of transformers. It is only read."}
  destination_help: "A new or empty folder."
  to: {label: "Format to write", help: "Meta has params.json and a .pth file for each rank. Transformers (hf) is what Tuneboard trains."}
  shards: {label: "Shards", help: "Model-parallel ranks for Meta, by default as in the source. Files for transformers, by default up to about 4 GB each."}
  experts: {label: "Experts", help: "For a transformers MoE: stacked as in memory, or separate, with tensors named for each expert."}
  name: {label: "Folder name", help: "A new folder under exports/. Made from the checkpoint's name if blank."}
  choice:
    meta: "Meta"
    hf: "Transformers"
    keep: "As they are"
    stacked: "Stacked"
    separate: "Separate"
  start: "Reshard"
  abort: "Abort"
  empty_title: "Reshard or convert a checkpoint"
  empty: "Split a Meta checkpoint over another number of ranks, make a Meta download ready for fine-tuning, or send a tuned model back. The new folder appears only when it is whole."
  checking: "Checking the shards"
  written: "{percent}% done"
  done: "Wrote {path}"
  aborted: "The resharding was aborted, and left nothing behind."
  busy: "Another resharding is running. Wait for it, or abort it."
  failed: "{path} was not written: {reason}"
  bad_choice: "{name} cannot be {value}. Choose from: {choices}."
  bad_shards: "shards cannot be {value}. Give a whole number, 1 or more."
  bad_path: "A path cannot be used: {reason}"
  not_checkpoint: "{path} is not a checkpoint's folder. Give the folder that holds params.json and consolidated.00.pth, or config.json and the weights."
  adapter: "{path} holds only an adapter. Merge it first, with tuneboard export, and reshard the export."
  inside_source: "{path} is inside the source, which is never changed. Choose a folder elsewhere."
  exists: "{path} already exists, and resharding never overwrites. Choose a new folder."
  cannot_create: "{path} cannot be made: {reason}. Choose another folder."
  no_room: "The output needs {needed} GB, and {path} has {free} GB free. Free some space, or choose another disk."
  experts_need_hf: "experts applies only from transformers to transformers. Leave it out, or give a transformers folder and --to hf."
  bad_rank: "rank {rank} and world_size {size} do not go together. Give both, with 0 <= rank < world_size, or neither."
  no_fairscale: "Finding the calling rank needs fairscale. Run: {command}"
  no_groups: "fairscale's model-parallel groups are not set up. Call initialize_model_parallel first, or give rank and world_size."
  not_object: "{path} holds no JSON object. Restore the file that came with the model."
  bad_value: "{key} in {path} cannot be used: {reason}. Correct it and try again."
  uneven_heads: "n_kv_heads in {path} does not divide n_heads. Correct it and try again."
  no_expert_count: "{name} holds experts, but params.json has no moe_args.num_experts. Add it."
  bad_index: "{path} has no weight_map from tensors to files. Restore the file that came with the model."
  quantized: "{path} is quantized, and its scales cannot be carried over. Start from the unquantized model."
  missing_shard: "{path} is missing. Restore it, or download the checkpoint again."
  too_few_shards: "{path} is missing: the shapes and params.json call for {expected} shards, and there are {found}. Restore the rest, or correct params.json."
  too_many_shards: "{path} is one too many: the shapes and params.json call for {expected} shards, and there are {found}. Remove the strays, or correct params.json."
  repeated_shard: "{path} and {other} have the same number. Remove one."
  broken_shard: "{path} is cut off or is not a checkpoint: {reason}. Download or copy it again."
  unsafe_shard: "{path} holds something other than tensors and plain values ({name}). Loading it could run code, so it was not loaded. Get a copy that has only the weights."
  not_state_dict: "{path} is not a state dict. It must map each tensor's name straight to the tensor."
  unmappable: "{name} in {path} is not stored as a plain tensor, or the file was repacked. Save it again with torch.save."
  lacks_tensor: "{path} lacks {name}, which {other} has. Check that all files come from one checkpoint."
  other_shape: "{name} is {found} in {path}, but {expected} in {other}. Check that all shards come from one checkpoint."
  copies_differ: "{name} differs between {other} and {path}, where both should hold the same values. Check that all shards come from one checkpoint, in the right order."
  unknown_tensor: "{name} differs between {other} and {path}, and how it is split is not known. Remove it, or rename it to a known tensor."
  against_params: "{name} in {path} is {found}, which does not fit the heads and experts of params.json over {shards} shards. Check that no shard is missing and that params.json is this model's."
  impossible_size: "The model cannot be split into {shards} shards: {name} has {what}. Choose another number of shards."
  unit:
    width: "a size of {count}, which that does not divide"
    query_heads: "{count} attention heads (n_heads), which that does not divide"
    kv_heads: "{count} KV heads (n_kv_heads), and one number must divide the other"
    vision_heads: "{count} vision heads, which that does not divide"
  too_many_files: "{count} tensors cannot fill {shards} shards. Choose fewer."
  other_family: "{path} describes a {family} model, and Meta's format is written only for: {known}."
  not_in_meta: "{path} sets {feature}, which Meta's format cannot express. Keep this model in the format of transformers."
  not_dense: "{path} sets {feature}, and only dense Llama models are converted to transformers. It can still be resharded with --to meta."
  model_lacks: "{path} lacks the tensor {name}. Check that the checkpoint is whole, and that its description is its own."
  model_shape: "{name} in {path} is {found}, where the model needs {expected}. Check that the checkpoint is whole, and that its description is its own."
  no_place: "{path} holds the tensor {name}, which has no place in the result. Remove it if the model does not need it."
  expert_family: "{path} is a {family} model, and experts are rearranged only for: {known}."
  bad_stack: "{name} in {path} is {found}, which is not a stack of {count} experts. Check config.json."
  no_protobuf: "Reading {path} needs protobuf. Run: {command}"
  taken_as_replicated: "Every shard got a whole copy of {count} tensors whose layout is not known, such as {name}. Check that the model's code expects that."
  repeated_heads: "Each of the {heads} KV heads is repeated on neighbouring ranks. Code that does not repeat heads itself, such as llama-models, must be built with n_kv_heads={shards}."
  beyond_metas_code: "Meta's own Llama 3 code does not follow this model's {features}, so it will give other logits than transformers. Converting back loses nothing."
  no_meta_tokenizer: "The source has no tokenizer.model. If the code that loads the result needs one, copy it from the original download."
  no_tokenizer: "{path} has no tokenizer.model, so the result has no tokenizer. Before training, copy in tokenizer.json and tokenizer_config.json from the model's Hugging Face edition."
  bad_tokenizer: "{path} could not be converted ({reason}). Before training, copy in tokenizer.json and tokenizer_config.json from the model's Hugging Face edition."
  other_tokenizer: "{path} has {found} tokens and the model has {expected}, so it was not converted. Before training, copy in tokenizer.json and tokenizer_config.json from the model's Hugging Face edition."
  base_tokenizer: "Converted {path} with no chat template, since the name {name} suggests a base model. If it is a chat model, put Instruct in that folder's name and convert again."
  chat_tokenizer: "Converted {path} with Meta's chat format, since the folder's name suggests a chat model. The template does not render tool definitions or calls."
  stacked_only: "transformers loads GPT-OSS only with stacked experts. To load this result there, convert it again with --experts stacked."
  bad_checksum: "{path} does not match its MD5 sum in checklist.chk, so it is damaged or was changed. Download it again. If you changed it on purpose, remove its line from checklist.chk."
  title: "Change a checkpoint's layout"

stage:
  no_classifier: "{name} cannot become a reward model, because transformers has no text classifier with a score head for the family {family}. Choose another model."
  adapter_has_no_head: "The adapter {name} belongs to a language model, so a reward model cannot continue it. Set create_new_adapter: true to train a new one on top of it."
  reward_adapter: "The adapter {name} belongs to a reward model, which scores answers and writes none. Use it with stage: rm."
  reward_model_cannot: "{name} is a reward model, which scores answers and writes none, so {action} does not work with it. Load it with transformers' AutoModelForSequenceClassification."
  reward_model_compared: "{name} is a reward model, which scores answers and writes none. It can be scored only with stage: rm, on preference pairs."
  no_rewards: "{name} is a language model, so stage rm has no rewards of its own to score. Choose a reward model, or another stage."
  reference_unused: "pref_loss: {loss} uses no reference model. Leave ref_model out, or choose sigmoid, hinge or ipo."
  no_weight: "kto_chosen_weight and kto_rejected_weight are both 0, so no feedback would be learned. Raise one of them."
  one_kind_of_feedback: "All training rows carry the same verdict. KTO learns best from both good and bad answers; check the kto_tag column."
  reference_tokenizer: "The reference model {reference} has another vocabulary than {name}, so their probabilities cannot be compared. Choose a ref_model with the same tokenizer."
  reference_not_finite: "The reference model gives row {row} of {file} a probability that is not a number. Try compute_type fp32, or another ref_model."
  reference_again: "The stored reference log-probabilities are missing or do not fit this run, so they are computed again."
  no_reference: "{name} was not trained here, so its reference model is not known. Give ref_model, or pref_loss: simpo for scores that need none."
  dropout_off: "lora_dropout has no effect in stage {stage}, which turns dropout off so that the model and its reference are comparable."
  scored_as_sft: "No row of {dataset} suits stage {stage}, so it is scored as in supervised fine-tuning."
  other_vocabulary: "{base} and {tuned} have different vocabularies, so their losses on raw text cannot be compared. Score each alone, with --against none."

curve:
  pair_accuracy: "Pair accuracy"
  likelihood_accuracy: "Chosen is likelier"
  feedback_accuracy: "Feedback accuracy"
  reward_margin: "Reward margin"
  reward_chosen: "Reward, good answers"
  reward_rejected: "Reward, bad answers"
  sft_loss: "Loss on chosen answers"
  kl: "KL from the reference"
  perplexity: "Perplexity"
  reward: "Reward"
  reward_std: "Spread of rewards"
  completion_length: "Completion length"
  cut_off_share: "Share cut off"
  entropy: "Entropy"
  no_signal_share: "Share of prompts with equal rewards"
  clip_share: "Share of tokens clipped"
  value_loss: "Value loss"
  sampler_drift: "Sampler against trainer"
  training: "Training"
  validation: "Validation"
  cross_entropy: "Cross-entropy"

online:
  no_reward: "Stage {stage} needs a reward. Set reward_funcs to FILE.py:FUNCTION or to any of: {known}."
  unknown_reward: "reward_funcs has {name}, which is no reward. Write FILE.py:FUNCTION, or one of: {known}."
  reward_twice: "reward_funcs names {name} twice. Name it once, and give it more weight in reward_weights."
  one_weight_each: "reward_weights has {weights} numbers for {rewards} rewards. Give one for each."
  bad_value: "{key} cannot be read: {reason}. Correct it."
  no_such_function: "{path} has no function {name}. Correct its name in reward_funcs."
  file_in_run: "{path} lies in a run's folder, which may come from anyone, so it is not run. Read it, copy it into the workspace, and name that copy in reward_funcs."
  cannot_import: "{path} cannot be imported: it {reason}. Correct the file; the run's log has the traceback."
  reward_failed: "The reward {name} failed on row {row} of {file}: it {cause}."
  can_resume: "{reason} The steps before are saved. Correct the cause, and resume the run."
  cause.raised: "raised {error}"
  cause.hung: "did not return within reward_timeout, {seconds} seconds"
  cause.exited: "ended its process"
  cause.not_a_list: "returned {value}, which is not a list with a reward for each completion"
  cause.wrong_count: "returned {returned} rewards for {count} completions"
  cause.not_a_number: "returned {value}, where a finite number or None is needed"
  needs_answers: "The reward {name} compares with each row's own answer, and the rows have none. Map that column, as in columns: {{response: NAME}}, or choose another reward."
  calls_unreadable: "Tool calls cannot be read back from the chat template of {name}, so the reward tool_call would always be 0. Choose another template or reward."
  not_a_reward_model: "reward_model is {name}, which is a language model and gives no scores. Train one with stage: rm, or use it as judge_model."
  greedy: "Stage {stage} learns from answers that are drawn at random, so temperature must be at least {least}. Leave it blank."
  raw_text: "It is raw text, and this stage needs a prompt. Map the column as prompt."
  unscored: "No reward applied to a completion of row {row} of {file}. Nothing is learned from such completions, and they count towards no mean."
  no_grade: "The judge gave no readable grade for {count} of {total} completions, which get no reward from it. If that is many, choose a stronger judge_model."
  no_signal: "In {count} batches in a row, no completion that is trained earned more or less than the others of its prompt, so the reward taught nothing. The task may be too hard or already learned, or the reward may be wrong: look at the rollouts."
  drift: "At step {step}, the log-probabilities of sampling and of training differ by {difference} a token, which is more than rounding. The update is then biased. Try compute_type: fp32 or layout: padded."
  out_of_memory: "Memory ran out while completions were sampled. Resume with a lower per_device_eval_batch_size or max_new_tokens, or with offload: optimizer."
  written_teacher: "The teacher {name} is an endpoint or has another vocabulary, so it teaches by its written answers, in place of the rows' own. lmbda and beta have no effect."
  no_usable_answers: "The teacher gave no answer that can be trained to any of the first {count} prompts. An endpoint or a text-only teacher cannot answer rows with images, video or audio, and a teacher that reasons may need a higher max_new_tokens. Change that, or choose another teacher_model."
  unusable_answer: "The teacher gave no answer that can be trained to row {row} of {file}, so it is left out. Further such rows are not named."
  open_rows_unscored: "{count} held-out rows have no answer to compare with, so they are not scored. The run's validation loss measures them against the teacher."
  sends_rows: "{key} is on another machine, {host}. The run sends it the prompts, and to a judge also the completions and the rows' answers."
  scored_by_reward: "A run of stage {stage} is scored by its rewards, so {key} would have no effect. Add stage=sft to compare its answers with the rows' own."

trial:
  no_rewards: "Stage {stage} has no rewards to try. Set stage to grpo or ppo."
  all_equal: "Within each prompt, all completions got the same reward, so they would teach nothing. Add a reward that gives partial credit, use easier prompts, or fine-tune on examples first."
  cut_off: "{count} of {total} completions were cut off at {limit} tokens, so their rewards are those of unfinished answers. Raise max_new_tokens, unless the model is meant to learn brevity."
  bad_answers: "The data's own answer scores badly in {count} of {total} rows, such as row {row} of {file}. The reward may be looking for something else than you mean."
  prompt: "Row {row} of {file}: {prompt}"
  own_answer: "[the row's own answer] {answer}"
  cut: "{text} [cut off]"

reward:
  exact_match: {label: "Exact match", help: "The answer, after any reasoning, is the row's own."}
  math: {label: "Maths answer", help: "The result equals the row's own, however it is written."}
  regex: {label: "Regular expression", help: "The completion contains a pattern."}
  json_schema: {label: "JSON schema", help: "The answer is JSON that satisfies a schema."}
  tool_call: {label: "Right tool call", help: "The calls have the names and arguments of the row's own."}
  length: {label: "Length", help: "The completion ends within a number of tokens."}
  reasoning_format: {label: "Reasoning format", help: "The completion reasons, closes its reasoning, answers and ends."}
  reward_model: {label: "Reward model", help: "The score of a model that was trained on preferences."}
  judge: {label: "Judge", help: "The grade, from 0 to 1, that another language model gives."}

vision:
  limits_crossed: "{key} is below {low}, which is {least}. Raise the first or lower the second."
  all_frozen: "With {key}, nothing is left to train. Turn off freeze_vision_tower or freeze_multi_modal_projector."
  only_language_model: "freeze_language_model would leave nothing of {name} to train, because it is trained on text only. Turn it off."
  no_processor: "{name} has no preprocessor_config.json, so it cannot take images or audio. Copy that file from the model that it was made from."
  bad_processor: "The processor's settings of {name} cannot be used: {reason}. Copy preprocessor_config.json from the model that it was made from."
  no_placeholder: "The config of {name} marks images or audio with token {id}, which its tokenizer lacks. Use the tokenizer that belongs to this model."
  needs_av: "Reading video and audio files needs PyAV: {command}"
  changed: "Row {row} of {file}: {name} was changed or removed after the data was read. Put it back, then resume."
  changed_in_chat: "{name} was changed or removed. Attach it again."
  differs: "With an image or audio, Tuneboard's forward pass does not agree with the model's own, so the results could not be trusted. {reason}"
  text_only: "This model takes only text here. Images and video need a model that sees them, such as Qwen3.5. Audio needs one such as Qwen2-Audio."
  no_video: "This model takes images but no video."
  unreadable: "{name} cannot be read as an image or a video: {reason}"
  left_out: "The chat template leaves out an image, a video or audio, or repeats one."
  caption:
    image: "{name} · {tokens} tokens"
    video: "{name} · {frames} frames · {tokens} tokens"

audio:
  family: "{name} is an audio model of the type {family}, which Tuneboard cannot run. Choose a model of one of these types: {families}."
  other_rate: "{key} is {rate}, but {name} hears only at {own} Hz. Leave it empty: every file is resampled to the model's rate."
  unreadable: "{name} cannot be read as audio: {reason}"
  too_long: "{name} lasts {seconds} seconds or more, and this model hears at most {most}. Split it into shorter clips."
  too_short: "{name} lasts {seconds} seconds, which is too short for the model to hear. Replace it or remove the row."
  bad_samples: "Its audio must have a sampling_rate, and an array of samples between -1 and 1, or one such array for each channel."
  no_prompt: "It has audio and a text, but no prompt. Give it one with columns: {{prompt: '{{{audio}}}Transcribe this.', response: {text}}}"
  not_heard: "This model takes no audio here. Audio needs a model such as Qwen2-Audio."
  no_images: "This model takes audio, but no images or video."
  caption: "{name} · {seconds} s · {tokens} tokens"

workspace:
  full: "The disk is full at {path}. Nothing was lost: free some space and try again."
  read_only: "{path} cannot be used: {reason}. Make it writable, or set TUNEBOARD_HOME to a folder that is."

provenance:
  moved: "The run {run} started from {name}, which is not there. If it has moved, repeat the command with {key}=NEW_PATH; the same weights are accepted anywhere."
  changed: "The weights in {name} have changed: they are not those that the run {run} started from, so its results do not hold for them. Put the earlier weights back, or give their folder as {key}."
  trained_further: "The weights in {name} have changed since the run {run} started from them, so its results do not hold for them. The earlier ones are still there: give {key}={path}."
  changed_on_hub: "The weights of {name} have changed since the run {run} started from them, so its results do not hold for them. It used commit {commit}: give that as model_revision, or download it and give its folder as {key}."
  second_changed: "The weights of {name} have changed since the run {run} began to use it as {key}, so the run cannot resume. Put the earlier weights back, or start a new run from this one."
  repeat_differs: "This run repeats an earlier one, but {difference}."
  resume_differs: "The run goes on, but {difference}."
  other_weights: "the weights of {name} differ"
  other_data: "the data in {name} differs"
  other_version: "{name} is {new} where it was {old}"
  other_hardware: "the hardware is {new} where it was {old}"

hub:
  forbidden: "{hub} refuses access to {name} (403): {reason}. If it is gated, accept its licence on its page. Check that the token in {token} may read it."
  rate_limited: "{hub} has had too many requests, and does not give {name} now (429): {reason}. {wait} A token in {token} may raise the limit."
  wait_seconds: "Try again in {seconds} seconds."
  wait_unknown: "It does not say for how long, so try again in a few minutes."
  names_outside: "The dataset {name} comes from a hub and names {path}, which is not part of its own download. It is not read. If you want that data, name it yourself in dataset."

job:
  crashed: "The job failed: {reason}. The details are in {log}."
  interrupted: "The job's processes were ended before it finished. Start it again. Its output is in {log}."
  target_in_use: "Another job is writing {path}. Wait for it, abort it, or choose another folder."
  export_to: "the export to {path}"
  reshard_to: "the resharding to {path}"
  expand_to: "the expansion to {path}"

lease:
  busy: "The device is not free: {who}"
  chat: "tuneboard chat has it, for {name} (process {pid}). End that chat first."
  dashboard: "the dashboard's chat has it, for {name} (process {pid}). Click Unload there."
  in_the_way: "The run {name} is waiting for this device, and starts when this command ends."
  queued: "the run {name} is in line for it and goes first. Wait for it, or abort it."
  running: "the run {name} is using it. Wait for it, or stop it."
  serve: "tuneboard serve has it, for {name} (process {pid}). End that server first, in its terminal or in the dashboard."
  unknown: "another Tuneboard process has it. Try again in a moment."
