"""Images and video: files -> frames -> the placeholders and pixels of one model family."""
