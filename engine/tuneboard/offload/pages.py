"""Lets go of the memory under a tensor that was mapped from a model's file."""

import ctypes
import mmap
import sys

from torch import Tensor


def give_back_pages(tensor: Tensor) -> None:
    """The tensor must not be read again. Its pages would otherwise stay until the whole file is unmapped."""
    if sys.platform != "linux" or not tensor.is_cpu or not tensor.is_contiguous():
        return
    if tensor.untyped_storage().resizable():  # torch's own memory, which goes with its last user
        return
    first = -(-tensor.data_ptr() // mmap.PAGESIZE) * mmap.PAGESIZE
    if (length := (tensor.data_ptr() + tensor.nbytes - first) // mmap.PAGESIZE * mmap.PAGESIZE) > 0:
        ctypes.CDLL(None).madvise(ctypes.c_void_p(first), ctypes.c_size_t(length), mmap.MADV_DONTNEED)
