"""Compilation of the few loops that NumPy cannot vectorise."""

from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any, TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., Any])

# Reordering sums lets loops use SIMD. The other fast-math flags would break infinities.
_OPTIONS: dict[str, Any] = {"nogil": True, "fastmath": {"reassoc", "contract"}}


def kernel(function: Function) -> Function:
    """Compile on first use, and keep the result on disk where there is a place for it."""
    try:
        compiled = numba.njit(cache=True, **_OPTIONS)(function)
        # Numba tries the folder itself, except for a package in a zip.
        folder = Path(compiled.stats.cache_path)
        folder.mkdir(parents=True, exist_ok=True)
        TemporaryFile(dir=folder).close()
    except (RuntimeError, OSError):  # neither the install nor the home folder can be written
        compiled = numba.njit(**_OPTIONS)(function)
    return cast(Function, compiled)
