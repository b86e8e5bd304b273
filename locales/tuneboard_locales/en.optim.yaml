field:
  optim: {label: Optimizer, help: "Both AdamW names give the same fused AdamW. adamw_8bit, adafactor and muon keep less state."}
  momentum: {label: Momentum, help: "0 is plain SGD; 0.9 is usual."}
  nesterov: {label: Nesterov momentum, help: "Needs a momentum above 0."}
  muon_momentum: {label: Muon momentum, help: "For the hidden matrices. AdamW trains everything else."}
  weight_decay: {label: Weight decay, help: "Not applied to norms, biases and gains."}
  decoder_weight_decay: {label: Weight decay of the decoder, help: "For the language model and its head, beside a tower or an encoder. Blank: the same as the rest."}
  no_weight_decay: {label: No weight decay on, help: "More names to spare, such as embed_tokens."}
  layer_decay: {label: Layer decay, help: "Each layer learns at this factor times the rate of the layer above."}
  no_layer_decay: {label: No layer decay on, help: "Names that keep the full rate at any depth."}
  lr_multipliers: {label: Rate multipliers, help: "A factor for each name, such as connector: 10, score: 5."}
  loraplus_lr_ratio: {label: LoRA+ ratio, help: "LoRA's B matrices learn this many times faster; 16 is usual. Blank: off."}
  loraplus_lr_embedding: {label: LoRA+ embedding rate, help: "With LoRA+, the rate of the B matrix of an adapter on the embeddings."}

optimizer:
  bad_multiplier: "{key} cannot use \"{entry}\". Give each name once, with a factor above 0, such as connector: 10, score: 5."
  nesterov_needs_momentum: "{key} needs a momentum above 0. Set momentum, for example to 0.9."
  no_match: "{key} names {pattern}, which matches no trained parameter. Their names are made of: {known}."
  nothing_for_muon: "Muon works on the matrices of hidden linear layers, and this run trains none. Choose another optim."
  unused_embedding_rate: "loraplus_lr_embedding has no effect while loraplus_lr_ratio is blank."
  no_balancing_loss: "moe_aux_loss_coef has no effect: this model has no balancing loss of its own."
  no_router_output: "moe_aux_loss_coef is set, but no layer of this model routes tokens to experts. Leave it blank."

groups:
  title: Parameter groups
  show: Show the parameter groups
  planning: "Reading the model's structure. No weights are loaded."
  summary: "{trained} of {total} parameters are trained. Rates are those at the top of the schedule."
  members: Parameters
  count: "{count} parameters"
  rate: Rate
  weight_decay: Decay
  by_adamw: by AdamW
  plot: Rate by layer
  axis: "0 is the embeddings, 1 the first block, and so on up to the final norm and the head."
  unscaled: no layer decay

report:
  rejected: "With the rejected answer:"
