"""Run numba kernels on torch's tensors, with as many threads as torch uses."""

from collections.abc import Callable
from types import FunctionType
from typing import Any

import numba
import torch
from torch import Tensor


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
    """Compile `function(parts, ...)`, whose outer loop is `prange(parts)`; call it without `parts`.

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
        arrays = [_as_array(arg) if isinstance(arg, Tensor) else arg for arg in args]
        threads, parts = torch.get_num_threads(), thread_count()
        if parts == 1:
            return serial(1, *arrays)
        numba.set_num_threads(parts)
        parallel(parts, *arrays)
        if torch.get_num_threads() != threads:  # numba's start-up resets the shared runtime
            torch.set_num_threads(threads)

    return launch


def _as_array(tensor: Tensor) -> Any:
    tensor = tensor.detach().contiguous()
    return (tensor.view(torch.int16) if tensor.dtype == torch.bfloat16 else tensor).numpy()


@numba.njit(forceinline=True)
def share(count: int, part: int, parts: int) -> range:
    """This thread's part of range(count)."""
    return range(count * part // parts, count * (part + 1) // parts)
