"""Run numba kernels on torch's tensors, with as many threads as torch uses."""

import ctypes
import platform
import threading
from collections.abc import Callable
from functools import cache
from types import FunctionType
from typing import Any

import numba
import torch
from torch import Tensor

_this_thread = threading.local()
routine = numba.njit(error_model="numpy")  # a function that kernels call


def runs_compiled(*tensors: Tensor) -> bool:
    """Whether the CPU kernels handle these tensors. If not, the plain form does."""
    return all(t.is_cpu and t.dtype in (torch.float32, torch.bfloat16) for t in tensors)


def compute_dtype(x: Tensor) -> torch.dtype:
    """The type that a matrix product of `x` would run in."""
    device = x.device.type
    return torch.get_autocast_dtype(device) if torch.is_autocast_enabled(device) else x.dtype


def thread_count() -> int:
    return min(torch.get_num_threads(), numba.config.NUMBA_NUM_THREADS)  # type: ignore[attr-defined]


def kernel(function: Callable[..., None]) -> Callable[..., None]:
    """Compile `function(parts, ...)`, which loops over `prange(parts)`. Call it without `parts`.

    Arguments that it writes to must be contiguous.
    """
    # One thread must stay out of OpenMP, which kills a forked child. numba's cache goes by
    # name, so the serial build needs its own.
    twin = FunctionType(function.__code__, function.__globals__)
    twin.__qualname__ = f"{function.__name__}_serial"
    options: dict[str, Any] = {"cache": True, "nogil": True, "error_model": "numpy"}
    serial = numba.njit(**options)(twin)
    parallel = numba.njit(parallel=True, **options)(function)

    def launch(*args: Any) -> None:
        _keep_freed_memory()
        arrays = [_as_array(arg) if isinstance(arg, Tensor) else arg for arg in args]
        if (parts := thread_count()) == 1:
            return serial(1, *arrays)
        if getattr(_this_thread, "parts", None) != parts:
            _use_threads(parts)
        parallel(parts, *arrays)

    return launch


def _use_threads(parts: int) -> None:
    threads = torch.get_num_threads()
    numba.set_num_threads(parts)
    torch.set_num_threads(threads)  # numba's start-up resets the runtime that they share
    _this_thread.parts = parts


@cache
def _keep_freed_memory() -> None:
    """glibc gives large blocks back, and faulting them in again costs a tenth of a step."""
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, most_mappings = -1, -4  # from malloc.h
        ctypes.CDLL(None).mallopt(trim_threshold, 2**31 - 1)
        ctypes.CDLL(None).mallopt(most_mappings, 0)


def _as_array(tensor: Tensor) -> Any:
    """Kernels run with gradients off, so this needs no `detach`."""
    tensor = tensor.contiguous()
    return (tensor.view(torch.int16) if tensor.dtype == torch.bfloat16 else tensor).numpy()


@numba.njit(forceinline=True)
def share(count: int, part: int, parts: int) -> range:
    """This thread's part of range(count)."""
    return range(count * part // parts, count * (part + 1) // parts)
