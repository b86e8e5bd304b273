"""Notices, progress bars and signals, as every command handles them."""

import signal
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from tuneboard.messages import Message


def tell(notices: Iterable[Message]) -> None:
    for notice in notices:
        print(notice, file=sys.stderr)


def redraw_seconds() -> float:
    """Redirected to a file, a bar writes a line now and then in place of redrawing itself."""
    return 0.2 if sys.stderr.isatty() else 10


@contextmanager
def sigterm_as_ctrl_c() -> Iterator[None]:
    before = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, before)
