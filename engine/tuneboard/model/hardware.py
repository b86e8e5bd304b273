"""Chooses the device and its compute types, measures its speed, and measures and releases its memory."""

import ctypes
import gc
import os
import platform
import re
import sys
import time
import traceback
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path

import psutil
import torch

from tuneboard.config.scaling import gpus
from tuneboard.config.sections.execution import ExecutionSection
from tuneboard.extras import torch_command
from tuneboard.messages import ExplainedError, InputError, Message

DTYPES = {"bf16": torch.bfloat16, "fp16": torch.float16, "fp32": torch.float32}
#: The last CUDA build of torch that has kernels for Maxwell, Pascal and Volta.
_BUILD_FOR_OLD_CARDS = "cu126"


def pick_device(execution: ExecutionSection) -> torch.device:
    """Return this process's device. The supervisor has already narrowed CUDA_VISIBLE_DEVICES to the run's GPUs."""
    if execution.devices == ("cpu",):
        return torch.device("cpu")
    if torch.cuda.is_available():
        # cuDNN's attention builds a plan for each new length, and here nearly every micro-batch has one.
        torch.backends.cuda.enable_cudnn_sdp(False)
        index = int(os.environ.get("LOCAL_RANK", 0))
        if index >= torch.cuda.device_count():
            raise InputError("scaling.too_few_gpus", processes=index + 1, gpus=torch.cuda.device_count())
        _require_kernels(index)
        if "LOCAL_RANK" in os.environ:
            torch.cuda.set_device(index)
        return torch.device("cuda", index)
    if execution.devices:
        raise InputError("setting.torch_sees_no_gpu", version=torch.__version__, command=torch_command())
    return torch.device("mps" if torch.backends.mps.is_available() and "LOCAL_RANK" not in os.environ else "cpu")


def device_name(device: torch.device) -> str:
    return torch.cuda.get_device_name(device) if device.type == "cuda" else device.type.upper()


def _require_kernels(index: int) -> None:
    """Refuse a card that is too old for this build of torch. CUDA would start on it, and the first kernel fail."""
    built_for = map(int, re.findall(r"sm_(\d+)", " ".join(torch.cuda.get_arch_list())))
    major, minor = torch.cuda.get_device_capability(index)
    if 10 * major + minor < min(built_for, default=0):
        name, command = torch.cuda.get_device_name(index), torch_command(_BUILD_FOR_OLD_CARDS)
        raise InputError("gpu.too_old", name=name, version=torch.__version__, command=command)


def unusable_gpu(execution: ExecutionSection) -> Message | None:
    """Say why, if the machine has a GPU that torch cannot use and the user has not chosen the CPU."""
    if execution.devices == ("cpu",) or torch.cuda.is_available():
        return None
    visible = gpus()
    if not visible:
        return None
    values = {"name": visible[0].name, "version": torch.__version__, "command": torch_command()}
    if torch.version.cuda:
        return Message("gpu.driver_too_old", cuda=torch.version.cuda, **values)
    return Message("gpu.cpu_build", **values)


def precisions(requested: str, device: torch.device) -> list[str]:
    """Return the compute types to try, best first."""
    native_bf16 = has_native_bf16(device)
    if requested == "bf16" and device.type == "cuda" and not native_bf16:
        raise InputError("setting.no_bf16", device=torch.cuda.get_device_name(device))
    if requested != "auto":
        return [requested]
    if native_bf16:
        return ["bf16", "fp32"]
    has_tensor_cores = device.type == "cuda" and torch.cuda.get_device_capability(device)[0] >= 7
    return ["fp16", "fp32"] if has_tensor_cores else ["fp32"]


def has_native_bf16(device: torch.device) -> bool:
    """Return whether bf16 is computed in hardware. Emulated, it is many times slower than fp32 on a CPU."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    features = torch.cpu.get_capabilities()
    return device.type == "cpu" and bool(features.get("avx512_bf16") or features.get("amx_bf16"))


def autocast_dtype(device: torch.device, otherwise: torch.dtype) -> torch.dtype:
    """Return the dtype in which autocast multiplies on this device now, or `otherwise` if it is off."""
    return torch.get_autocast_dtype(device.type) if torch.is_autocast_enabled(device.type) else otherwise


def matrix_rate(device: torch.device, dtype: torch.dtype, seconds: float = 0.2) -> float:
    """Return the FLOP/s of the device's fastest large matrix product, in about `seconds` of trying."""
    side = 4096 if device.type == "cuda" else 1024
    # Real numbers, because a GPU multiplies zeros faster. The generator leaves the run's random state alone.
    generator = torch.Generator().manual_seed(0)
    left, right = (torch.randn(side, side, generator=generator).to(device, dtype) for _ in range(2))
    products = 16 if device.type == "cuda" else 1  # so that the wait for a GPU is a small part
    durations: list[float] = []
    while len(durations) < 2 or sum(durations[1:]) < seconds:  # The first loads the kernel.
        started = time.perf_counter()
        for _ in range(products):
            result = torch.nn.functional.linear(left, right)
        result[0, 0].item()
        durations.append(time.perf_counter() - started)
    return products * 2 * side**3 / min(durations)


def free_memory(device: torch.device) -> int:
    """Return the bytes that this process could still allocate, within its container's limit if it has one."""
    if device.type == "cuda":
        cached = torch.cuda.memory_reserved(device) - torch.cuda.memory_allocated(device)
        return torch.cuda.mem_get_info(device)[0] + cached
    if device.type == "mps":
        return torch.mps.recommended_max_memory() - torch.mps.current_allocated_memory()
    available = psutil.virtual_memory().available
    limit_file = Path("/sys/fs/cgroup/memory.max")
    limit = limit_file.read_text().strip() if limit_file.is_file() else "max"
    if limit.isdecimal():
        return min(available, int(limit) - psutil.Process().memory_info().rss)
    return available


def peak_memory(device: torch.device) -> int:
    if device.type == "cuda":
        return torch.cuda.max_memory_allocated(device)
    if device.type == "mps":
        return torch.mps.driver_allocated_memory()
    if sys.platform == "win32":
        return psutil.Process().memory_info().peak_wset
    import resource

    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)


def is_out_of_memory(error: BaseException) -> bool:
    signs = ("out of memory", "can't allocate memory", "not enough memory", "CUBLAS_STATUS_ALLOC_FAILED")
    by_text = isinstance(error, RuntimeError) and any(sign in str(error) for sign in signs)
    return by_text or isinstance(error, torch.OutOfMemoryError | MemoryError)


@contextmanager
def explaining_out_of_memory(advice: str) -> Iterator[None]:
    """Turn running out of memory into the message with the key `advice`."""
    try:
        yield
    except Exception as error:
        if is_out_of_memory(error) or _hides_out_of_memory(error):
            raise ExplainedError(advice) from error
        raise


def _hides_out_of_memory(error: Exception) -> bool:
    """transformers keeps the errors of quantizing or stacking weights as text, and raises one that names none."""
    if not isinstance(error, RuntimeError):
        return False
    reports = [frame.f_locals.get("loading_info") for frame, _ in traceback.walk_tb(error.__traceback__)]
    texts = [text for report in reports for text in getattr(report, "conversion_errors", {}).values()]
    return any("OutOfMemoryError" in text or is_out_of_memory(RuntimeError(text)) for text in texts)


def keeping_random_state(device: torch.device) -> AbstractContextManager[None]:
    """Return a context after which the CPU's and the device's generators are as they were before it."""
    return torch.random.fork_rng([] if device.type == "cpu" else [device], device_type=device.type)


def release_memory(device: torch.device) -> None:
    gc.collect()
    if device.type != "cpu":
        torch.get_device_module(device).empty_cache()


def limit_cached_kernels() -> None:
    """Limit oneDNN's caches of CPU kernels. Call it before the first matmul.

    oneDNN keeps a kernel for each shape, and nearly every micro-batch has new shapes, so its two caches would grow to
    600 MB. This many entries still hold all the shapes of one micro-batch.
    """
    for cache in ("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "LRU_CACHE_CAPACITY"):
        os.environ.setdefault(cache, "256")


def keep_freed_memory(keep: bool = True) -> None:
    """Tell glibc whether to keep freed memory for reuse, or to hand it back to the system.

    Memory that it hands back costs a page fault for every 4 KiB when it is next used. Memory that it keeps is
    fragmented, which would undo much of what gradient checkpointing saves.
    """
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, top_pad, mmap_threshold = -1, -2, -3  # the options' numbers in malloc.h
        libc = ctypes.CDLL(None)
        libc.mallopt(mmap_threshold, 32 * 2**20 if keep else 2**17)  # the most that it accepts, or its default
        libc.mallopt(trim_threshold, 2**31 - 1 if keep else 2**17)
        libc.mallopt(top_pad, 64 * 2**20 if keep else 2**17)  # only this keeps the heaps of other threads
