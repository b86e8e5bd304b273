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

data_warning:
  thinking_off: "{name}: enable_thinking is off, so the reasoning in {count} rows is not trained."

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

option:
  dump: Write each kept example, with its token ids and labels, to this JSONL file.
  example: The number of the example to show. The first if not given.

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
