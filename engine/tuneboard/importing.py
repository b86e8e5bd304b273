"""Importing the large libraries, a little sooner and without side effects."""

import gc
import importlib
import logging
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress


@contextmanager
def heavy_imports() -> Iterator[None]:
    """They make about a million objects that live for good. The collector would walk them again and again."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


def import_bitsandbytes_offline() -> None:
    """Call before peft or an optimizer imports it. On some CPUs it would fetch and run a kernel that we never use."""
    if "bitsandbytes" in sys.modules:
        return
    logging.getLogger("bitsandbytes.backends.cpu.ops").setLevel(logging.ERROR)
    with hidden("kernels"), suppress(ImportError):  # it is optional, and whoever needs it says so
        importlib.import_module("bitsandbytes")


@contextmanager
def hidden(package: str) -> Iterator[None]:
    """Make a package look absent to a library that would import it only because it is installed."""
    imported = sys.modules.get(package)
    sys.modules[package] = None  # type: ignore[assignment]
    try:
        yield
    finally:
        del sys.modules[package]
        if imported:
            sys.modules[package] = imported
