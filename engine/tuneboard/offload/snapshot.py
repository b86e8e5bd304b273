"""Keeps a copy of some tensors in a file, to put them back after they have changed."""

from collections.abc import Iterable, Iterator

import torch
from torch import Tensor

from tuneboard.offload.storage import DiskStorage, Slot

#: A tensor travels in pieces of about this size, so that a large one is never whole in host memory.
_PIECE_BYTES = 2**26


class Snapshot:
    """The values that these tensors have now. It takes none of the device's memory, and its file goes when it does.

    The system caches the file in whatever host memory is spare, so a small snapshot is never read from the disk.
    """

    def __init__(self, tensors: Iterable[Tensor]) -> None:
        storage = DiskStorage(torch.device("cpu"))
        self._pieces: list[Tensor] = []
        self._slots: list[Slot] = []
        for piece in _pieces_of(tensors):  # One at a time, as a tensor may be in memory only until the next is taken.
            self._pieces.append(piece)
            self._slots.append(storage.slot(piece))
            self._slots[-1].write(piece.contiguous())

    def restore(self, tensors: Iterable[Tensor] | None = None) -> None:
        """Put the values back where they were, or into these tensors of the same shapes."""
        for piece, slot in zip(self._pieces if tensors is None else _pieces_of(tensors), self._slots, strict=True):
            stored = torch.empty(piece.shape, dtype=piece.dtype, device="cpu")
            wait = slot.read_into(stored)
            wait()
            piece.copy_(stored)


def _pieces_of(tensors: Iterable[Tensor]) -> Iterator[Tensor]:
    return (piece for tensor in tensors for piece in _split(tensor))


def _split(tensor: Tensor) -> tuple[Tensor, ...]:
    """Return views that together cover the tensor. A rank's shard may be empty, and then there are none."""
    rows = torch.atleast_1d(tensor.detach())
    return rows.split(max(1, _PIECE_BYTES // rows[0].nbytes)) if rows.numel() else ()
