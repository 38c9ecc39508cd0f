"""Compile a kernel on first use, once for each dtype, whatever state numba's cache is in."""

import inspect
import sys
import zlib
from collections.abc import Callable
from contextlib import suppress
from functools import cache, partial, wraps
from typing import Annotated, Any, NamedTuple, get_args, get_type_hints

import numba
import numpy as np
from numba.extending import intrinsic, overload

# Only fused multiply-add is allowed: the other fastmath flags would reorder the range
# reductions and drop NaNs. NumPy's error model spares a division its branch, so loops vectorise.
# A kernel that allocates nothing goes without reference counts, and compiles sooner.
OPTIONS: dict[str, Any] = {
    "fastmath": {"contract"},
    "error_model": "numpy",
    "_nrt": False,
}

Kernel = Callable[..., Any]


class _Type(NamedTuple):
    ndim: int = 0
    is_written: bool = False
    dtype: Any = None  # that of the kernel's first argument, unless given


class ArgumentsOf(NamedTuple):
    """Annotates a tuple that holds another kernel's arguments, from the position `start`."""

    kernel: Kernel
    start: int


class PointerTo(NamedTuple):
    """Annotates a kernel that is passed as an argument, so that it need not be compiled again."""

    kernel: Kernel


Real = Annotated[float, _Type()]
Vector = Annotated[np.ndarray, _Type(1)]
Matrix = Annotated[np.ndarray, _Type(2)]
Indices = Annotated[np.ndarray, _Type(1, dtype=np.intp)]
Unsigned = Annotated[np.ndarray, _Type(1, dtype=np.uint32)]
OutVector = Annotated[np.ndarray, _Type(1, True)]
OutMatrix = Annotated[np.ndarray, _Type(2, True)]
OutStack = Annotated[np.ndarray, _Type(3, True)]
Vector64 = Annotated[np.ndarray, _Type(1, dtype=np.float64)]
OutVector64 = Annotated[np.ndarray, _Type(1, True, np.float64)]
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


def kernel(function: Kernel, options: Any = OPTIONS) -> Kernel:
    """Turn a function into a serial kernel that releases the GIL.

    Its annotations give its signature. Arrays must be C-contiguous. Other kernels may call it.
    """

    @cache
    def compiled(dtype: np.dtype) -> Kernel:
        if numba.config.DISABLE_JIT:  # type: ignore[attr-defined]
            return partial(_interpret, function)
        return _compile(function, _signature(function, dtype), options)

    @wraps(function)
    def call(*arguments: Any) -> Any:
        return compiled(arguments[0].dtype)(*arguments)

    overload(call, jit_options=options, strict=False)(lambda *_: function)
    call.compiled = compiled  # type: ignore[attr-defined]
    return call


def allocating_kernel(function: Kernel) -> Kernel:
    return kernel(function, OPTIONS | {"_nrt": True})


def summing_kernel(function: Kernel) -> Kernel:
    """Return a kernel that may reorder its sums, without which a dot product cannot vectorise."""
    return kernel(function, OPTIONS | {"fastmath": {"contract", "reassoc"}})


@cache
def pointer_to(kernel: Any, dtype: np.dtype) -> Any:
    """Return the argument for a `PointerTo`. numba would look the kernel itself up on each call."""
    compiled = kernel.compiled(dtype)
    if isinstance(compiled, partial):  # it is interpreted
        return compiled
    (result,) = compiled.overloads.values()
    pointer: Any = numba.types.CompileResultWAP(result)
    pointer._numba_type_ = numba.typeof(pointer)
    return pointer


def _interpret(function: Kernel, *arguments: Any) -> Any:
    with np.errstate(all="ignore"):  # as silent as compiled code
        return function(*arguments)


def _signature(function: Kernel, real: np.dtype) -> tuple[Any, ...]:
    hints = get_type_hints(function, include_extras=True)
    return tuple(_numba_type(hints[name], real) for name in inspect.signature(function).parameters)


def _numba_type(hint: Any, real: np.dtype) -> Any:
    kind = get_args(hint)[1] if get_args(hint) else _Type(dtype=hint)
    if isinstance(kind, ArgumentsOf):
        return numba.types.Tuple(_signature(kind.kernel, real)[kind.start :])
    if isinstance(kind, PointerTo):
        return numba.types.FunctionType(numba.types.none(*_signature(kind.kernel, real)))
    ndim, is_written, dtype = kind
    scalar = numba.from_dtype(real if dtype is None else np.dtype(dtype))
    # A read-only parameter takes writable arrays too, so one signature serves both.
    return numba.types.Array(scalar, ndim, "C", readonly=not is_written) if ndim else scalar


def _compile(function: Kernel, signature: tuple[Any, ...], options: dict[str, Any]) -> Kernel:
    # The cache may be unwritable, or damaged so that unpickling raises anything: then go without.
    for discard_cache in (False, True):
        with suppress(Exception):
            # numba's cache watches only the kernel's own file, but is filed under this name.
            function.__qualname__ = f"{function.__name__}_{_checksum_of_imports(function)}"
            dispatcher: Any = numba.njit(cache=True, nogil=True, **options)(function)
            if discard_cache:
                dispatcher.recompile()
            dispatcher.compile(signature)
            # Two processes that fill the cache at once can file code under the wrong dtype.
            if dispatcher.signatures == [signature]:
                dispatcher.disable_compile()
                return dispatcher
    return numba.njit([signature], nogil=True, **options)(function)


def _checksum_of_imports(function: Kernel) -> int:
    """Return a checksum of the package's files from which this function's file takes functions."""
    functions = filter(inspect.isfunction, function.__globals__.values())
    package = __name__.split(".")[0]
    names = sorted({each.__module__ for each in functions if each.__module__.startswith(package)})
    return zlib.crc32("".join(inspect.getsource(sys.modules[name]) for name in names).encode())
