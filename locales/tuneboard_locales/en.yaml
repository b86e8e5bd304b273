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
  predict_with_generate: {label: Score answers while training, help: "Each validation also writes answers and plots their scores. Slower, and changes nothing that is learned."}
  per_device_eval_batch_size: {label: Answers at a time, help: "At most this many are written together; 64 if blank. Fewer take less memory."}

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
  unsafe_pickle: "The weights of {name} hold more than tensors, and loading them could run code. Use a copy in safetensors format."
  missing_weights: "{name} lacks {count} of the tensors that a causal language model needs, such as {first}. Choose a complete model."
  adapter_mismatch: "The adapter {adapter} does not fit the model {name}. Choose the model that it was trained on."
  no_tokenizer: "{name} has no tokenizer files. Copy them into the model's folder."
  no_eos: "The tokenizer of {name} has no end-of-text token, so answers could never end. Set eos_token in its tokenizer_config.json."
  tokenizer_mismatch: "The tokenizer of {name} gives token {id}, but the model has only {rows}. Use the tokenizer that belongs to the model."

template:
  unknown: "template cannot be {name}. Leave it blank for the model's own, write plain, or give the path of a Jinja file."
  broken: "The chat template fails on a simple chat: {reason}. Correct it, or set template to plain."
  leaves_out_answers: "The chat template leaves out the assistant's answers. Correct it, or set template to plain."

data:
  no_rows: "{name} has no rows. Choose another dataset."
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
  thinking_off: "{name}: enable_thinking is off, so the reasoning in {count} rows is not trained."

comparison:
  differs: "its log-probabilities differ from the model's own by {difference}"
  no_boundaries: "its layers do not pass on where each example ends"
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

scores:
  title: "Scores on {rows} held-out rows"
  metric: Score
  base: Base
  tuned: Tuned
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
  dump: Write each kept example, with its token ids and labels, to this JSONL file.
  example: The number of the example to show. The first if not given.
  eval_run: A run's name or folder, a checkpoint, or a model.
  against: "What to compare with: another run, checkpoint or model, or none. The run's base if not given."
  forgetting_dataset: A second dataset, unlike the training data, that shows what was forgotten.
  eval_temperature: Above 0, answers are sampled at this temperature. Greedy if not given.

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
  device_borrowed: "Waiting for its device: {who}"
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

reading:
  empty: "{file} has no rows of data. Add examples to it, or choose another file."
  not_text: "{file} is not a text file, or is damaged. Save the data as CSV, JSON, JSONL, xlsx or Parquet."
  other_format: "{file} is an archive, a document, or an old or password-protected workbook. Save the data as CSV, JSON, JSONL, xlsx or Parquet."
  unknown_encoding: "{file} is not UTF-8, and its encoding cannot be told with confidence. Save it as UTF-8 (in Excel: CSV UTF-8)."
  needs_package: "Reading {file} needs the package {package}. Install it, or save the data as JSONL or CSV."
  hub_failed: "The dataset {name} cannot be loaded from the hub: {reason} Check its name, subset, split and folder, and the connection."
  several_parts: "{file} holds several tables: {parts}. Keep one, or name one as split in an entry of dataset_info.json."
  unmapped: "It is not clear how to read {file}. {cause} Its columns are: {columns}. Say which is which on the dashboard's Data tab, or with the setting columns, for example {{prompt: NAME, response: NAME}}. If those are not names, add a header row."
  mostly_bad: "{file} is refused because {bad} of {rows} rows cannot be used. For example, row {row}: {reason} Correct the file, or check the setting columns."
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
  row:
    broken_json: "It is not valid JSON, or is cut off ({detail})."
    not_an_object: "It is not a JSON object with named fields."
    repeated_key: "It has the key {column} more than once."
    other_columns: "Its keys are: {columns}. {cause}"
    extra_cells: "It has {found} cells and the header has {expected}. Put quotes around a cell that holds the separator."
    open_quote: "A quote is not closed, or a quote inside a cell is not doubled."
    repeated_header: "It repeats the header."
    undecodable: "It holds bytes that are not text in the file's encoding."
    formula_error: "{column} holds the spreadsheet error {code}."
    not_text: "{column} holds a list, an object or binary data where text is needed."
    cell_not_json: "{column} should hold a JSON list or object, and does not."
    media: "It holds {kind}, and only text can be trained on."
    not_turns: "{column} is not a list of turns that each have a role and content."
    unknown_role: "The role {role} is not known. Use system, user, assistant or tool, or set tags in dataset_info.json."
    zero_weight: "An answer has weight 0, and single turns cannot be left out of training. Remove the weight; mask_history trains only the last answer."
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
  repair:
    both: "{first} {second}"
    quotes: "Its quotes do not follow the rules of CSV, and were kept as typed."
    surrogate: "Half of a character (a lone surrogate) was replaced with U+FFFD."
    two_systems: "The system column was left out, because the conversation has its own system turn."
    unanswered: "Turns after the last answer were left out."

unusable:
  template_refused: "The chat template refuses it ({reason})."
  no_answer_rendered: "The chat template shows none of its answers."
  thumbs_down: "Its answer is marked as bad."
  too_long: "Its {length} tokens are over cutoff_len {cutoff}."
  prompt_fills_cutoff: "Its prompt leaves no room for an answer within cutoff_len {cutoff} (the row has {length} tokens)."
  truncated: "Its {length} tokens were cut to cutoff_len {cutoff}."

account:
  no_rows_left: "None of the {rows} rows of {name} can be used. Row {row} of {file}: {reason} Correct the data or that setting."
  rows_dropped: "{name}: {count} of {rows} rows were left out. The first is row {row} of {file}: {reason}"
  rows_truncated: "{name}: {count} of {rows} rows were shortened. The first is row {row} of {file}: {reason}"
  rows_repaired: "{name}: {count} of {rows} rows were repaired. The first is row {row} of {file}: {reason}"
  mixing_leaves_out: "Mixing by these weights leaves out {count} of {rows} training rows. mix_strategy interleave_over uses them all."
  changed_while_read: "{name} changed while it was being read. Let whatever writes it finish, then try again."
  template_leaves_out_prompts: "The chat template leaves out the user's prompts. Correct it, or set template to plain."

preflight:
  duplicates: "{count} training rows are duplicates of others, so they count more than once. For example, row {row} of {file} repeats row {first_row} of {first_file}. Remove them unless that is meant."
  overlap: "{count} of {rows} held-out rows also occur in the training data, such as row {row} of {file}, so the scores will look better than they are. Remove them from one side."
  much_truncation: "{count} of {rows} rows are longer than {cutoff} tokens, and are truncated or dropped. {needed} tokens would hold 95% of the rows: raise cutoff_len if the model allows it, or shorten the rows."
  unlearned_end: "Answers end in {token}, which is not one of this model's own end tokens. If it is a base model it has never learned that token, LoRA cannot teach it, and answers will not stop. Set template to plain, choose the instruct model, or add lm_head to additional_target."
  few_steps: "This run has only {steps} steps, which is too few to learn much. Add rows, raise num_train_epochs or max_steps, or make each step smaller."
  memory_remedy: "This run needs about {needed} of memory, and the device has {available}. It would fit with {changes}."
  memory_hopeless: "This run needs about {needed} of memory, and the device has {available}. Choose a smaller model or a larger device."
  memory_unknown: "The memory that this model needs cannot be estimated ({reason}). That does not stop it from training."
  dump_unwritable: "{path} cannot be written: {reason}. Give --dump another path."
  dump_over_input: "{path} is one of the files being checked. Give --dump another path."
  no_such_example: "There is no example {number}. Choose one from 1 to {count}."
  crashed: "The check failed: {reason}. The details are in {log}."
  ended: "The check's process ended without an answer. The details are in {log}."

report:
  reading: "Reading and tokenizing"
  rows_unit: " rows"
  rows_read: Rows read
  rows_kept: Kept
  rows_dropped: Dropped
  rows_truncated: Truncated
  held_out_rows: Held out
  tokens: Tokens an epoch
  trained_tokens: Of those, trained
  total_steps: Steps
  memory: Peak memory
  memory_of: "about {needed} of {available}"
  lengths: Row lengths in tokens
  cutoff: "cutoff {cutoff}"
  example: "Example {number} of {count}: row {row} of {file}, {tokens} tokens, {trained} trained"
  example_held_out: held out
  marked_by_brackets: "Trained tokens are inside [[ ]]."
  marked_by_colour: "Trained tokens are highlighted."
  omitted: "… {count} more tokens …"
  problems: "Rows with a problem, {shown} of {total}"
  problem: "{file}, row {row}, {action}: {reason}"
  warning: "Warning: {text}"
  file: File
  row: Row
  action: Outcome
  reason: Reason
  dropped: dropped
  truncated: truncated
  repaired: repaired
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

data_tab:
  upload: Upload data
  check: Check the data
  formats: "JSON, JSONL, CSV, TSV, xlsx, Parquet, Arrow or text, gzipped too; up to {limit} MB. For a larger file, type its path as the dataset."
  saved: "Saved as {path}, and chosen as the dataset."
  not_data: "{name} is not a data file. These endings are read, also with .gz after them: {suffixes}."
  is_info: "{name} lists datasets and is not one. Copy it into the data folder by hand."
  columns: "Columns of {name}"
  more_columns: More columns
  again: Check again
  start: Start training
  starting: Loading the tokenizer…
  reading: "Reading and tokenizing: {rows} rows…"
  previous: Previous
  next: Next
  number: Example number
  choose_columns: "It is not clear which column of {file} is which. {cause} Choose the prompt and the answer on the left."
  role:
    prompt: Prompt
    response: Answer
    query: Added to the prompt
    system: System prompt
    messages: Whole conversation
    history: Earlier turns
    tools: Tools
    chosen: Chosen answer
    rejected: Rejected answer
    kto_tag: Thumbs up or down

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

run_option:
  listing: "options, as [--key value | key=value]...:\n{options}"
  run_first: "RUN comes before the options"
  default_system: {label: System prompt, help: "Blank for the run's own."}
  temperature: {label: Temperature, help: "0 always takes the likeliest token, as in scoring."}
  top_p: {label: Top-p, help: "Draws only from the likeliest tokens that add up to this."}
  max_new_tokens: {label: Longest answer, help: "In tokens."}
  seed: {label: Seed, help: "Makes drawn answers repeatable."}
  compare: {label: Base and tuned side by side, help: "Also shows the answers of the model that the run started from."}
  devices: {label: Device, help: "A GPU's number, or cpu. As in the run if blank."}
  host: {help: "The address to listen on. Beyond loopback, TUNEBOARD_API_KEY must hold a key."}
  port: {help: "The port: 8000 if not given, any free one if 0."}
  export_dir: {label: Name, help: "The folder to write. It must be new or empty."}
  export_format: {label: Format, help: "merged is a whole model, adapter only the LoRA weights, gguf one file for llama.cpp and Ollama."}
  infer_dtype: {label: Precision, help: "auto, bfloat16, float16 or float32. auto keeps what the run used."}
  export_size: {label: Largest file, help: "In GB. Larger models are split."}
  gguf_type: {label: GGUF type, help: "f16 or q8_0. q6_k, q5_k_m, q4_k_m and q4_0 need llama-quantize on PATH."}
  export_hub_model_id: {label: Repository, help: "owner/name on Hugging Face to upload to, with the token in HF_TOKEN. A new one is private."}

trained:
  not_training: "{name} is not a training run, so it holds no model. Choose the run that was trained."
  none_chosen: "No run is chosen. Train a model first, or pick a run."

borrowing:
  busy: "The device is not free: {who}"
  running: "the run {name} is using it. Wait for it, or stop it."
  queued: "the run {name} is in line for it and goes first. Wait for it, or abort it."
  chat: "tuneboard chat has it, for {name} (process {pid}). End that chat first."
  serve: "tuneboard serve has it, for {name} (process {pid}). End that server first."
  dashboard: "the dashboard's Chat tab has it, for {name} (process {pid}). Click Unload there."
  unknown: "another Tuneboard process has it. Try again in a moment."
  in_the_way: "The run {name} is waiting for this device, and starts when this command ends."

child:
  died: "The model's process ended unexpectedly (status {code}). If nobody ended it, memory probably ran out. Its output is in {log}."
  crashed: "The model's process failed: {reason}. The details are in llamaboard_cache/, in chat.log or export.log."
  disk_full: "The disk is full. Free some space and try again."

chat:
  message: Message
  placeholder: Type a message and press Enter
  send: Send
  stop: Stop
  clear: New chat
  unload: Unload
  sampling: Sampling and device
  empty_title: Ask the tuned model something
  empty: "It is prompted exactly as in training. The first message loads it."
  you: You
  not_loaded: No model is loaded.
  loading: "Loading {name}…"
  loaded: "{name} is loaded on {device}."
  own_system: "The run's own system prompt: {text}"
  ending:
    length: Cut off at the longest answer
    stopped: Stopped
  busy: "The model is still answering, perhaps in another window. Wait, or click Stop."
  gave_way: "The model was unloaded, so that the run {name} could have the device."
  was_idle: "The model was unloaded after {minutes} idle minutes. The next message loads it again."
  template_refused: "The chat template refuses this conversation: {reason}. Change the messages or the system prompt."
  too_long: "This conversation has {length} tokens, and the model reads at most {context}. Shorten it, or start a new one."
  out_of_memory: "The device ran out of memory. Shorten the conversation, do not compare with the base, or choose another device."
  terminal_ready: "Chatting with {name}. Type clear for a new chat and exit to leave. Ctrl-C stops an answer."
  terminal_prompt: "You: "

api:
  ready: "Serving {name} at {url} (Ctrl-C ends it)"
  needs_key: "Serving on {host} would let anyone use the model. Set {variable} to a secret first, or leave out --host."
  cannot_listen: "The server cannot listen on {host}, port {port}. Choose another --port or --host."
  bad_key: "The API key is missing or wrong. Send it as Authorization: Bearer KEY."
  foreign_host: "Without an API key, the server answers only to localhost and loopback addresses."
  not_json: "The body must be a JSON object of valid text, sent as application/json."
  too_large: "The body is over {limit} MiB. Send less."
  unsupported: "{key} is not supported. Leave it out. These are: {known}."
  unknown_model: "There is no model called {name} here. Ask for {served}."
  no_messages: "{key} must be a list of at least one message."
  bad_message: "{key} must have a role ({roles}), text content and nothing else."
  bad_stream: "{key} cannot be used like this. stream takes true or false, and stream_options only include_usage, with stream."
  bad_limit: "{key} must be a whole number, 1 or more."
  bad_stop: "{key} takes up to {count} texts of 1 to {length} characters."

export:
  start: Export
  abort: Abort
  hub: Upload to Hugging Face
  name_help: "A new folder under exports/. Made from the run's name if blank."
  format_help: "Merged is a whole model. Adapter needs its base model. GGUF is for llama.cpp and Ollama."
  dtype_help: "auto keeps what the run used."
  merged: Merged
  adapter: Adapter
  gguf: GGUF
  empty_title: Ready to export
  empty: "The export is loaded again in a new process and compared with the trained model before it is called done. It comes with the chat template, stop tokens, a model card and an Ollama Modelfile."
  file: File
  size: Size
  phase:
    loading: Starting
    writing: Loading the model and writing the files
    verifying: Loading the export in a new process and comparing
    quantizing: Quantizing with llama.cpp and comparing again
    uploading: Uploading
  done: "Exported {name} to {path}"
  verified: "Loaded again as {type} in a new process. Its chat template and stop token are those of training, and its likeliest next token is the trained model's at {agreeing} of {tokens} places (mean KL divergence {divergence})."
  rounding_matters: "Training moved the model by only {effect} on the same measure, so rounding to {type} is a large part of the difference from the base. Export a more precise type, or the adapter."
  spaces_differ: "llama.cpp places a space beside some control tokens differently from this model's tokenizer, so its prompts differ slightly from training. A merged export does not."
  window: "llama.cpp has no sliding window for this family, so the file's context is one window, {window} tokens."
  uploaded: "Uploaded to {url}"
  aborted: The export was aborted, and left nothing behind.
  upload_aborted: The upload was aborted. The export itself is whole.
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
  no_token: "Uploading needs a Hugging Face token with write access. Set HF_TOKEN before starting Tuneboard."
  hub_unreachable: "The repository {name} cannot be checked: {reason}. Check HF_TOKEN and the connection."
  repository_in_use: "The repository {name} already holds a model, and an export never overwrites. Choose another export_hub_model_id."
  upload_failed: "The upload to {name} failed: {reason}. The export is whole in {path}, and hf upload can send it."

card:
  origin: "Fine-tuned from {base} with Tuneboard. The licences of the base model and of the data still apply."
  use: Use
  use_merged: |
    ```python
    from transformers import pipeline
    chat = pipeline("text-generation", "{location}")
    print(chat([{{"role": "user", "content": "Hello"}}], do_sample=False)[0]["generated_text"][-1]["content"])
    ```
  use_adapter: |
    ```python
    from peft import AutoPeftModelForCausalLM
    from transformers import AutoTokenizer, GenerationConfig
    model = AutoPeftModelForCausalLM.from_pretrained("{location}")
    model.base_model.model.generation_config = GenerationConfig.from_pretrained("{location}")
    tokenizer = AutoTokenizer.from_pretrained("{location}")
    ```
  use_gguf: |
    ```sh
    llama-server --model {file} --jinja --temp 0
    ollama create my-model --file Modelfile
    ```
  scored_before: These are the scores of the run's own weights, with greedy answers.
  verification: Verification
  settings: Training settings
  setting: Setting
  value: Value
  adapter_base: "Replace this with the base model's folder or its name in Ollama."
  no_go_template: "No TEMPLATE: this chat template has no simple equal in Ollama's language. Check the prompts that Ollama builds."
