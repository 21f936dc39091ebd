"""Compilation of the few loops that NumPy cannot vectorise."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., Any])

# Reordering sums lets loops use SIMD. The other fast-math flags would break infinities.
_OPTIONS: dict[str, Any] = {"nogil": True, "fastmath": {"reassoc", "contract"}}


def kernel(function: Function) -> Function:
    """Compile on first use, and keep the result on disk where there is a place for it."""
    try:
        return cast(Function, numba.njit(cache=True, **_OPTIONS)(function))
    except RuntimeError:  # neither the install nor the home folder can be written
        return cast(Function, numba.njit(**_OPTIONS)(function))
