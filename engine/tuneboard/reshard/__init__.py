"""Changes a checkpoint's layout or the number of ranks that it is split over, or adds LLaMA Pro's blocks to it."""
