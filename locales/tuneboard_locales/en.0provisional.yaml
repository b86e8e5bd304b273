command:
  reshard: '-'
field:
  add_special_tokens:
    help: '-'
    label: add_special_tokens
  add_tokens:
    help: '-'
    label: add_tokens
  cache_dir:
    help: '-'
    label: cache_dir
  context_parallel_size:
    help: '-'
    label: context_parallel_size
  create_new_adapter:
    help: '-'
    label: create_new_adapter
  ddp_timeout:
    help: '-'
    label: ddp_timeout
  deepspeed:
    help: '-'
    label: deepspeed
  double_quantization:
    help: '-'
    label: double_quantization
  dpo_label_smoothing:
    help: '-'
    label: dpo_label_smoothing
  fp8:
    help: '-'
    label: fp8
  freeze_extra_modules:
    help: '-'
    label: freeze_extra_modules
  freeze_language_model:
    help: '-'
    label: freeze_language_model
  freeze_multi_modal_projector:
    help: '-'
    label: freeze_multi_modal_projector
  freeze_trainable_layers:
    help: '-'
    label: freeze_trainable_layers
  freeze_trainable_modules:
    help: '-'
    label: freeze_trainable_modules
  freeze_vision_tower:
    help: '-'
    label: freeze_vision_tower
  hub_name:
    help: '-'
    label: hub_name
  image_max_pixels:
    help: '-'
    label: image_max_pixels
  image_min_pixels:
    help: '-'
    label: image_min_pixels
  kto_chosen_weight:
    help: '-'
    label: kto_chosen_weight
  kto_rejected_weight:
    help: '-'
    label: kto_rejected_weight
  layer_decay:
    help: '-'
    label: layer_decay
  loraplus_lr_ratio:
    help: '-'
    label: loraplus_lr_ratio
  master_addr:
    help: '-'
    label: master_addr
  master_port:
    help: '-'
    label: master_port
  media_dir:
    help: '-'
    label: media_dir
  model_revision:
    help: '-'
    label: model_revision
  module_dropout:
    help: '-'
    label: module_dropout
  moe_aux_loss_coef:
    help: '-'
    label: moe_aux_loss_coef
  momentum:
    help: '-'
    label: momentum
  neftune_noise_alpha:
    help: '-'
    label: neftune_noise_alpha
  nesterov:
    help: '-'
    label: nesterov
  nnodes:
    help: '-'
    label: nnodes
  node_rank:
    help: '-'
    label: node_rank
  offload:
    help: '-'
    label: offload
  offload_to:
    help: '-'
    label: offload_to
  oft_block_size:
    help: '-'
    label: oft_block_size
  oft_rank:
    help: '-'
    label: oft_rank
  oft_target:
    help: '-'
    label: oft_target
  pipeline_model_parallel_size:
    help: '-'
    label: pipeline_model_parallel_size
  pissa_init:
    help: '-'
    label: pissa_init
  pissa_iter:
    help: '-'
    label: pissa_iter
  pref_beta:
    help: '-'
    label: pref_beta
  pref_ftx:
    help: '-'
    label: pref_ftx
  pref_loss:
    help: '-'
    label: pref_loss
  quantization_bit:
    help: '-'
    label: quantization_bit
  quantization_type:
    help: '-'
    label: quantization_type
  rdzv_id:
    help: '-'
    label: rdzv_id
  ref_model:
    help: '-'
    label: ref_model
  ref_model_adapters:
    help: '-'
    label: ref_model_adapters
  report_to:
    help: '-'
    label: report_to
  resize_vocab:
    help: '-'
    label: resize_vocab
  rope_scaling:
    help: '-'
    label: rope_scaling
  run_name:
    help: '-'
    label: run_name
  sequence_parallel:
    help: '-'
    label: sequence_parallel
  simpo_gamma:
    help: '-'
    label: simpo_gamma
  tensor_model_parallel_size:
    help: '-'
    label: tensor_model_parallel_size
  use_dora:
    help: '-'
    label: use_dora
  use_rslora:
    help: '-'
    label: use_rslora
  video_fps:
    help: '-'
    label: video_fps
  video_max_pixels:
    help: '-'
    label: video_max_pixels
  video_maxlen:
    help: '-'
    label: video_maxlen
  video_min_pixels:
    help: '-'
    label: video_min_pixels
  zero_stage:
    help: '-'
    label: zero_stage
