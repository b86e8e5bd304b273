"""Writes and loads `tokenized_path`: a folder that holds a run's tokens, so that later runs need not read its datasets.

The folder has a token store for each dataset, and a manifest of all that decided the tokens. A run whose tokenizer or
settings would give other tokens is refused. A folder that LLaMA-Factory wrote is read by `llamafactory_tokens`.
"""

import json
import shutil
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from filelock import FileLock

from tuneboard import files
from tuneboard.config import workspace
from tuneboard.config.dataset_options import own_options
from tuneboard.config.datasets import Source
from tuneboard.config.large_data import FORMAT_VERSION, MANIFEST, arrow_splits, read_manifest, saved_folder
from tuneboard.config.resolve import sources
from tuneboard.config.schema import Settings
from tuneboard.config.values import to_text
from tuneboard.data.llamafactory_tokens import import_splits
from tuneboard.data.token_cache import TokenCache
from tuneboard.data.token_store import TokenStore
from tuneboard.messages import InputError, Message, first_line
from tuneboard.runs.provenance import file_hash

#: The settings that decide the tokens or the held-out rows, and are compared as they are.
_COMPARED = (
    *("default_system", "enable_thinking", "train_on_prompt", "mask_history", "overlong", "max_samples", "val_size"),
    *("columns", "encoding", "sheet"),
)
#: The parts of a fast tokenizer's description that decide the ids of a text.
_TOKENIZER_PARTS = ("model", "normalizer", "pre_tokenizer", "added_tokens")


@dataclass(frozen=True)
class DatasetTokens:
    """Each dataset's name and tokens, before `val_size` and the mixing choose among them."""

    training: Sequence[tuple[str, TokenStore]]
    scored: Sequence[tuple[str, TokenStore]]
    notices: Sequence[Message]
    #: The scored datasets that `max_samples` cut short.
    cut: Sequence[str] = ()
    #: The settings that were applied when the tokens were saved, and overrule the run's when rows are chosen.
    fixed_settings: dict[str, Any] = field(default_factory=dict)
    is_from_earlier_rules: bool = False
    #: Whether the training datasets are streamed, and go on beyond these rows.
    is_sample: bool = False


def save_tokens(tokens: DatasetTokens, cache: TokenCache) -> None:
    """Write `tokenized_path`, whole or not at all. If several processes come here, the first one does it."""
    settings = cache.renderer.settings
    assert settings.tokenized_path
    folder = workspace.locate(settings.tokenized_path).resolve()
    stores = {store: str(number) for number, (_, store) in enumerate((*tokens.training, *tokens.scored))}
    try:
        folder.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(folder.with_name(f".{folder.name}.lock")):
            if saved_folder(settings):
                return
            manifest = {
                "format_version": FORMAT_VERSION,
                "model": settings.model_name_or_path,
                "made_with": _made_with(cache),
                "settings": _compared_settings(cache),
                "seed": settings.seed,
                "datasets": list(map(_described, _named_sources(settings))),
                "training": [[name, stores[store]] for name, store in tokens.training],
                "scored": [[name, stores[store]] for name, store in tokens.scored],
                "cut": tokens.cut,
                "notices": [notice.to_json() for notice in tokens.notices],
            }
            with files.atomic_write(folder, draft=folder.with_name(f".{folder.name}.draft")) as draft:
                for store, name in stores.items():
                    (draft / name).mkdir(parents=True)
                    for file in ("tally.json", *store.tally.file_sizes):
                        shutil.copyfile(store.folder / file, draft / name / file)
                files.write_json(draft / MANIFEST, manifest)
    except OSError as error:
        raise InputError("tokenized.unwritable", path=settings.tokenized_path, reason=first_line(error)) from error


def load_tokens(folder: Path, cache: TokenCache) -> DatasetTokens:
    """Return the tokens in `tokenized_path`, unless they were made for another tokenizer or with other settings."""
    settings, manifest = cache.renderer.settings, read_manifest(folder)
    notices = [Message("tokenized.not_streamed")] if settings.streaming else []
    if not manifest:
        return _load_llamafactory_folder(folder, cache, notices)
    try:
        _refuse_differences(manifest, cache)
        training, scored = (
            [(name, _store(folder, at)) for name, at in manifest[key]] for key in ("training", "scored")
        )
        notices += [Message("tokenized.loaded", path=settings.tokenized_path), *_changed_files(manifest, settings)]
        notices += map(Message.from_json, manifest["notices"])
        # The split is part of what was saved, so runs with other seeds are scored on the same rows.
        return DatasetTokens(training, scored, notices, manifest["cut"], {"seed": int(manifest["seed"])})
    except InputError:
        raise
    except (LookupError, TypeError, ValueError, AttributeError) as error:
        raise InputError("tokenized.damaged", key="tokenized_path", path=settings.tokenized_path) from error


def _load_llamafactory_folder(folder: Path, cache: TokenCache, notices: list[Message]) -> DatasetTokens:
    settings, splits = cache.renderer.settings, arrow_splits(folder)
    if not splits:
        raise InputError("tokenized.other_content", key="tokenized_path", path=settings.tokenized_path)
    training, *scored = import_splits(splits, cache)
    if settings.eval_dataset and not scored:
        raise InputError("tokenized.no_validation", key="eval_dataset", path=settings.tokenized_path)
    fixed: dict[str, Any] = {"mix_strategy": "concat", **({"val_size": 0.0} if scored else {})}
    notices.append(Message("tokenized.of_llamafactory", path=settings.tokenized_path))
    return DatasetTokens([training], scored, notices, fixed_settings=fixed)


def _store(folder: Path, name: str) -> TokenStore:
    if not (name.isdecimal() and TokenStore.is_complete(folder / name)):
        raise ValueError(name)
    return TokenStore(folder / name)


def _refuse_differences(manifest: dict[str, Any], cache: TokenCache) -> None:
    settings = cache.renderer.settings
    path = settings.tokenized_path
    for part, digest in _made_with(cache).items():
        if manifest["made_with"][part] != digest:
            named = {"part": Message(f"tokenized.part_{part}"), "model": manifest["model"]}
            raise InputError("tokenized.other_tokenizer", key="tokenized_path", path=path, **named)
    values = [(key, manifest["settings"][key], now) for key, now in _compared_settings(cache).items()]
    for before, source in zip(manifest["datasets"], _named_sources(settings), strict=False):
        if source.files or source.hub_name:
            values.append(("dataset_options", before["options"], own_options(source.entry)))
    for key, before, now in values:
        if before != now:
            shown = {"old": to_text(before) or "-", "new": to_text(now) or "-"}
            raise InputError("tokenized.other_settings", path=path, key=key, **shown)


def _changed_files(manifest: dict[str, Any], settings: Settings) -> list[Message]:
    """Name the datasets whose files are here, and are not what they were."""
    pairs = zip(manifest["datasets"], _named_sources(settings), strict=True)
    changed = [source.name for before, source in pairs if source.files and before != _described(source)]
    return [Message("tokenized.data_changed", name=name, path=settings.tokenized_path) for name in changed]


def _named_sources(settings: Settings) -> list[Source]:
    return sources(settings, (*settings.dataset, *settings.eval_dataset))


def _described(source: Source) -> dict[str, Any]:
    hashes = [file_hash(path) for path in (*source.files, *source.held_out)]
    return {"options": own_options(source.entry), "files": files.json_digest(hashes)}


def _compared_settings(cache: TokenCache) -> dict[str, Any]:
    settings = cache.renderer.settings
    return {
        # By their last part, since a dataset may lie elsewhere on another machine.
        **{key: [Path(name).name for name in getattr(settings, key)] for key in ("dataset", "eval_dataset")},
        "stage": settings.stage,
        "cutoff_len": cache.cutoff,
        **{key: getattr(settings, key) for key in _COMPARED},
    }


def _made_with(cache: TokenCache) -> dict[str, str]:
    """Return digests of what turns a row into tokens. Models of one family that share all of it share the folder."""
    renderer, tokenizer = cache.renderer, cache.renderer.tokenizer
    rules = json.loads(tokenizer.backend_tokenizer.to_str()) if tokenizer.is_fast else {"model": tokenizer.get_vocab()}
    ends = [renderer.answer_end, tokenizer.eos_token, tokenizer("a").input_ids]
    return {
        "tokenizer": files.json_digest([[rules.get(part) for part in _TOKENIZER_PARTS], renderer.typed_tokens]),
        "template": files.json_digest(tokenizer.chat_template),
        "end": files.json_digest(ends),
        "processor": files.json_digest(renderer.processor and renderer.processor.digest),
    }
