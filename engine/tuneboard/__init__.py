"""Tuneboard's training engine. The names listed here are public (see docs/python.md); its modules are not."""

import importlib
import os
import sys
from types import ModuleType
from typing import TYPE_CHECKING

__all__ = [
    "InputError",
    "RunResult",
    "check",
    "evaluate",
    "expand",
    "export",
    "load_rank_state_dict",
    "predict",
    "reshard",
    "review",
    "synthesize",
    "train",
]

# Without this, transformers downloads compiled kernels from the Hugging Face Hub and runs them, even for a local model.
os.environ.setdefault("USE_HUB_KERNELS", "0")
# MLflow reports its use once it is imported. DeepSpeed imports it, and transformers imports DeepSpeed to save a model.
os.environ.setdefault("MLFLOW_DISABLE_TELEMETRY", "true")

if TYPE_CHECKING:
    from tuneboard.api import (
        InputError,
        RunResult,
        check,
        evaluate,
        expand,
        export,
        load_rank_state_dict,
        predict,
        reshard,
        review,
        synthesize,
        train,
    )
else:
    # Every process of Tuneboard imports this package, and none of them needs the API.
    def __getattr__(name: str) -> object:
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(importlib.import_module(f"{__name__}.api"), name)

    def __dir__() -> list[str]:
        return __all__

    class _Package(ModuleType):
        """Keeps the functions `export` and `reshard` from being hidden by the subpackages of the same names.

        Python sets a subpackage as an attribute of its parent when it is first imported.
        """

        def __setattr__(self, name: str, value: object) -> None:
            if not (name in __all__ and isinstance(value, ModuleType)):
                super().__setattr__(name, value)

    sys.modules[__name__].__class__ = _Package
