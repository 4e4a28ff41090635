"""Choosing where a network runs, and in what arithmetic."""

import warnings
from functools import cache

import torch

from sidelong.errors import InputError
from sidelong.progress import announce
from sidelong.wording import clipped


def pick_device(name: str) -> torch.device:
    """The device that `name` asks for; "auto" takes CUDA, then MPS, then the CPU, if the others fail."""
    if name == "cpu":
        return torch.device(name)
    with warnings.catch_warnings(action="ignore"):  # of a driver that is too old
        present = {"cuda": torch.cuda.is_available(), "mps": torch.backends.mps.is_available(), "cpu": True}
    chosen = next(kind for kind, there in present.items() if there) if name == "auto" else name
    kind, _, index = chosen.partition(":")
    count = torch.cuda.device_count() if kind == "cuda" else 1
    if not present.get(kind) or (index and not (index.isdecimal() and int(index) < count)):
        choices = ", ".join(kind for kind, there in present.items() if there)
        raise InputError(f"This machine has no device {name!r}. Give --device one of: auto, {choices}.")
    return torch.device("cpu") if kind == "cpu" else _if_it_works(name, chosen)


def fall_back(asked: str, device: str, error: Exception) -> None:
    """Say that the CPU is used instead, unless the device was asked for by name."""
    why = clipped(next(iter(str(error).splitlines()), type(error).__name__))
    if asked != "auto":
        raise InputError(f"The device {device} failed ({why}). Use --device cpu.") from error
    announce(f"The device {device} failed ({why}), so the CPU is used.")


def is_out_of_memory(error: RuntimeError) -> bool:
    """Apple's MPS raises a plain RuntimeError, where CUDA has a class for it."""
    return isinstance(error, torch.OutOfMemoryError) or "MPS backend out of memory" in str(error)


def pick_precision(device: torch.device) -> str:
    """Half precision where the hardware has it. Emulated bfloat16 is several times slower than float32."""
    if device.type != "cpu":
        return "float16"
    return "bfloat16" if torch.cpu._is_avx512_bf16_supported() else "float32"


@cache
def _if_it_works(asked: str, device: str) -> torch.device:
    try:
        with warnings.catch_warnings(action="ignore"):  # of a GPU that is too old, at great length
            x = torch.ones((1, 3, 8, 8), dtype=torch.float16, device=device)
            torch.nn.functional.conv2d(x, x).cpu()
    except (RuntimeError, AssertionError) as error:
        fall_back(asked, device, error)
        return torch.device("cpu")
    return torch.device(device)
