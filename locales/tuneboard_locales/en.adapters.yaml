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
  needs_bitsandbytes: "quantization_bit needs bitsandbytes. Install it with: pip install \"tuneboard[bitsandbytes]\""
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

export:
  verified_rewards: "Loaded again as {type} in a new process. Its chat template is that of training, and it gives the trained model's rewards to {tokens} texts (mean KL divergence of the preference {divergence})."
  needs_quantized_base: "This adapter was trained on a {bits}-bit base model. Load the base in the same way, or its answers will differ somewhat from the run's."
  merged_into_quantized: "The adapter was merged into the {bits}-bit values that it was trained on, not into the base model's original weights."
  needs_rope: "This adapter needs the run's RoPE scaling, which peft does not apply. Load it as the model card shows, or export a merged model."
  no_modelfile: "There is no Modelfile, because Ollama cannot apply an adapter of this kind. Export merged or gguf for Ollama."

card:
  use_text_classification: |
    ```python
    from transformers import AutoModelForSequenceClassification, AutoTokenizer
    model = AutoModelForSequenceClassification.from_pretrained("{location}")
    tokenizer = AutoTokenizer.from_pretrained("{location}")
    ```
  use_image_text_to_text: |
    ```python
    from transformers import AutoModelForImageTextToText, AutoProcessor
    model = AutoModelForImageTextToText.from_pretrained("{location}")
    processor = AutoProcessor.from_pretrained("{location}")
    ```

field:
  use_rslora:
    label: Rank-stabilized LoRA
    help: Scales the update by alpha over the square root of the rank, which helps at high ranks.
  use_dora:
    label: DoRA
    help: Also trains the length of each weight's rows. Slower, and often better at low ranks.
  pissa_init:
    label: PiSSA start
    help: Starts the adapter from each weight's largest singular values. It is saved as plain LoRA of twice the rank.
  pissa_iter:
    label: PiSSA iterations
    help: Steps of the fast singular value decomposition. -1 takes the exact one, which is slow.
  oft_rank:
    label: OFT blocks
    help: How many rotation blocks each layer has. Set either this or the block size to 0.
  oft_block_size:
    label: OFT block size
    help: The width of each rotation block. Set either this or the number of blocks to 0.
  oft_target:
    label: OFT layers
    help: Names of the layers to adapt, separated by commas, or all for every linear layer but the head.
  module_dropout:
    label: OFT dropout
    help: The share of rotation blocks left out of each training pass.
  adapter_name_or_path:
    label: Start from adapter
    help: An adapter's folder or name on the hub, to train further. Of several, separated by commas, the last is trained and the others stay frozen.
  create_new_adapter:
    label: Stack a new adapter
    help: Keeps the given adapters frozen and trains a new one on top. The saved adapter includes them.
  quantization_bit:
    label: Quantization bits
    help: 4 or 8 holds the base model in that many bits (QLoRA), which saves memory and costs speed. Blank for none.
  quantization_type:
    label: 4-bit type
    help: nf4 suits normally distributed weights best.
  double_quantization:
    label: Double quantization
    help: Also quantizes the scales, which saves about 0.4 bits a weight.
  freeze_trainable_layers:
    label: Trained layers
    help: Trains the last N layers, or the first N if negative.
  freeze_trainable_modules:
    label: Trained parts of a layer
    help: Such as mlp or self_attn, separated by commas, or all.
  freeze_extra_modules:
    label: Other trained modules
    help: Modules outside the layers, such as embed_tokens, norm or lm_head, separated by commas.
  add_tokens:
    label: New tokens
    help: Added to the vocabulary, separated by commas. The embeddings and the head are then trained too.
  add_special_tokens:
    label: New special tokens
    help: Like new tokens, but marked as special, so that decoding can leave them out.
  resize_vocab:
    label: Resize the vocabulary
    help: Gives the model a row for every token of its tokenizer, and trains the embeddings and the head. New tokens imply it.
  rope_scaling:
    label: RoPE scaling
    help: Stretches the model's positions to hold the cutoff length, if that is longer than its context.
  neftune_noise_alpha:
    label: NEFTune noise
    help: Adds noise of this size to the embeddings while training. 5 is usual. Blank for none.
  moe_aux_loss_coef:
    label: Expert balancing
    help: "Weight of a mixture of experts' balancing loss. Blank: off."

choice:
  oft: OFT
  freeze: Freeze
  nf4: NF4
  fp4: FP4
  dynamic: Dynamic NTK
  yarn: YaRN
  llama3: Llama 3
