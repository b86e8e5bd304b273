"""Where a model's files come from, and what to say when they cannot be had."""

import pickle
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from tuneboard.config.resolve import model_location
from tuneboard.config.schema import Settings
from tuneboard.files import is_disk_full
from tuneboard.messages import InputError, first_line


def model_source(settings: Settings, weights: bool = False) -> dict[str, Any]:
    """The arguments with which `from_pretrained` finds `model_name_or_path`. Call inside `explain_loading_errors`."""
    location = model_location(settings.model_name_or_path or "")
    return {"pretrained_model_name_or_path": location, "trust_remote_code": settings.trust_remote_code}


def adapter_location(settings: Settings, name: str) -> str:
    return model_location(name, "adapter_config.json")


@contextmanager
def explain_loading_errors(name: str) -> Iterator[None]:
    from huggingface_hub import errors
    from safetensors import SafetensorError

    try:
        yield
    except InputError:
        raise
    except pickle.UnpicklingError as error:
        raise InputError("model.unsafe_pickle", name=name) from error
    except (OSError, ValueError, SafetensorError) as error:
        if is_disk_full(error):
            raise
        causes = (error, error.__cause__, error.__context__)
        if any(isinstance(cause, errors.GatedRepoError) for cause in causes):
            raise InputError("model.gated", name=name) from error
        if "trust_remote_code" in str(error):
            raise InputError("model.needs_remote_code", name=name) from error
        unreachable = (errors.HfHubHTTPError, errors.LocalEntryNotFoundError, errors.OfflineModeIsEnabled)
        if any(isinstance(cause, unreachable) for cause in causes):
            raise InputError("model.not_found", name=name) from error
        raise InputError("model.unloadable", name=name, reason=first_line(error)) from error
