language_name: English
verbatim: "{text}"
did_you_mean: " Did you mean {name}?"
file:
  unreadable: "{path} cannot be read: {reason}. Correct the file and try again."
dataset:
  missing: "There is no dataset called {name}. Give the path of a file or folder, or a name from {info}.{hint}"
  entry_without_file: "The entry {name} in {info} has no file_name or hf_hub_url. Add one."
  entry_file_missing: "The entry {name} in {info} points to {path}, which does not exist. Correct its file_name."
  empty_folder: "The folder {path} holds no data file. These endings are read: {suffixes}."
  bad_info: "{info} must be a JSON object that maps each dataset's name to its entry."
  bad_entry: "The entry {name} in {info} must be an object, with text for file_name and objects for columns and tags."
