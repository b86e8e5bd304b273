field:
  tensor_model_parallel_size: {label: Tensor parallelism, help: "Processes that share each layer's matrices. Best kept within one machine."}
  pipeline_model_parallel_size: {label: Pipeline parallelism, help: "Processes that each take an equal run of the layers."}
  context_parallel_size: {label: Context parallelism, help: "Processes that share the tokens of each row. For long rows."}
  sequence_parallel: {label: Sequence parallelism, help: "With tensor parallelism, also splits the activations between the matrices, to save memory."}
  fp8: {label: FP8, help: "Matrix products in 8 bits. Needs Transformer Engine and an Ada, Hopper or newer GPU."}
  mtp_num_layers: {label: Multi-token prediction, help: "Extra layers that each learn to predict one token further ahead. They help only in training."}
  mtp_loss_scaling_factor: {label: Multi-token weight, help: "How much the extra layers' mean loss counts beside the main loss."}

megatron:
  only_full: "backend: megatron trains every weight, so {key} cannot be {value}. Set {key}: full, or choose another back end."
  refuses: "backend: megatron does not work with {key}: {value}. Change {key}, or choose another back end."
  processes: "{processes} processes cannot be shared out: tensor_model_parallel_size × pipeline_model_parallel_size × context_parallel_size is {size}. Set num_processes so that the total is a multiple of {size}."
  family: "backend: megatron cannot train a {family} model. It takes these dense families: {families}. Choose another back end, such as fsdp2."
  feature: "backend: megatron cannot reproduce this model, whose config has {key}: {value}. Choose another back end, such as fsdp2."
  does_not_divide: "{key} cannot be {value}, which does not divide this model's {name} ({size}). Choose a size that does."
  fp8_needs: "fp8 needs Transformer Engine, an Ada, Hopper or newer GPU, packed input and compute_type: bf16. Install it with: pip install \"transformer-engine[pytorch]\", or turn fp8 off."
  fp8_width: "fp8 needs matrices whose widths are multiples of {multiple}, and one here would be {width}. Lower tensor_model_parallel_size, or turn fp8 off."
