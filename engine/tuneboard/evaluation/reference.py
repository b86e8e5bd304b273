"""The reference model of DPO and KTO: reading it, and keeping what it said in the run's folder."""

import contextlib
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import cast

import numpy as np
import torch
from numpy.typing import NDArray
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save
from torch import Tensor

from tuneboard import files
from tuneboard.backends.interface import Backend
from tuneboard.backends.runner import Runner
from tuneboard.backends.team import Team
from tuneboard.config.schema import Settings
from tuneboard.data.batch import Batch
from tuneboard.data.examples import Examples
from tuneboard.data.render import Renderer
from tuneboard.data.tokenizer import load_tokenizer
from tuneboard.evaluation.supply import Read
from tuneboard.messages import InputError
from tuneboard.model.loading import load_model
from tuneboard.model.scorer import Scorer
from tuneboard.model.setup import Setup, set_up

FILE_NAME = "reference_log_probs.safetensors"
FORMAT_VERSION = 1
Tables = Mapping[str, NDArray[np.float64]]


@dataclass(frozen=True)
class _ReadOnly:
    """The part of a back end that `Runner.read` uses, for a model that every process holds whole."""

    scorer: Scorer
    replica: int
    replicas: int

    @torch.no_grad()
    def read(self, batch: Batch) -> Tensor:
        return self.scorer.eval()(batch)


def reader(setup: Setup, team: Team | None = None) -> Read:
    team = team or Team(setup.scorer.device)
    return Runner(setup, cast(Backend, _ReadOnly(setup.scorer, team.rank, team.size)), team).read


def load_reference(reference: Settings, compute_type: str, device: torch.device, *data: Examples) -> Setup:
    # A layout that was asked for the trained model may not suit this one.
    execution = {"gradient_checkpointing": False, "compute_type": compute_type, "layout": "auto"}
    return set_up(reference.model_copy(update=execution), load_model, device, *data)


def require_same_vocabulary(reference: Settings, renderer: Renderer) -> None:
    name = renderer.settings.model_name_or_path
    if reference.model_name_or_path != name and load_tokenizer(reference).get_vocab() != renderer.tokenizer.get_vocab():
        raise InputError("stage.reference_tokenizer", reference=reference.model_name_or_path, name=name)


def write_tables(path: Path, identity: str, tables: Tables) -> None:
    draft = path.with_name(f".{path.name}.draft")
    try:
        with draft.open("wb") as file:
            file.write(save(dict(tables), {"format_version": str(FORMAT_VERSION), "identity": identity}))
            files.flush_to_disk(file)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def read_tables(path: Path, identity: str, names: list[str]) -> Tables | None:
    """None if the file is missing, damaged, of another format, or about other data or another reference."""
    with contextlib.suppress(OSError, SafetensorError), safe_open(path, "numpy") as stored:
        if stored.metadata() == {"format_version": str(FORMAT_VERSION), "identity": identity}:
            return {name: stored.get_tensor(name) for name in names}
    return None
