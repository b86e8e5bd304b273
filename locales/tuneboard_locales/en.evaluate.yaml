field:
  predict_with_generate: {label: Score answers while training, help: "Each validation also writes answers and plots their scores. Slower, and changes nothing that is learned."}
  per_device_eval_batch_size: {label: Answers at a time, help: "At most this many are written together; 64 if blank. Fewer take less memory."}

option:
  eval_run: A run's name or folder, a checkpoint, or a model.
  against: "What to compare with: another run, checkpoint or model, or none. The run's base if not given."
  forgetting_dataset: A second dataset, unlike the training data, that shows what was forgotten.
  eval_temperature: Above 0, answers are sampled at this temperature. Greedy if not given.

metric:
  accuracy: Accuracy
  macro_f1: Macro-F1
  choice_accuracy: Multiple choice
  json_valid: Valid JSON
  field_accuracy: JSON fields
  token_f1: Token F1
  chrf: chrF
  rouge_1: ROUGE-1
  rouge_2: ROUGE-2
  token_accuracy: Token accuracy

evaluation:
  nothing_chosen: "Nothing is chosen to evaluate. Name a run, a checkpoint or a model."
  not_trained: "{name} is not a training run, so it holds no model. Choose the run that trained one."
  no_rows: "{name} has no held-out rows. Choose the rows to score with eval_dataset."
  weights_are_given: "{key} cannot be given together with {name}, which brings its own weights. Leave one of them out."
  holds_a_model: "The output_dir {path} holds a training run or a model, which an evaluation never replaces. Choose another, or leave it out."
  no_plan: "{path} is missing or damaged. Start the evaluation again."
  without_effect: "These settings have no effect on an evaluation: {keys}."
  trained_on: "{count} of the {rows} rows of {dataset} are also in the training data of {name}, so its scores there are too good."
  training_data_changed: "The training data of {name} has changed since it was trained, so rows that it learned may be among those scored."
  training_data_unreadable: "Whether {name} was trained on these rows could not be checked. {reason}"
  other_tokens: "{base} and {tuned} turn the answers of {dataset} into different tokens, so loss, perplexity and token accuracy cannot be compared and are given for the second only. Each model answers through its own tokenizer and template."
  row_unusable: "{name} cannot be compared on row {row} of {file}: {reason}. Remove that row, or compare with another model."
  plug_in_failed: "The metric {name} is left out, because it failed: {reason}"
  plug_in_name: "The metric {name} is left out, because that name is taken. Rename its entry point."
  out_of_memory: "The device ran out of memory. Lower cutoff_len or max_new_tokens, or choose a larger device."
  no_predictions: "This run has written no answers to download."

report:
  difference: Difference
  interval: 95% interval
  verdict: Verdict
  other: Other
  field: "Field {name}"
  bleu: "BLEU ({tokenizer})"
  points: "{value} pt"
  range: "{low} to {high}"
  title: "Scores on {rows} rows of {dataset}"
  forgetting: "What was forgotten: {rows} rows of {dataset}"
  sample: "Answers were written for {count} of these rows."
  models: "{tuned} against {base}"
  confusion: "{side}: expected label by row, answer by column"
  no_label: (none of these)
  shares: Validation answers, share right
  overlaps: Validation answers, overlap
  better: better
  worse: worse
  unclear: too few rows to tell
  same: no difference

evaluate:
  model: Run, checkpoint or model
  dataset: Rows to score
  dataset_help: The run's held-out rows if blank.
  against: Compare with
  against_help: Its base, another run, or any model that you type.
  own_base: Its base
  nothing: Nothing
  more: More
  forgetting: Dataset to check for forgetting
  forgetting_help: Rows unlike the training data, scored in the same way.
  temperature: Temperature
  temperature_help: Greedy if blank.
  predictions_help: A sample of the rows. If blank, as in the run for its own rows, and all of any others.
  as_in_run: As in the run if blank.
  start: Evaluate
  empty_title: Nothing is scored yet
  empty: Choose a run or a model and click Evaluate. Its scores, and its answers beside those of its base, appear here.
  show: Show
  all: All answers
  improved: Improved
  regressed: Regressed
  second: Forgetting dataset
  previous: Previous
  next: Next
  download: Download as CSV
  file: Answers
  page: "Answers {first} to {last} of {total}"
  no_match: No answers of this kind.
