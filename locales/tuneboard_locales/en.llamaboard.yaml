llamafactory:
  translated: "{key} is applied as {settings}."
  ignored:
    execution: "{key} is ignored: it only affects speed or memory, which Tuneboard manages itself."
    records: "{key} is ignored: it only affects what is logged or saved along the way."
    secret: "{key} is a secret, and is neither used nor stored. A hub's token goes in HF_TOKEN, MODELSCOPE_API_TOKEN or OPENMIND_HUB_TOKEN."
    harmless: "{key} is ignored: its value changes nothing."
    only_with: "{key} is ignored: it has no effect without {other}."
  all_ignored: "Ignored, since they cannot change the result: {keys}."
  refused: "{key} is not supported. The nearest alternative is {instead}."
  both: "{first}\n{second}"
  no_such_format: "This model has no chat template, and Tuneboard cannot write the format {name} for it. Set template to default or plain, or give the path of a Jinja file."
  other_format: "This model does not use the chat format {name}, so its own template is used."
  read_only: "{path} was made by LLaMA-Factory, and Tuneboard does not change it. Start a new run, from its weights if you like, with another output_dir."
  past_run: "LLaMA-Factory made this run. Tuneboard only reads it."
  not_resumable: "resume_from_checkpoint must be true or the newest checkpoint of the Tuneboard run in output_dir. To go on from other weights, give them as adapter_name_or_path or model_name_or_path."
  unknown_model: "{name} is not in the catalog. Enter its folder, or its name on the hub."
  only_scores: "This config only scores a model. Use the Evaluate tab, or run it with tuneboard train."
  left_out: "The form leaves out what is not supported, so a run from it will differ."
  details: "Keys translated: {translated}. Ignored: {ignored}."
  no_model: "Name a run, or give a config file or model_name_or_path."
dataset:
  other_hub: "The dataset {name} in {info} has only {key}, which Tuneboard cannot read. Download it and give its file_name, or add hf_hub_url."
field:
  template: {help: "Blank for the model's own, plain for a simple one, a name from LLaMA-Factory, or the path of a Jinja file."}
  logging_steps: {help: "In steps, as a share of the run below 1, or epoch. The first and the last step are always logged."}
  eval_steps: {help: "In steps, as a share of the run below 1, or epoch. Five times a run if blank, and always at the end."}
  save_steps: {help: "In steps, as a share of the run below 1, or epoch. There is also one at the end, and at Stop."}
template:
  unknown: "template cannot be {name}. Leave it blank for the model's own, write plain or one of LLaMA-Factory's names, or give the path of a Jinja file."
option:
  trained: "A run's name or folder. In its place, a config file or model_name_or_path=... names any model."
  eval_top_p: "With --temperature, draw only from the likeliest tokens that make up this share."
