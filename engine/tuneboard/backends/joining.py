"""Becoming one of a run's processes."""

import os
import sys
from contextlib import suppress
from datetime import timedelta

import torch
from torch import distributed

from tuneboard.backends.team import Team

#: Others wait here while the leader downloads and examines a model. A real hang is the watchdog's to find.
_PATIENCE = timedelta(days=1)


def join_team(device: torch.device) -> Team:
    """By torchrun's variables, or as a group of one without them."""
    if not distributed.is_initialized():
        backend = backend_for(device)
        if "MASTER_ADDR" in os.environ and "RANK" in os.environ:
            share_cores_politely(device)
            distributed.init_process_group(backend, timeout=_PATIENCE)
        else:
            distributed.init_process_group(backend, store=distributed.HashStore(), rank=0, world_size=1)
    return Team(device, distributed.get_rank(), distributed.get_world_size())


def backend_for(device: torch.device) -> str:
    """Gloo beside NCCL, for what is offloaded to the host and for the team's own messages. Windows has no NCCL."""
    return "cpu:gloo,cuda:nccl" if device.type == "cuda" and distributed.is_nccl_available() else "gloo"


def share_cores_politely(device: torch.device) -> None:
    """Gloo's threads spin while the thread that they preempted holds a lock. Call before any of them starts."""
    if device.type == "cpu" and sys.platform == "linux":
        with suppress(OSError):
            os.sched_setscheduler(0, os.SCHED_BATCH, os.sched_param(0))
