"""Takes the memory from under tensors and puts it back.

The tensors stay the same objects, with their shapes, so views, optimizers and saved graphs need not be told.
"""

from collections.abc import Iterable

import torch
from torch import Tensor, UntypedStorage

from tuneboard.offload.shelf import Shelf, Slot, Wait


def whole_view(storage: UntypedStorage, dtype: torch.dtype = torch.uint8) -> Tensor:
    """Writing through it does not count as changing the tensors that autograd has saved."""
    return torch.empty(0, dtype=dtype, device=storage.device).set_(storage)


class Stowed:
    """Starts off the device, with its content in the slot."""

    def __init__(self, storage: UntypedStorage, slot: Slot, dtype: torch.dtype = torch.uint8) -> None:
        self.storage = storage
        self._slot, self._dtype, self._size = slot, dtype, storage.nbytes()
        self._arriving: Wait | None = None
        storage.resize_(0)

    @classmethod
    def on(cls, shelf: Shelf, storage: UntypedStorage) -> "Stowed":
        slot = shelf.slot(content := whole_view(storage))
        slot.write(content)
        return cls(storage, slot)

    def prefetch(self) -> None:
        if not self.storage.nbytes():
            self.storage.resize_(self._size)
            self._arriving = self._slot.read_into(whole_view(self.storage, self._dtype))

    def fetch(self) -> None:
        self.prefetch()
        if self._arriving:
            self._arriving()
            self._arriving = None

    def put_away(self, changed: bool = False) -> None:
        if self.storage.nbytes():
            self.fetch()
            if changed:
                self._slot.write(whole_view(self.storage, self._dtype))
            self.storage.resize_(0)


def movable_storages(tensors: Iterable[object], device: torch.device) -> list[UntypedStorage]:
    """Each once. Step counters stay, and so does what is elsewhere already or mapped from a file."""
    local = (getattr(tensor, "_local_tensor", getattr(tensor, "ds_tensor", tensor)) for tensor in tensors)
    found = (t.untyped_storage() for t in local if isinstance(t, Tensor) and t.ndim and t.device.type == device.type)
    return list({id(storage): storage for storage in found if storage.nbytes() and storage.resizable()}.values())
