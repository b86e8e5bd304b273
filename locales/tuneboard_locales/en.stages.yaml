field:
  stage:
    label: Stage
    help: What is learned from a row. sft imitates answers, pt raw text; dpo learns from pairs of a chosen and a rejected answer, kto from answers marked good or bad; rm trains a model that scores answers.
  pref_loss:
    label: Preference loss
    help: sigmoid is plain DPO. It, hinge and ipo compare with a reference model; orpo and simpo need none.
  pref_beta:
    label: Beta
    help: The scale of the rewards. Higher keeps the model nearer its reference. For orpo it weighs the odds ratio; simpo wants about 2.
  pref_ftx:
    label: SFT weight
    help: Adds this much of the supervised loss on the chosen or good answers, which keeps them likely.
  dpo_label_smoothing:
    label: Label smoothing
    help: The share of pairs that you expect to be the wrong way round, below 0.5.
  simpo_gamma:
    label: Target margin
    help: By how much the chosen answer's reward should exceed the rejected one's.
  kto_chosen_weight:
    label: Weight of good answers
    help: Raise it if good answers are the rarer kind.
  kto_rejected_weight:
    label: Weight of bad answers
    help: Raise it if bad answers are the rarer kind.
  ref_model:
    label: Reference model
    help: A folder or hub name with the same tokenizer. If blank, the model before training, with the trained adapter off.
  ref_model_adapters:
    label: Reference adapters
    help: Adapters to put on the reference model, comma-separated.
choice:
  sft: Supervised
  pt: Pre-training
  dpo: Preference pairs
  kto: Good or bad (KTO)
  rm: Reward model
  sigmoid: DPO
  hinge: Hinge
  ipo: IPO
  orpo: ORPO
  simpo: SimPO
stage:
  no_classifier: "{name} cannot become a reward model, because transformers has no text classifier with a score head for the family {family}. Choose another model."
  adapter_has_no_head: "The adapter {name} belongs to a language model, so a reward model cannot continue it. Set create_new_adapter: true to train a new one on top of it."
  reward_adapter: "The adapter {name} belongs to a reward model, which scores answers and writes none. Use it with stage: rm."
  reward_model_cannot: "{name} is a reward model, which scores answers and writes none, so {action} does not work with it. Load it with transformers' AutoModelForSequenceClassification."
  reward_model_compared: "{name} is a reward model, which scores answers and writes none. It can be scored only with stage: rm, on preference pairs."
  no_rewards: "{name} is a language model, so stage rm has no rewards of its own to score. Choose a reward model, or another stage."
  reference_unused: "pref_loss: {loss} uses no reference model. Leave ref_model out, or choose sigmoid, hinge or ipo."
  no_weight: kto_chosen_weight and kto_rejected_weight are both 0, so no feedback would be learned. Raise one of them.
  one_kind_of_feedback: All training rows carry the same verdict. KTO learns best from both good and bad answers; check the kto_tag column.
  reference_tokenizer: The reference model {reference} has another vocabulary than {name}, so their probabilities cannot be compared. Choose a ref_model with the same tokenizer.
  reference_not_finite: The reference model gives row {row} of {file} a probability that is not a number. Try compute_type fp32, or another ref_model.
  reference_again: The stored reference log-probabilities are missing or do not fit this run, so they are computed again.
  no_reference: "{name} was not trained here, so its reference model is not known. Give ref_model, or pref_loss: simpo for scores that need none."
  dropout_off: lora_dropout has no effect in stage {stage}, which turns dropout off so that the model and its reference are comparable.
  scored_as_sft: "No row of {dataset} suits stage {stage}, so it is scored as in supervised fine-tuning."
  other_vocabulary: "{base} and {tuned} have different vocabularies, so their losses on raw text cannot be compared. Score each alone, with --against none."
unusable:
  thumbs_down: "Its answer is marked as bad. To learn from it, set stage: kto."
  not_a_pair: "It has no rejected answer. This stage needs the columns chosen and rejected; for single answers set stage: sft, or kto if they are marked good or bad."
  same_tokens: The chat template turns its two answers into the same tokens, so there is no preference to learn.
  no_feedback: "It is not one answer marked good or bad. Add a kto_tag column of true and false; for pairs set stage: dpo, and for plain answers sft."
  not_raw_text: "It is a chat, and stage pt takes raw text. Set stage: sft, or name the text's column with columns: {{prompt: NAME}}."
data_warning:
  rejected_unused: "{name}: {count} rows are preference pairs. Only their chosen answers are trained; stage: dpo would use both."
  split: "{name}: {count} documents are longer than cutoff_len, and are split into pieces so that all of their text is trained."
evaluation:
  top_p_range: a number above 0 and at most 1
phase:
  reference: Reading the reference model
metric:
  pair_accuracy: Pair accuracy
  likelihood_accuracy: Chosen is likelier
  feedback_accuracy: Feedback accuracy
  reward_margin: Reward margin
  reward_chosen: Reward of good answers
  reward_rejected: Reward of bad answers
curve:
  pair_accuracy: Pair accuracy
  likelihood_accuracy: Chosen is likelier
  feedback_accuracy: Feedback accuracy
  reward_margin: Reward margin
  reward_chosen: Reward, good answers
  reward_rejected: Reward, bad answers
  sft_loss: Loss on chosen answers
  kl: KL from the reference
  perplexity: Perplexity
  training: Training
  validation: Validation
