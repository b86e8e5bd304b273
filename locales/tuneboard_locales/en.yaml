language_name: English
verbatim: "{text}"
did_you_mean: " Did you mean {name}?"

field:
  model_name_or_path: {label: Model, help: "Pick one, or type any Hugging Face name or a folder."}
  dataset: {label: Dataset, help: "Pick one or more, or type the path of a file or folder."}
  finetuning_type: {label: Method, help: "LoRA trains a small adapter. Full changes every weight and needs far more memory."}
  eval_dataset: {label: Held-out dataset, help: "Never trained on. Gives the validation curve and the scores."}
  val_size: {label: Held-out share, help: "In place of a held-out dataset: a share of the rows below 1, or a number of rows."}
  dataset_dir: {label: Data folder, help: "Holds data files and dataset_info.json."}
  columns: {label: Columns, help: "Which column is which, such as {{prompt: col_a, response: col_b}}."}
  cutoff_len: {label: Longest row, help: "In tokens. Never more than the model's context."}
  overlong: {label: Longer rows, help: "Cut them from the end, or leave them out."}
  max_samples: {label: Row limit, help: "Read only the first rows of each dataset."}
  mix_strategy: {label: Mixing, help: "Join datasets, or mix them by weight until the first (under) or the last (over) runs out."}
  interleave_probs: {label: Mixing weights, help: "One for each dataset, separated by commas. Equal if blank."}
  max_record_mb: {label: Largest record, help: "In MiB. A file with a larger one is refused."}
  max_record_depth: {label: Deepest nesting, help: "Levels of lists and objects in one record."}
  max_unpacked_mb: {label: Largest unpacked file, help: "In MiB, for compressed files and workbooks."}
  disable_shuffling: {label: Keep the file's order, help: "Otherwise each epoch is shuffled by the seed."}
  template: {label: Chat template, help: "Blank for the model's own, plain for a simple one, or the path of a Jinja file."}
  default_system: {label: System prompt, help: "For rows that have none."}
  enable_thinking: {label: Thinking, help: "Passed to templates that have a thinking mode."}
  train_on_prompt: {label: Train on prompts too, help: "Otherwise only the answers are trained."}
  mask_history: {label: Train on the last answer only, help: "Earlier answers in a chat are only read."}
  stage: {label: Stage, help: "Supervised fine-tuning."}
  lora_rank: {label: LoRA rank, help: "A higher rank can learn more and takes more memory."}
  lora_alpha: {label: LoRA alpha, help: "The update is scaled by alpha over rank. Twice the rank if blank."}
  lora_dropout: {label: LoRA dropout, help: "The share of the adapter's inputs dropped in training."}
  lora_target: {label: LoRA layers, help: "Module names, or all for every linear layer but the head."}
  additional_target: {label: Fully trained modules, help: "Trained whole beside the adapter, such as lm_head."}
  adapter_name_or_path: {label: Start from an adapter, help: "Goes on training it, with its own rank, alpha and layers."}
  trust_remote_code: {label: Run the model's own code, help: "Only for a model that needs it and that you trust."}
  learning_rate: {label: Learning rate, help: "The highest rate of the schedule."}
  num_train_epochs: {label: Epochs, help: "Passes over the data."}
  max_steps: {label: Steps, help: "Above 0, this replaces the epochs."}
  global_batch_size: {label: Examples per step, help: "If blank, the batch size times the accumulation steps."}
  tokens_per_step: {label: Tokens per step, help: "In place of a number of examples: fill each step up to this."}
  per_device_train_batch_size: {label: Batch size, help: "Only sets the examples per step. Memory follows the tokens per pass."}
  gradient_accumulation_steps: {label: Accumulation steps, help: "Multiplies the batch size."}
  lr_scheduler_type: {label: Schedule, help: "How the rate changes over the run."}
  warmup_steps: {label: Warm-up steps, help: "Above 0, this replaces the warm-up share."}
  warmup_ratio: {label: Warm-up share, help: "The share of the steps over which the rate rises from 0."}
  optim: {label: Optimizer, help: "Both AdamW names give the same fused AdamW."}
  adam_beta1: {label: Adam beta 1, help: "Decay of the mean gradient."}
  adam_beta2: {label: Adam beta 2, help: "Decay of the mean squared gradient."}
  adam_epsilon: {label: Adam epsilon, help: "Keeps the division stable."}
  weight_decay: {label: Weight decay, help: "Not applied to norms and biases."}
  max_grad_norm: {label: Gradient clipping, help: "The largest gradient norm. 0 turns clipping off."}
  seed: {label: Seed, help: "Fixes the split, the order, the adapter's start and dropout."}
  packing: {label: Fill steps by tokens, help: "Sets the tokens per step to batch size × accumulation steps × longest row."}
  output_dir: {label: Run name, help: "In the page, a name or a folder under saves/. Made from the time if blank."}
  logging_steps: {label: Log every, help: "In steps. The first and the last are always logged."}
  eval_steps: {label: Validate every, help: "In steps. Five times a run if blank, and always at the end."}
  max_new_tokens: {label: Longest answer, help: "In tokens, when answers are written for scoring."}
  max_predictions: {label: Answers to write, help: "A sample of the held-out rows; all if blank. The loss always uses all."}
  save_steps: {label: Checkpoint every, help: "In steps. There is also one at the end, and at Stop."}
  save_minutes: {label: Checkpoint by the clock, help: "Minutes after the previous one. The newest two of these are kept."}
  save_total_limit: {label: Checkpoints to keep, help: "The newest ones, and the best if it is wanted. All if blank."}
  early_stopping_steps: {label: Early stopping, help: "End after this many validations in a row without a lower loss."}
  load_best_model_at_end: {label: Keep the best checkpoint, help: "The result is the step with the lowest validation loss."}
  overwrite_output_dir: {label: Overwrite, help: "Deletes the results of an earlier run of the same name."}
  devices: {label: Device, help: "A GPU's number, or cpu. The first free GPU if blank."}
  compute_type: {label: Precision, help: "auto picks one that works and is fast on the device."}
  layout: {label: Layout, help: "Packed passes have no padding. auto packs if the model allows it."}
  micro_batch_tokens: {label: Tokens per pass, help: "A number, or auto. Changes memory and speed, never the result."}
  gradient_checkpointing: {label: Gradient checkpointing, help: "Saves memory and costs time. auto turns it on only if needed."}
  backend: {label: Back end, help: "One process on one device."}
  num_processes: {label: Processes, help: "One."}
  share_prefixes: {label: Share prefixes, help: "Compute an opening that examples have in common once, where that is exact."}

section:
  basic: Model, data and method
  data: Data
  chat: Chat format
  method: Method details
  training: Training
  output: Scores and checkpoints
  execution: Speed and memory

choice:
  lora: LoRA
  full: Full

expected:
  either: "{first} or {second}"
  greater_than: "more than {limit}"
  greater_than_equal: "{limit} or more"
  less_than: "less than {limit}"
  less_than_equal: "{limit} or less"
  whole_number: a whole number
  number: a number
  boolean: true or false
  text: text
  names: one or more values separated by commas

setting:
  invalid: "{key} cannot be {value}. It takes: {expected}."
  unknown: "There is no setting called {key}.{hint}"
  no_value: "--{key} needs a value after it."
  stray_argument: "{word} is not a setting. Write --key value or key=value, after the config file if there is one."
  either: "{first} and {second} cannot both be set. Clear one of them."
  needs: "{key} works only with {other}. Change one of them."
  needs_held_out: "{key} needs held-out rows. Set val_size or eval_dataset."
  without_effect: "{key} has no effect while {other} is {value}."
  bad_columns: "columns cannot be {value}. Write it like {{prompt: col_a, response: col_b}}, with these keys: {roles}."
  bad_val_size: "val_size cannot be {value}. Give a share below 1, or a whole number of rows."
  val_size_takes_all: "val_size {value} would hold out all {rows} rows. Lower it, or add rows."
  one_weight_each: "interleave_probs has {weights} weights for {datasets} datasets. Give one for each."
  constant_has_no_warmup: "lr_scheduler_type constant has no warm-up. Choose constant_with_warmup, or set warmup_steps and warmup_ratio to 0."
  schedule_refused: "lr_scheduler_type does not work with this learning_rate and warm-up: {reason}."
  no_such_module: "{key} names {name}, which this model does not have. It has: {known}."
  lora_refused: "LoRA cannot be added to these layers. Change lora_target or additional_target. peft says: {reason}"
  no_such_device: "devices names {name}, which is not available. Choose from: {available}."
  torch_sees_no_gpu: "devices names a GPU, but torch {version} cannot use it. Install a CUDA build of torch that suits the driver, or choose cpu."
  no_bf16: "{device} has no bf16. Set compute_type to auto or fp16."
  no_checkpointing: "This model has no gradient checkpointing. Set gradient_checkpointing to auto or false."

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

model:
  none_chosen: "No model is chosen. Set model_name_or_path to a Hugging Face name or a folder."
  no_such_folder: "The model {name} is neither a folder that exists nor a Hugging Face name. Check model_name_or_path."
  not_a_model_folder: "The folder {path} has no {marker}. Choose the folder that holds that file."
  not_found: "The model {name} is not a folder here, and could not be fetched from Hugging Face. Check its spelling and the connection; a private model needs HF_TOKEN."
  gated: "The model {name} is gated. Accept its licence on huggingface.co, then set HF_TOKEN or run hf auth login."
  needs_remote_code: "The model {name} comes with code of its own. If you trust it, turn on trust_remote_code."
  unloadable: "{name} cannot be loaded as a causal language model: {reason}"
  missing_weights: "{name} lacks {count} of the tensors that a causal language model needs, such as {first}. Choose a complete model."
  adapter_mismatch: "The adapter {adapter} does not fit the model {name}. Choose the model that it was trained on."
  no_tokenizer: "{name} has no tokenizer files. Copy them into the model's folder."
  no_eos: "The tokenizer of {name} has no end-of-text token, so answers could never end. Set eos_token in its tokenizer_config.json."
  tokenizer_mismatch: "The tokenizer of {name} gives token {id}, but the model has only {rows}. Use the tokenizer that belongs to the model."

template:
  unknown: "template cannot be {name}. Leave it blank for the model's own, write plain, or give the path of a Jinja file."
  broken: "The chat template fails on a simple chat: {reason}. Correct it, or set template to plain."
  leaves_out_answers: "The chat template leaves out the assistant's answers. Correct it, or set template to plain."

row:
  template_refused: "the chat template refuses it ({reason})"
  no_answer_rendered: "the chat template shows none of its answers"
  thumbs_down: "its answer is marked as bad"
  too_long: "its {length} tokens are over cutoff_len {cutoff}"
  prompt_fills_cutoff: "its prompt leaves no room for an answer within cutoff_len {cutoff} (the row has {length} tokens)"
  truncated: "its {length} tokens were cut to cutoff_len {cutoff}"

data:
  no_rows: "{name} has no rows. Choose another dataset."
  no_rows_left: "None of the {rows} rows of {name} can be used. Row {row}: {reason}. Correct the data or that setting."
  rows_dropped: "{name}: {count} of {rows} rows were left out. The first is row {row}: {reason}."
  rows_truncated: "{name}: {count} of {rows} rows were shortened. The first is row {row}: {reason}."
  rows_repaired: "{name}: {count} of {rows} rows were repaired. The first is row {row}: {reason}."
  cutoff_is_context: "This model reads at most {cutoff} tokens, so that is used as cutoff_len."
  plain_template: "This model has no chat template, so it gets a plain one whose answers end in {eos}."

data_warning:
  one_example_a_turn: "{name}: the template rewrites earlier turns, so in {count} rows each answer is an example of its own."
  lost_system: "{name}: the chat template drops the system prompt of {count} rows. Choose another model or template."
  lost_tools: "{name}: the chat template drops the tools of {count} rows. Choose a model or template that supports tools."
  lost_tool_calls: "{name}: the chat template drops the tool calls of {count} rows, so they are not trained. Choose a model or template that supports tools."
  lost_tool_results: "{name}: the chat template drops the tool results of {count} rows. Choose a model or template that supports tools."
  lost_reasoning: "{name}: the chat template drops the reasoning of {count} rows. Choose a model or template that has a thinking mode."
  raw_text: "{name}: {count} rows are raw text and not chats, so all of their tokens are trained."
  rejected_unused: "{name}: {count} rows are preference pairs. Only their chosen answers are trained."

comparison:
  differs: "its log-probabilities differ from the model's own by {difference}"
  leaks: "packed examples would see each other"
  uses: "it uses {feature} in a way that the fast path cannot follow"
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
  smaller_passes: "Memory ran out at step {step}, so passes now use less of it. That changes no result."
  out_of_memory: "The device ran out of memory. Lower cutoff_len, use LoRA, let gradient_checkpointing be auto, or choose a smaller model."
  stopped_early: "Training ended early at step {step}: the validation loss has not fallen since step {best}."

checkpoint:
  resumed: "Resumed from {name}."
  changed: "From step {step} on, {key} is {new} (it was {old})."
  damaged: "{name} is damaged, and is set aside as {aside}. The run goes on from the checkpoint before it, or from the start."
  result_damaged: "{name}, which holds the result, is missing or damaged. Resume with load_best_model_at_end off, or train again."
  data_changed: "The tokens of dataset {names} are not those that this run was trained on: the data, tokenizer or template changed. Put them back, or start a new run from these weights."
  past_the_end: "The run is at step {step}, past the {total} steps that max_steps or num_train_epochs now gives. Raise it."
  best_kept: "The result is the model from step {step}, which had the lowest validation loss."

scoring:
  labels_too_long: "{count} expected answers are longer than max_new_tokens ({limit}), so they cannot be matched in full. Raise it for fair scores."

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

sweep:
  malformed: "A sweep gives a list of values for each setting, such as {{learning_rate: [1e-4, 3e-4], lora_rank: [8, 16]}}."
  output_dir: "output_dir cannot be swept. Its runs are numbered after the one name."
  too_large: "This sweep has {size} runs, and the limit is {limit}. Shorten the lists."

status:
  queued: Queued
  running: Running
  finished: Finished
  stopped: Stopped
  aborted: Aborted
  failed: Failed
  interrupted: Interrupted

phase:
  starting: Starting
  reading: Reading the data
  loading: Loading and checking the model
  training: Training
  validating: Validating
  saving: Saving
  scoring: Scoring base and tuned

metric:
  exact_match: Exact match
  bleu: BLEU
  rouge_l: ROUGE-L
  loss: Loss
  perplexity: Perplexity

scores:
  title: "Scores on {rows} held-out rows"
  metric: Score
  base: Base
  tuned: Tuned
  improved: ▲ improved
  worsened: ▼ worsened
  predictions: "Answers, {shown} of {total}"
  prompt: Prompt
  label: Expected
  none: "There are no scores, because no rows were held out. Set a held-out share under Data."

command:
  webui: Serve the dashboard.
  demo: Train and score the built-in example.
  train: Train a model.
  check: Report what would be trained, without training.
  eval: Score a run against its base, or any model.
  chat: Chat with a run in the terminal.
  serve: Serve a run over an OpenAI-style API.
  export: Write and verify a deployable model.
  config: Print the resolved settings.
  runs: List the runs.
  stop: Save a checkpoint at the next step, then end the run.
  abort: End every process of a run now.
  resume: Go on from the newest whole checkpoint.

option:
  run: A run's name or its folder.
  json: Print JSON and nothing else.
  detach: Queue the run, print its folder and return.
  sweep: "Queue a run for each combination, such as '{{learning_rate: [1e-4, 3e-4]}}'."
  host: The address to listen on. Beyond loopback, TUNEBOARD_AUTH must hold a login.
  port: The port. The first free one from 7860 if not given.
  no-browser: Do not open a browser.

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
  tagline: Fine-tune a language model, and see whether it got better.
  language: Language
  train_tab: Train
  data_tab: Data
  runs_tab: Runs
  evaluate_tab: Evaluate
  chat_tab: Chat
  export_tab: Export
  start: Start
  model_folder: Local folder for this model
  model_folder_help: Used in place of the hub, and remembered for this model.
  free_memory: "{index}: {name}, {free} free"
  configs: Saved configs
  config_name: Config
  config_help: A file in llamaboard_config/. Type a new name to save under it.
  save: Save
  load: Load
  reset: Reset
  replace_config: Replace it if it exists
  config_exists: "{path} exists. Choose another name, or tick Replace."
  no_config_name: Pick or type a config's name first.
  saved: "Saved {path}."
  loaded: "Loaded {path}."
  remote_code_off: "These settings ask to run the model's own code. That stays off until you tick it under Method details."
  bad_config: "{path} was not loaded. {reason}"
  file_error: "A file could not be read or written: {reason}"
  command: Command
  bash: bash
  powershell: PowerShell
  sweep: Sweep
  sweep_lists: Values to try
  sweep_help: "A line for each setting, such as learning_rate: [1e-4, 3e-4]. Every combination is queued."
  start_sweep: Queue the sweep

view:
  empty_title: No run yet
  empty: "Click Start to try the built-in example: a small model learns to turn support messages into JSON tickets, in about five minutes on a laptop. Progress, curves and scores appear here."
  evaluate: Evaluate
  chat: Chat
  export: Export
  run: Run
  gone: This run no longer exists.
  stop: Stop and save
  abort: Abort
  resume: Resume
  stopping: Stopping at the next step
  place_in_line: "Number {place} in line for its device"
  step: Step
  loss: Loss
  time_left: Time left
  duration: Duration
  speed: Tokens a second
  memory: Peak memory
  training_loss: Training loss
  validation_loss: Validation loss
  lr: Learning rate
  grad_norm: Gradient norm
  log: Log

runs:
  none: There are no runs yet.
  hint: Tick one run to open it, or several to compare them.
  name: Run
  status: Status
  model: Model
  data: Data
  started: Submitted
  duration: Duration
  best: Best score
  copy: Copy into the form
  continue: New run from these weights
  download: Download the result
  archive: Result
  new_name: New name
  rename: Rename
  delete: Delete…
  confirm_delete: Delete for good
  cancel: Cancel
  delete_question: "Delete {path}, with its model, checkpoints and logs? This cannot be undone."
  no_weights: "The run {name} has saved no weights yet."
  no_result: "The run {name} has no result yet. Let it finish first."
  copied: "The form now holds the settings of {name}."
  scores: Tuned scores
  differences: Settings that differ
  same_settings: These runs have the same settings.
  too_many: "Only the first {limit} ticked runs are compared."
