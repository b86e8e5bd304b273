"""Submits work for the commands, the Python API and the dashboard. Importing it loads no torch.

`submit` starts runs, `prediction` predictions, `conversions` exports and reshards, and `servers` servers. All of them
are durable jobs: a folder and a detached supervisor, which takes the worker from `runs.kinds`. `follow` shows one in a
terminal. `chat` and `preflight` hold the dashboard's two helper processes, which end with it.
"""
