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
