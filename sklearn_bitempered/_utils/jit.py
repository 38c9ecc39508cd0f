"""Compile a kernel on first use, once for each dtype, whatever state numba's cache is in."""

import inspect
from collections.abc import Callable
from contextlib import suppress
from functools import cache, partial, wraps
from typing import Annotated, Any, NamedTuple, get_args, get_type_hints

import numba
import numpy as np
from numba.extending import intrinsic, overload

# Only fused multiply-add is allowed: the other fastmath flags would reorder the range
# reductions and drop NaNs. NumPy's error model spares a division its branch, so loops vectorise.
# Kernels allocate nothing, so they go without reference counts, and compile sooner.
OPTIONS: dict[str, Any] = {
    "fastmath": {"contract"},
    "error_model": "numpy",
    "_nrt": False,
    "no_cfunc_wrapper": True,
}

Kernel = Callable[..., Any]


class _Type(NamedTuple):
    ndim: int = 0
    is_written: bool = False
    dtype: Any = None  # that of the kernel's first argument, unless given


Real = Annotated[float, _Type()]
Vector = Annotated[np.ndarray, _Type(1)]
Matrix = Annotated[np.ndarray, _Type(2)]
Indices = Annotated[np.ndarray, _Type(1, dtype=np.intp)]
Unsigned = Annotated[np.ndarray, _Type(1, dtype=np.uint32)]
OutVector = Annotated[np.ndarray, _Type(1, True)]
OutMatrix = Annotated[np.ndarray, _Type(2, True)]
OutStack = Annotated[np.ndarray, _Type(3, True)]
OutMatrix32 = Annotated[np.ndarray, _Type(2, True, np.float32)]
OutStack32 = Annotated[np.ndarray, _Type(3, True, np.float32)]


def use_widest_vectors() -> None:
    """Let the calling kernel use AVX-512, which LLVM holds to 256 bits on Intel's processors."""


@overload(use_widest_vectors, inline="always")
def _use_widest_vectors_for() -> Any:
    return lambda: _prefer_512_bits()  # type: ignore[call-arg]


@intrinsic
def _prefer_512_bits(_: Any) -> Any:
    def generate(context: Any, builder: Any, *_: Any) -> Any:
        # llvmlite's own `add` takes only the attributes that have no value.
        set.add(builder.function.attributes, '"prefer-vector-width"="512"')
        return context.get_dummy_value()

    return numba.types.none(), generate


def kernel(function: Kernel) -> Kernel:
    """Turn a function into a serial kernel that releases the GIL.

    Its signature comes from its annotations. Arrays must be C-contiguous.
    """

    @cache
    def compiled(dtype: np.dtype) -> Kernel:
        if numba.config.DISABLE_JIT:  # type: ignore[attr-defined]
            return partial(_interpret, function)
        hints = get_type_hints(function, include_extras=True)
        names = inspect.signature(function).parameters
        return _compile(function, tuple(_numba_type(hints[name], dtype) for name in names))

    @wraps(function)
    def call(*arguments: Any) -> Any:
        return compiled(arguments[0].dtype)(*arguments)

    return call


def _interpret(function: Kernel, *arguments: Any) -> Any:
    with np.errstate(all="ignore"):  # as silent as compiled code
        return function(*arguments)


def _numba_type(hint: Any, real: np.dtype) -> Any:
    ndim, is_written, dtype = get_args(hint)[1] if get_args(hint) else _Type(dtype=hint)
    scalar = numba.from_dtype(real if dtype is None else np.dtype(dtype))
    # A read-only parameter takes writable arrays too, so one signature serves both.
    return numba.types.Array(scalar, ndim, "C", readonly=not is_written) if ndim else scalar


def _compile(function: Kernel, signature: tuple[Any, ...]) -> Kernel:
    # The cache may be unwritable, or damaged so that unpickling raises anything: then go without.
    for discard_cache in (False, True):
        with suppress(Exception):
            dispatcher: Any = numba.njit(cache=True, nogil=True, **OPTIONS)(function)
            if discard_cache:
                dispatcher.recompile()
            dispatcher.compile(signature)
            # Two processes that fill the cache at once can file code under the wrong dtype.
            if dispatcher.signatures == [signature]:
                dispatcher.disable_compile()
                return dispatcher
    return numba.njit([signature], nogil=True, **OPTIONS)(function)
