"""Makes a CPU pass for an H100, so that every library takes its CUDA branch, and counts what would happen on the GPU.

Tensors stay in host memory. Those that were moved to `cuda`, made there or computed from such tensors are remembered
by their storage, and answer `.device` with `cuda:0`. The process is good for nothing else afterwards.
"""

import sys
import threading
import weakref
from collections import Counter
from contextlib import ExitStack, contextmanager, nullcontext
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import patch

import torch
from torch.utils._python_dispatch import TorchDispatchMode

from tests.support.gpu_kernels import flash_on_cpu

aten = torch.ops.aten
CUDA, CPU = torch.device("cuda", 0), torch.device("cpu")
_MEMORY = 80 * 2**30
_TORCH = str(Path(torch.__file__).parent)
_REAL = torch._C.TensorBase
_INDEXING = (aten.index, aten.index_put, aten.index_put_, aten._index_put_impl_)
#: These launch no kernel, and neither do views.
_FREE = (aten.empty, aten.empty_like, aten.empty_strided, aten.new_empty, aten.new_empty_strided, aten._unsafe_view)


class Counts:
    """What happened on the GPU. Each counter's keys say what it was, and which line caused it."""

    def __init__(self):
        self.operations, self.syncs = Counter(), Counter()
        #: The bytes that were made since counting began and are alive when the fullest backward pass starts. That
        #: includes what is kept outside `save_for_backward`.
        self.saved = Counter()
        self.made = weakref.WeakKeyDictionary()


class PretendGpu(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self._resident = weakref.WeakSet()
        self._thread = threading.local()
        self._counts = None

    @contextmanager
    def counting(self):
        self._counts = Counts()
        try:
            yield self._counts
        finally:
            self._counts = None

    def holds(self, tensor):
        """Return whether the tensor is on the GPU. Inside a kernel none is, since the CPU's kernel does the work."""
        return not getattr(self._thread, "in_kernel", False) and tensor.untyped_storage() in self._resident

    def __torch_dispatch__(self, function, types, arguments=(), options=None):
        options = options or {}
        if getattr(self._thread, "in_kernel", False):
            return function(*arguments, **options)
        inputs = _tensors([arguments, list(options.values())])
        made_there = _is_cuda(options.get("device"))
        on_gpu = made_there or any(map(self.holds, inputs))
        if on_gpu and self._blocks(function, arguments, options):
            self._sync(function.overloadpacket.__name__)
        with self._kernel():
            result = _compute(function, arguments, {**options, "device": CPU} if made_there else options)
        if on_gpu:
            for tensor in _tensors(result):
                self._place(tensor)
            if self._counts and not function.is_view and function.overloadpacket not in _FREE:
                self._counts.operations[function.overloadpacket.__name__] += 1
        return result

    def _blocks(self, function, arguments, options):
        """Return whether the host must wait, for a value, for the size of the result or for a copy of its indices."""
        if function.overloadpacket in _INDEXING:
            indices = _tensors(arguments[1])
            fills = function.overloadpacket is not aten.index and len(indices) == arguments[2].numel() == 1
            if fills and indices[0].dtype == torch.bool and not self.holds(arguments[2]):  # torch uses masked_fill
                return not self.holds(indices[0])
            return any(index.dtype == torch.bool or not self.holds(index) for index in indices)
        if options.get("output_size") is not None:
            return False
        return bool({torch.Tag.data_dependent_output, torch.Tag.dynamic_output_shape} & set(function.tags))

    @contextmanager
    def _kernel(self):
        before, self._thread.in_kernel = getattr(self._thread, "in_kernel", False), True
        try:
            yield
        finally:
            self._thread.in_kernel = before

    def _place(self, tensor):
        storage = tensor.untyped_storage()
        if storage not in self._resident:
            self._resident.add(storage)
            if self._counts:
                self._counts.made[storage] = f"{list(tensor.shape)} {str(tensor.dtype)[6:]}, {_origin()}"
        return tensor

    def _sync(self, kind):
        if self._counts:
            self._counts.syncs[f"{kind}, {_origin()}"] += 1

    def _to(self, tensor, *arguments, copy=False, **options):
        like = arguments[0] if arguments and isinstance(arguments[0], torch.Tensor) else None
        if like is not None:
            arguments = (like.device, like.dtype, *arguments[1:])
        device, dtype, non_blocking, layout = torch._C._nn._parse_to(*arguments, **options)
        changes = {"dtype": dtype or tensor.dtype, "memory_format": layout or torch.preserve_format}
        if device is None or tensor.is_meta or device.type == "meta" or _is_cuda(device) == self.holds(tensor):
            return _REAL.to(tensor, device=CPU if _is_cuda(device) else device, copy=copy, **changes)
        if not non_blocking:
            self._sync("copy to the GPU" if _is_cuda(device) else "copy to the host")
        with self._kernel():
            moved = _REAL.to(tensor, copy=True, **changes)
        return self._place(moved) if _is_cuda(device) else moved

    def _copy(self, target, source, non_blocking=False):
        if not isinstance(source, torch.Tensor) or self.holds(target) == self.holds(source):
            return _REAL.copy_(target, source)
        if not non_blocking:
            self._sync("copy to the GPU" if self.holds(target) else "copy to the host")
        with self._kernel():
            return _REAL.copy_(target, source)

    def _tolist(self, tensor):
        if self.holds(tensor):
            self._sync("tolist")
        with self._kernel():
            return _REAL.tolist(tensor)

    def _from_data(self, own):
        def make(data, *arguments, device=None, **options):
            if not _is_cuda(device):
                return own(data, *arguments, device=device, **options)
            return self._to(own(data, *arguments, **options), device)

        return make

    def _before_backward(self, own):
        def backward(*arguments, **options):
            if self._counts and torch._C._current_graph_task_id() == -1:  # not a recomputation inside backward
                alive = Counter()
                for storage, origin in self._counts.made.items():
                    alive[origin] += storage.nbytes()
                self._counts.saved = max(self._counts.saved, alive, key=Counter.total)
            return own(*arguments, **options)

        return backward

    def _replacements(self):
        """Yield what cannot be seen or changed in the dispatcher, as objects with their new attributes."""
        autocast, group = torch.autocast.__init__, torch._C._group_tensors_by_device_and_dtype
        is_autocast_enabled, get_autocast_dtype = torch.is_autocast_enabled, torch.get_autocast_dtype

        def by_device(*arguments):
            groups = group(*arguments).items()
            return {(found[0][0][0].device, dtype): found for (_, dtype), found in groups}

        def rms_norm(inputs, normalized_shape, weight=None, eps=None):
            return aten._fused_rms_norm(inputs, normalized_shape, weight, eps)[0]

        yield (
            torch.Tensor,
            {
                "device": property(lambda tensor: CUDA if self.holds(tensor) else _REAL.device.__get__(tensor)),
                "is_cuda": property(self.holds),
                "is_cpu": property(lambda tensor: tensor.device == CPU),
                "to": lambda *arguments, **options: self._to(*arguments, **options),
                "cpu": lambda tensor: self._to(tensor, CPU),
                "copy_": lambda *arguments, **options: self._copy(*arguments, **options),
                "tolist": lambda tensor: self._tolist(tensor),
                "new_tensor": lambda like, data, **options: torch.tensor(
                    data, **{"dtype": like.dtype, "device": like.device, **options}
                ),
                "pin_memory": lambda tensor: tensor,
            },
        )
        yield (
            torch,
            {
                "tensor": self._from_data(torch.tensor),
                "as_tensor": self._from_data(torch.as_tensor),
                "is_autocast_enabled": lambda _="cuda": is_autocast_enabled("cpu"),
                "get_autocast_dtype": lambda _: get_autocast_dtype("cpu"),
                "rms_norm": rms_norm,
            },
        )
        yield torch.autocast, {"__init__": lambda it, device_type, *rest, **named: autocast(it, "cpu", *rest, **named)}
        yield torch._C, {"_group_tensors_by_device_and_dtype": by_device}
        yield (
            torch.autograd,
            {name: self._before_backward(getattr(torch.autograd, name)) for name in ("backward", "grad")},
        )
        yield torch.backends.cuda, {"is_flash_attention_available": lambda: True}
        card = SimpleNamespace(name="H100", total_memory=_MEMORY, major=9, minor=0, multi_processor_count=132)
        card.memory_clock_rate, card.memory_bus_width = 2_619_000, 5120
        answers = {
            **dict.fromkeys(("_lazy_init", "empty_cache", "get_rng_state", "set_rng_state", "set_device")),
            **dict.fromkeys(("memory_allocated", "memory_reserved", "max_memory_allocated", "current_device"), 0),
            "device": nullcontext(),
            "is_bf16_supported": True,
            "get_device_capability": (card.major, card.minor),
            "get_device_name": card.name,
            "get_device_properties": card,
            "mem_get_info": (_MEMORY, _MEMORY),
        }
        yield torch.cuda, {name: lambda *_, answer=answer, **__: answer for name, answer in answers.items()}
        yield torch.cuda, {"synchronize": lambda *_: self._sync("synchronize")}


@contextmanager
def pretend_gpu():
    gpu = PretendGpu()
    with ExitStack() as stack:
        stack.enter_context(flash_on_cpu())
        library = stack.enter_context(torch.library._scoped_library("aten", "IMPL"))
        library.impl("_fused_rms_norm", _rms_norm, "CPU")
        library.impl("_fused_rms_norm_backward", _rms_norm_backward, "CPU")
        for owner, attributes in list(gpu._replacements()):
            stack.enter_context(patch.multiple(owner, **attributes))
        yield stack.enter_context(gpu)


def _compute(function, arguments, options):
    """Run the CPU's kernel. Products go through fp32, since most CPUs would emulate bf16 a hundred times slower."""
    if function is aten.histc.default:  # only CUDA's takes integers
        return function(arguments[0].float(), *arguments[1:], **options).to(arguments[0].dtype)
    if function not in (aten.mm.default, aten.bmm.default, aten.addmm.default, aten.addmm_.default):
        return function(*arguments, **options)
    result = function(*(tensor.float() for tensor in arguments), **options)
    return arguments[0].copy_(result) if function is aten.addmm_.default else result.to(arguments[0].dtype)


def _rms_norm(inputs, shape, weight, epsilon):
    """Stand in for CUDA's kernel. On a CPU torch would take the norm apart, and save each step for backward."""
    inverse_rms = (inputs.float().square().mean(-1, keepdim=True) + epsilon).rsqrt()
    return (inputs * inverse_rms * (1 if weight is None else weight)).to(inputs.dtype), inverse_rms


def _rms_norm_backward(grad, inputs, shape, inverse_rms, weight, wanted):
    normed, grad_normed = inputs * inverse_rms, grad.float() * (1 if weight is None else weight)
    grad_inputs = (grad_normed - normed * (grad_normed * normed).mean(-1, keepdim=True)) * inverse_rms
    return grad_inputs.to(inputs.dtype), (grad * normed).sum_to_size(shape).to(weight.dtype) if wanted[1] else None


def _is_cuda(device):
    return device is not None and (isinstance(device, int) or torch.device(device).type == "cuda")


def _tensors(values):
    if isinstance(values, list | tuple):
        return [tensor for value in values for tensor in _tensors(value)]
    return [values] if isinstance(values, torch.Tensor) else []


def _origin():
    """Return the innermost line that is running outside torch and this file."""
    frame = sys._getframe()
    while frame.f_code.co_filename.startswith((_TORCH, __file__)):
        frame = frame.f_back
    return f"{'/'.join(frame.f_code.co_filename.split('/')[-2:])}:{frame.f_lineno} in {frame.f_code.co_name}"
