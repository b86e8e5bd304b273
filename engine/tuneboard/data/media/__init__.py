"""Prepares images, videos and audio: files -> clips -> the placeholder tokens and input values of one model family."""
