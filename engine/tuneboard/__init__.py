"""Tuneboard's training engine. The command line and the files it writes are public; these modules are not."""
