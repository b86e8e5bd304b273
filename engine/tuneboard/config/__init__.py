"""Settings and the files that hold them. Loads no torch."""
