catalog:
  text_only: "{name} · {family}, {size}"
  sees_images: "{name} · {family}, {size}, sees images"

choice:
  huggingface: Hugging Face
  modelscope: ModelScope
  openmind: OpenMind

phase:
  downloading: Downloading the model (MB)

field:
  hub_name:
    label: Model hub
    help: "Where a model that is not a folder comes from. auto is Hugging Face, unless USE_MODELSCOPE_HUB, USE_OPENMIND_HUB or LlamaBoard's user settings choose another."
  model_revision:
    label: Model version
    help: A branch, tag or commit of the model on its hub. A folder has only one version.
  cache_dir:
    label: Download folder
    help: Where downloaded models are kept. Blank is the hub's usual cache.
  report_to:
    label: Trackers
    help: "Also send the curves and scores to any of tensorboard, wandb and mlflow, with commas between. all means those that are installed."
  run_name:
    label: Name in the trackers
    help: What Weights & Biases and MLflow call this run. Blank is the name of its folder.

services:
  needs_extra: '{key}: {name} needs a package that is not installed. Run: pip install "tuneboard[{name}]"'

model:
  not_found: "The model {name} is not a folder here, and could not be fetched from {hub}. Check its spelling, hub_name and model_revision; a private model needs a token in {token}."
  unreachable: "The model {name} is not a folder here, and could not be fetched because {hub} does not answer. Check the connection, set {mirror} to a mirror, or choose another hub_name."
  offline: "The model {name} is not a folder here, and could not be fetched because HF_HUB_OFFLINE is set. Unset that for one run, or set cache_dir to a cache that holds the whole model."
  gated: "The model {name} is gated. Accept its licence on its page at {hub}, then put your access token in {token}."
  no_revision: "The model {name} has no such version on {hub}. Check model_revision."
  cache_unwritable: "The model {name} cannot be downloaded to {path}: {reason}. Set cache_dir to a folder that you may write to."
  no_room: "The model {name} needs {needed} MB in {path}, where {free} MB are free. Make room, or set cache_dir to a folder on another disk."

tracker:
  unknown: "report_to cannot be {name}. Choose among {known}, or write none."
  none_installed: 'report_to is all, but no tracker is installed. Run: pip install "tuneboard[tensorboard]", or write none.'
  reporting: "Reporting to {name}: {place}"
  failed: "{name} failed, and gets no more of this run: {reason}. Training is not affected."
  died: "{name} ended unexpectedly, and gets no more of this run. Training is not affected."
  slow: "{name} did not finish within {seconds} seconds, and may lack part of this run. The run's own files are complete."
