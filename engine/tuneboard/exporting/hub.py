"""Uploading an export to the Hugging Face hub, with the token in HF_TOKEN."""

import os
from pathlib import Path

from huggingface_hub import HfApi
from huggingface_hub.errors import RepositoryNotFoundError

from tuneboard.messages import ExplainedError, InputError, first_line

_WEIGHTS = (".safetensors", ".gguf", ".bin")


def check_repository(name: str) -> None:
    """New files beside an older model's could be loaded as a mixture of the two."""
    try:
        _api().whoami()
        held = _api().list_repo_files(name)
    except RepositoryNotFoundError:
        return
    except Exception as error:  # the client's network errors have no common base
        raise InputError("export.hub_unreachable", name=name, reason=first_line(error)) from error
    if any(file.endswith(_WEIGHTS) for file in held):
        raise InputError("export.repository_in_use", name=name)


def upload(folder: Path, name: str) -> str:
    """A new repository is private. Gives its address."""
    try:
        address = _api().create_repo(name, private=True, exist_ok=True)
        _api().upload_folder(repo_id=name, folder_path=folder, commit_message="Upload from Tuneboard")
    except Exception as error:
        raise ExplainedError("export.upload_failed", name=name, path=folder, reason=first_line(error)) from error
    return str(address)


def _api() -> HfApi:
    return HfApi(token=os.environ["HF_TOKEN"].strip())
