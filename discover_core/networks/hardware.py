"""Where the networks run, and in which number formats."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache, lru_cache

import torch
from threadpoolctl import ThreadpoolController

from discover_core.arrays import Array
from discover_core.errors import DiscoverError

_CPU = torch.device("cpu")


def best_device(choice: str = "auto") -> torch.device:
    """The device of this name. `auto` is the GPU where torch finds one."""
    if choice == "cuda" and not torch.cuda.is_available():
        raise DiscoverError("torch finds no CUDA GPU. Run with --device cpu, or install a CUDA build of torch.")
    return torch.device(choice if choice != "auto" else "cuda" if torch.cuda.is_available() else "cpu")


@contextmanager
def explained_failures(device: torch.device) -> Iterator[None]:
    """Turn a GPU's failure into a message with the way on. torch's default build has no kernels for older cards."""
    try:
        yield
    except RuntimeError as error:
        if device.type == "cpu":
            raise
        problem = (
            "the GPU ran out of memory" if isinstance(error, torch.OutOfMemoryError) else "torch cannot use the GPU"
        )
        raise DiscoverError(f"{problem}: {str(error).partition(chr(10))[0]}\nRun with --device cpu.") from error


def _has_avx512(extension: str) -> bool:
    """ATEN_CPU_CAPABILITY can hold torch to less than the processor has."""
    return torch.backends.cpu.get_cpu_capability() == "AVX512" and torch.cpu.get_capabilities()[f"avx512_{extension}"]


def fast_dtype(device: torch.device = _CPU) -> torch.dtype:
    """bfloat16 on processors that have it (it is slow on the rest), otherwise float32."""
    native = _has_avx512("bf16") if device == _CPU else torch.cuda.is_bf16_supported(including_emulation=False)
    return torch.bfloat16 if native else torch.float32


def to_device(values: Array | torch.Tensor, device: torch.device) -> torch.Tensor:
    """A tensor on that device. The copy does not wait for the work that a GPU has queued."""
    tensor = torch.as_tensor(values)
    return tensor if device == _CPU else tensor.pin_memory().to(device, non_blocking=True)


@cache
def has_fast_integers() -> bool:
    """Whether torch multiplies int8 matrices with vector instructions on this processor."""
    return _has_avx512("vnni")


def has_avx() -> bool:
    """Whether this is an x86 processor with AVX2 or more."""
    return torch.backends.cpu.get_cpu_capability().startswith("AVX")


@lru_cache(1)
def _thread_pools(_: int) -> ThreadpoolController:
    """Finding the loaded libraries takes milliseconds, so it is done again only when the count of modules changes."""
    return ThreadpoolController()


@contextmanager
def serial_libraries() -> Iterator[None]:
    """Keep torch and BLAS to the calling thread. Their own threads would change the order of sums."""
    before = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        with _thread_pools(len(sys.modules)).limit(limits=1, user_api="blas"):
            yield
    finally:
        torch.set_num_threads(before)
