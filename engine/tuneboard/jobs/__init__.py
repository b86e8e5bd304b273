"""Submits work for the commands, the Python API and the dashboard. Importing it loads no torch.

`submit` starts runs, and each other kind in `runs.kinds` has a module that plans it. All of them are durable jobs: a
folder and a detached supervisor. `follow` shows one in a terminal. `chat` and `preflight` hold the dashboard's two
helper processes, which end with it.
"""
