# The keys of LLaMA-Factory 0.9.5, of the transformers arguments that it inherits, and of their older releases.
# Those that it has added since for Megatron Bridge and HyperParallel are here too, to be refused by name.
# A key that is a setting is applied whatever this file says, and keys.py has those that become other settings.

# Older or other names of a key.
renamed:
  dpo_beta: pref_beta
  dpo_ftx: pref_ftx
  dpo_loss: pref_loss
  evaluation_strategy: eval_strategy
  image_dir: media_dir
  image_resolution: image_max_pixels
  max_completion_length: max_new_tokens
  new_special_tokens: add_special_tokens
  no_cuda: use_cpu
  teacher_model_name_or_path: teacher_model
  video_resolution: video_max_pixels

# Any value leaves the trained weights as they are. By reason. keys.py refuses an accelerator_config that would not.
ignored:
  execution: [
    accelerator_config, account_for_embedding_in_pipeline_split, account_for_loss_in_pipeline_split,
    activation_checkpointing, activation_checkpointing_kwargs, apply_rope_fusion, auto_find_batch_size,
    batch_eval_metrics, bf16_full_eval, bias_activation_fusion, cross_entropy_loss_fusion, data_shared_file_system,
    dataloader_in_order, dataloader_multiprocessing_context, dataloader_num_workers, dataloader_persistent_workers,
    dataloader_pin_memory, dataloader_prefetch_factor, ddp_backend, ddp_broadcast_buffers, ddp_bucket_cap_mb,
    ddp_find_unused_parameters, ddp_static_graph, enable_liger_kernel, eval_accumulation_steps, eval_do_concat_batches,
    eval_use_gather_object, export_device, flash_attn, fp16_backend, fp16_full_eval, fp16_opt_level, fp8_backend,
    fp8_enable_fsdp_float8_all_gather, fsdp_config, fsdp_min_num_params, fsdp_transformer_layer_cls_to_wrap,
    full_determinism, gradient_checkpointing_kwargs, half_precision_backend, infer_backend, jit_mode_eval, label_names,
    liger_kernel_config, local_rank, low_cpu_mem_usage, masked_softmax_fusion, moe_grouped_gemm,
    moe_shared_expert_overlap, moe_token_dispatcher_type, offload_folder, overwrite_cache, preprocessing_batch_size,
    preprocessing_num_workers, quantization_device_map, recompute_method, recompute_num_layers, remove_unused_columns,
    sglang_config, sglang_lora_backend, sglang_maxlen, sglang_mem_fraction, sglang_tp_size, tf32, torch_compile,
    torch_compile_backend, torch_compile_mode, torch_empty_cache_steps, transformer_impl, upcast_layernorm,
    upcast_lmhead_output, use_cache, use_fast_tokenizer, use_hyper_parallel, use_kv_cache, use_liger_kernel,
    use_reentrant_gc, use_unsloth, use_unsloth_gc, use_v1_kernels, virtual_pipeline_model_parallel_size, vllm_config,
    vllm_enforce_eager, vllm_gpu_util, vllm_max_lora_rank, vllm_maxlen]
  records: [
    badam_verbose, compute_accuracy, debug, disable_tqdm, enable_jit_checkpoint, enable_torch_profiler,
    eval_on_each_dataset, eval_on_start, export_hf_on_finish, export_legacy_format,
    include_effective_tokens_per_second, include_for_metrics, include_inputs_for_metrics,
    include_num_input_tokens_seen, include_tokens_per_second, log_level, log_level_replica, log_on_each_node,
    logging_dir, logging_first_step, logging_nan_inf_filter, pissa_convert, plot_loss, prediction_loss_only,
    print_param_status, profile_modules, profiler_active_steps, profiler_output_dir, profiler_profile_memory,
    profiler_record_shapes, profiler_repeat, profiler_wait_steps, profiler_warmup_steps, profiler_with_stack, project,
    ray_run_name, ray_storage_path, restore_callback_states_from_checkpoint, save_on_each_node, save_safetensors,
    skip_memory_metrics, swanlab_logdir, swanlab_mode, swanlab_project, swanlab_run_name, swanlab_workspace,
    trackio_bucket_id, trackio_space_id, trackio_static_space_id, use_swanlab]
  secret: [
    hf_hub_token, hub_token, ms_hub_token, om_hub_token, push_to_hub_token, swanlab_api_key, swanlab_lark_secret,
    swanlab_lark_webhook_url]

# Keys that matter only to another command, or to something that is refused below.
only_with:
  "tuneboard export": [export_dir, export_hub_model_id, export_size, infer_dtype]
  "tuneboard eval": [do_sample]
  export_quantization_bit: [export_quantization_dataset, export_quantization_maxlen, export_quantization_nsamples]
  group_by_length: [length_column_name]
  push_to_hub: [hub_always_push, hub_model_id, hub_private_repo, hub_revision, hub_strategy]
  task: [download_mode, lang, n_shot, task_dir]
  use_kt: [
    kt_expert_checkpoint_path, kt_lora_expert_intermediate_size, kt_lora_expert_num, kt_use_lora_experts,
    kt_weight_path]

# The nearest alternative, then the values that change nothing. A blank value never does.
refused:
  adapter_folder: [adapter_name_or_path]
  # It moves a constant factor to the other side of a limit on growth, which that factor does not affect.
  apollo_scale_front: [apollo_scale, true, false]
  average_tokens_across_devices: ["average_tokens_across_devices: true", true]
  batch_size: [per_device_train_batch_size]
  calculate_per_token_loss: ["calculate_per_token_loss: true", true]
  crop_to_patches: [image_max_pixels, false]
  data_seed: [seed]
  dataloader_drop_last: [max_samples, false]
  eval_delay: [eval_steps, 0]
  export_quantization_bit: ["export_format: gguf, gguf_type: q4_k_m"]
  extra_config: ["backend: megatron"]
  generation_config: [max_new_tokens]
  generation_max_length: [max_new_tokens]
  greater_is_better: ["metric_for_best_model: eval_loss", false]
  group_by_length: ["layout: packed", false]
  hyper_parallel_args: ["backend: fsdp2, global_batch_size"]
  hyper_parallel_cp_size: [context_parallel_size, 1]
  ignore_data_skip: ["adapter_name_or_path: CHECKPOINT", false]
  ignore_pad_token_for_loss: [train_on_prompt, true]
  image_do_pan_and_scan: [image_max_pixels, false]
  init_special_tokens: ["init_special_tokens: noise_init", noise_init]
  label_smoothing_factor: [neftune_noise_alpha, 0]
  max_length: ["cutoff_len, max_new_tokens", 1024]
  megatron_pretrained_checkpoint: [model_name_or_path]
  metric_for_best_model: ["metric_for_best_model: eval_loss", loss, eval_loss]
  mixed_precision: [compute_type]
  mixture_of_depths: ["finetuning_type: full"]
  new_special_tokens_config: [add_special_tokens]
  parallelism_config: [backend]
  pref_bco_weight: [pref_ftx, 0]
  preserve_thinking: ["template: FILE.jinja", false]
  push_to_hub: ["tuneboard export --export_hub_model_id", false]
  quantization_method: ["quantization_method: bnb", bnb, bitsandbytes]
  ref_model_quantization_bit: [ref_model]
  repetition_penalty: ["tuneboard eval, predict, chat", 1]
  reward_model_quantization_bit: [reward_model]
  reward_model_type: ["reward_funcs: FILE.py:FUNCTION", lora, full, oft]
  save_dir: [output_dir]
  shift_attn: [rope_scaling, false]
  skip_special_tokens: ["skip_special_tokens: true", true]
  sortish_sampler: ["layout: packed", false]
  split_special_tokens: ["split_special_tokens: false", false]
  task: [tuneboard eval]
  tool_format: ["template: FILE.jinja"]
  top_k: [top_p, 0, 50]
  train_from_scratch: [model_name_or_path, false]
  train_sampling_strategy: [disable_shuffling, random]
  use_audio_in_video: ["use_audio_in_video: false", false]
  use_kt: ["offload: weights", false]
  use_megatron_bridge: ["backend: megatron", false]
  use_packed_sequences: [packing, false]

# Other names for a setting's value. A paged optimizer differs only in where it keeps its state.
same_values:
  optim:
    adamw_torch: [adamw_apex_fused, adamw_hf, adamw_torch_npu_fused, adamw_torch_xla, paged_adamw_32bit]
    adamw_8bit: [adamw_bnb_8bit, adamw_torch_8bit, paged_adamw_8bit]
  # 0.9.1 wrote a switch.
  report_to: {all: [true], none: [false]}

# Values that a setting lacks, by the nearest that it has.
refused_values:
  pref_loss: {sigmoid: [kto_pair]}
  lr_scheduler_type:
    cosine: [cosine_warmup_with_min_lr, cosine_with_min_lr, greedy, reduce_lr_on_plateau]
    constant_with_warmup: [warmup_stable_decay]
  optim:
    adamw_torch: [
      adagrad, adamw_anyprecision, ademamix, grokadamw, lion_32bit, paged_ademamix_32bit, paged_lion_32bit, rmsprop,
      rmsprop_bnb, rmsprop_bnb_32bit, schedule_free_adamw, schedule_free_radam, stable_adamw]
    adamw_8bit: [adamw_torch_4bit, ademamix_8bit, lion_8bit, paged_ademamix_8bit, paged_lion_8bit, rmsprop_bnb_8bit]
    adafactor: [adalomo]
    sgd: [lomo, schedule_free_sgd]
