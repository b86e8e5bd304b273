"""Writes a run's provenance, and tells the user how a repeat or a resume differs from what came before."""

import contextlib
import hashlib
import platform
from importlib import metadata
from pathlib import Path

import torch

from tuneboard.config import workspace
from tuneboard.config.datasets import Source
from tuneboard.config.large_data import MANIFEST, arrow_splits, saved_folder
from tuneboard.config.model_spec import ModelSpec
from tuneboard.config.resolve import WEIGHT_KEYS, sources, weight_names
from tuneboard.config.schema import Settings
from tuneboard.config.values import to_values
from tuneboard.data.model_changes import adapter_folder
from tuneboard.data.readers import content_hash
from tuneboard.messages import InputError, Message
from tuneboard.model.loading import model_folder
from tuneboard.preflight.second_models import named_models
from tuneboard.runs import provenance, store
from tuneboard.runs.progress import Reporter
from tuneboard.runs.provenance import MODEL_KEYS, Environment, Provenance, Weights
from tuneboard.runs.records import settings_of
from tuneboard.runs.run import Run

_PACKAGES = ("tuneboard", "torch", "transformers", "peft", "tokenizers")
_BACKEND_PACKAGES = {"deepspeed": "deepspeed", "megatron": "megatron-core"}


def describe_start(run: Run, settings: Settings, device: torch.device, processes: int, step: int) -> Provenance:
    """Describe what the run is about to go on from, after `step` steps. Refuses a resume on other weights."""
    weights = [_weights(settings, key, name) for key in WEIGHT_KEYS for name in weight_names(settings, key)]
    earlier = Provenance.read(run.path) if step else None
    earlier_weights = earlier.weights if earlier else []
    for before, now in zip(earlier_weights, weights, strict=False):
        if before.fingerprint != now.fingerprint:
            raise InputError("verbatim", text=provenance.explain_change(run.path, now.name, before))
    second_models = {key: _fingerprints(find()) for key, find in named_models(settings).items()}
    for key in provenance.other_second_models(earlier, second_models) if earlier else ():
        raise InputError("provenance.second_changed", run=run.name, name=getattr(settings, key), key=key)
    return Provenance(
        weights=weights,
        second_models=second_models,
        data=data_hashes(settings),
        built_on=_ancestors(weights),
        environments=[Environment(step=step + 1, versions=_versions(settings), hardware=_hardware(device, processes))],
        settings_hash=provenance.hash_of_settings(to_values(settings_of(run))),
    )


def record(now: Provenance, reporter: Reporter, resumed: bool) -> None:
    """Write the provenance, and report each difference from the run's earlier start or from a run it repeats."""
    run = reporter.run
    earlier = Provenance.read(run.path) if resumed else None
    if earlier:
        changes = list(provenance.differences(earlier, now))
        for change in changes:
            reporter.notice(Message("provenance.resume_differs", difference=change))
        if changes:
            earlier.environments += now.environments
            earlier.write(run.path)
        return
    original = None if resumed else _repeated(run, now)
    if original:
        for change in provenance.differences(original, now):
            reporter.notice(Message("provenance.repeat_differs", difference=change))
    now.write(run.path)


def _repeated(run: Run, now: Provenance) -> Provenance | None:
    """Find the run that this one repeats: the one whose record started it, else the newest with the same settings."""
    original = Provenance.read(run.path, run.repeated_provenance.name)
    if original:
        return original
    others = [other for other in store.all_runs() if other != run]
    for other in sorted(others, key=lambda other: other.recorded_state().created, reverse=True):
        with contextlib.suppress(InputError):  # another run's damaged file is no reason to stop this one
            found = Provenance.read(other.path)
            if found and found.settings_hash == now.settings_hash:
                return found
    return None


def _weights(settings: Settings, key: str, name: str) -> Weights:
    """Describe the model or the adapter `name`, which the setting `key` names."""
    spec = ModelSpec.reference(settings) if key == "ref_model" else ModelSpec.from_settings(settings)
    folder = model_folder(spec) if key in MODEL_KEYS else adapter_folder(spec, name)
    is_folder = workspace.locate(name).is_dir()
    # Hugging Face's cache keeps each commit in snapshots/COMMIT.
    commit = folder.name if not is_folder and folder.parent.name == "snapshots" else None
    fingerprint = provenance.fingerprint(folder, key)
    return Weights(key=key, name=name, fingerprint=fingerprint, is_folder=is_folder, commit=commit)


def _fingerprints(spec: ModelSpec) -> list[str]:
    adapters = [provenance.fingerprint(adapter_folder(spec, name), "adapter_name_or_path") for name in spec.adapters]
    return [provenance.fingerprint(model_folder(spec), "model_name_or_path"), *adapters]


def data_hashes(settings: Settings) -> dict[str, str]:
    folder = saved_folder(settings)
    if folder:  # The datasets' own files are not read, and may not be here.
        described = [path for shards in arrow_splits(folder).values() for path in shards] or [folder / MANIFEST]
        return {"tokenized_path": _data_hash(Source("tokenized_path", tuple(described)))}
    return {source.name: _data_hash(source) for source in sources(settings, settings.dataset + settings.eval_dataset)}


def _data_hash(source: Source) -> str:
    """Hash a dataset. For a single file, this is what sha256sum prints."""
    if source.is_streamed or not source.files:
        return content_hash(source)
    hashes = [provenance.file_hash(path) for path in source.files]
    return hashes[0] if len(hashes) == 1 else hashlib.sha256("".join(hashes).encode()).hexdigest()


def _ancestors(weights: list[Weights]) -> list[str]:
    """Return the runs that this one builds on, nearest first."""
    starts = [entry.name for entry in weights if entry.is_folder and not entry.key.startswith("ref_")]
    folders = [provenance.owning_run(workspace.locate(name)) for name in reversed(starts)]
    parents = [folder for folder in folders if store.is_run(folder)]
    records = filter(None, map(Provenance.read, parents))
    further = [name for parent in records for name in parent.built_on]
    return list(dict.fromkeys([*map(workspace.shorten, parents), *further]))


def _versions(settings: Settings) -> dict[str, str]:
    optional = [_BACKEND_PACKAGES.get(settings.backend), "bitsandbytes" if settings.quantization_bit else None]
    versions = {"python": platform.python_version()}
    for package in filter(None, (*_PACKAGES, *optional)):
        with contextlib.suppress(metadata.PackageNotFoundError):  # a checkout that is only on the path has none
            versions[package] = metadata.version(package)
    return versions | ({"cuda": torch.version.cuda} if torch.version.cuda else {})


def _hardware(device: torch.device, processes: int) -> str:
    name = torch.cuda.get_device_name(device) if device.type == "cuda" else _processor_name()
    return f"{processes} × {name}, {platform.system()}"


def _processor_name() -> str:
    with contextlib.suppress(OSError):  # on Linux, `platform` gives only the architecture
        for line in Path("/proc/cpuinfo").read_text(encoding="utf-8").splitlines():
            if line.startswith("model name"):
                return line.partition(":")[2].strip()
    return platform.processor() or platform.machine()
