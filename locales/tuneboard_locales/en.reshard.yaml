command:
  reshard: Change a checkpoint's format or model-parallel size.
page:
  tools_tab: Tools
child:
  crashed: "The model's process failed: {reason}. The details are in llamaboard_cache/, in chat.log, export.log or reshard.log."
reshard:
  source:
    label: Checkpoint
    help: A folder in Meta's format or in that of transformers. It is only read.
  destination_help: A new or empty folder.
  to:
    label: Format to write
    help: "Meta has params.json and a .pth file for each rank. Transformers (hf) is what Tuneboard trains."
  shards:
    label: Shards
    help: "Model-parallel ranks for Meta, by default as in the source. Files for transformers, by default up to about 4 GB each."
  experts:
    label: Experts
    help: "For a transformers MoE: stacked as in memory, or separate, with tensors named for each expert."
  name:
    label: Folder name
    help: A new folder under exports/. Made from the checkpoint's name if blank.
  choice:
    meta: Meta
    hf: Transformers
    keep: As they are
    stacked: Stacked
    separate: Separate
  start: Reshard
  abort: Abort
  empty_title: Reshard or convert a checkpoint
  empty: "Split a Meta checkpoint over another number of ranks, make a Meta download ready for fine-tuning, or send a tuned model back. The new folder appears only when it is whole."
  checking: Checking the shards
  written: "{percent}% done"
  bytes: Bytes
  done: "Wrote {path}"
  aborted: The resharding was aborted, and left nothing behind.
  busy: "Another resharding is running. Wait for it, or abort it."
  failed: "{path} was not written: {reason}"

  no_source: Enter the checkpoint's folder.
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
  no_fairscale: 'Finding the calling rank needs fairscale. Run: pip install "tuneboard[fairscale]"'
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
  no_protobuf: "Reading {path} needs protobuf. Run: pip install protobuf"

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
