field:
  freeze_vision_tower:
    label: Freeze the vision tower
    help: The image encoder keeps its weights and gets no adapter.
  freeze_multi_modal_projector:
    label: Freeze the projector
    help: The layers between the image encoder and the language model keep their weights and get no adapter.
  freeze_language_model:
    label: Freeze the language model
    help: Train only the vision tower, the projector or both.
  media_dir:
    label: Folder of images and videos
    help: Where the paths in a dataset start. Empty means the dataset folder, then the data file's own folder.
  image_max_pixels:
    label: Most pixels in an image
    help: Larger images are scaled down. Write a number, or width and height as in 768*768.
  image_min_pixels:
    label: Fewest pixels in an image
    help: Smaller images are scaled up.
  do_image_splitting:
    label: Cut images into tiles
    help: SmolVLM reads an image as up to 17 tiles. Off, it reads one, no larger than the pixel limit, which is far cheaper and loses fine detail.
  video_max_pixels:
    label: Most pixels in a video frame
    help: Larger frames are scaled down. Write a number, or width and height as in 256*256.
  video_min_pixels:
    label: Fewest pixels in a video frame
    help: Smaller frames are scaled up.
  video_fps:
    label: Frames a second
    help: How many frames are taken from each second of a video.
  video_maxlen:
    label: Most frames in a video
    help: A longer video is sampled more thinly, from start to end.
vision:
  limits_crossed: "{key} is below {low}, which is {least}. Raise the first or lower the second."
  all_frozen: "With {key}, nothing is left to train. Turn off freeze_vision_tower or freeze_multi_modal_projector."
  only_language_model: "freeze_language_model would leave nothing of {name} to train, because it is trained on text only. Turn it off."
  no_processor: "{name} has no preprocessor_config.json, so it cannot take images. Copy that file from the model that it was made from."
  bad_processor: "The image settings of {name} cannot be used: {reason}. Copy preprocessor_config.json from the model that it was made from."
  no_placeholder: "The config of {name} marks images with token {id}, which its tokenizer lacks. Use the tokenizer that belongs to this model."
  needs_av: 'Reading video files needs PyAV: pip install "tuneboard[video]"'
  changed: "Row {row} of {file}: {name} was changed or removed after the data was read. Put it back, then resume."
  changed_in_chat: "{name} was changed or removed. Attach it again."
  differs: "With an image, Tuneboard's forward pass does not agree with the model's own, so the results could not be trusted. {reason}"
  text_only: "This model takes only text here. Images and video need a SmolVLM or Qwen-VL model."
  no_video: "This model takes images but no video."
  unreadable: "{name} cannot be read as an image or a video: {reason}"
  left_out: "The chat template leaves out an image or a video, or repeats one."
  caption:
    image: "{name} · {tokens} tokens"
    video: "{name} · {frames} frames · {tokens} tokens"
data_warning:
  loose_marks: "{name}: {count} rows have an <image> or <video> mark but no file, so the mark is trained on as text. If a column holds the files, give it the role images or videos in columns."
data_tab:
  role: {images: Images, videos: Videos}
reading:
  row:
    media: "It holds {kind}, which this model cannot be trained on here. Images and video need a SmolVLM or Qwen-VL model, and belong in a prompt."
    media_missing: "{name} is not a file in {folders}. Correct the path, or set media_dir."
    media_remote: "{name} is a web address, and Tuneboard fetches none. Download it and give its path."
    media_malformed: "{name} is not a path, a base64 data URL or the bytes of a file."
    media_count: "Its prompts have {marks} {mark} marks for {files} files. Write one mark for each file."
  repair:
    media_unmarked: "It has no {mark} mark, so its files were put at the start of the first prompt."
chat:
  attach: Attach
  attached: "Goes with the next message: {names}"
  terminal_media: "Type /image PATH or /video PATH to send a file with your next message."
api:
  bad_message: "{key} must have a role ({roles}), text content and nothing else. A user's may also have image_url and video_url parts."
  bad_media: "{key} has an image or video that is not a base64 data URL. Paths and web addresses are not read, and detail can only be auto."
