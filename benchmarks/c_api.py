"""Eager ops through Spindle's C API."""

import ctypes
from collections.abc import Sequence
from ctypes import byref, c_bool, c_char_p, c_double, c_int64, c_size_t, c_void_p
from typing import Any

import numpy as np

from suite import ROOT

TYPES = {"bool": 1, "float16": 3, "float32": 5, "float64": 6, "int32": 9, "int64": 10, "uint8": 11}

library = ctypes.CDLL(str(ROOT / "build" / "release" / "lib" / "libspindle_eager_loop.so"))
library.spindle_last_error.restype = c_char_p
library.spindle_array_shape.restype = ctypes.POINTER(c_int64)


def check(status: int) -> None:
    if status != 0:
        raise RuntimeError(library.spindle_last_error().decode())


def wrap(array: np.ndarray) -> c_void_p:
    """The array must outlive the handle."""
    handle, sizes = c_void_p(), c_int64 * array.ndim
    shape, strides = sizes(*array.shape), sizes(*(stride // array.itemsize for stride in array.strides))
    data = c_void_p(array.ctypes.data)
    check(
        library.spindle_array_wrap(data, TYPES[array.dtype.name], shape, strides, array.ndim, None, None, byref(handle))
    )
    return handle


class Call:
    """Each argument joins the list for its Python type."""

    def __init__(self, op: str, inputs: Sequence[np.ndarray], arguments: Sequence[float]) -> None:
        self.kept, args = inputs, c_void_p()
        check(library.spindle_args_create(byref(args)))
        adders: dict[type, tuple[Any, Any]] = {
            int: (library.spindle_args_add_ints, c_int64),
            float: (library.spindle_args_add_floats, c_double),
            bool: (library.spindle_args_add_bools, c_bool),
        }
        for value in arguments:
            add, kind = adders[type(value)]
            check(add(args, byref(kind(value)), c_size_t(1)))
        self.call = (op.encode(), (c_void_p * len(inputs))(*map(wrap, inputs)), c_size_t(len(inputs)), args)

    def repeat(self, times: int) -> None:
        check(library.repeat_op(c_int64(times), *self.call))

    def result(self) -> np.ndarray:
        handle = c_void_p()
        check(library.spindle_op_run(*self.call, None, byref(handle), c_size_t(1)))
        dtype = next(name for name, number in TYPES.items() if number == library.spindle_array_dtype(handle))
        array = np.empty(library.spindle_array_shape(handle)[: library.spindle_array_rank(handle)], dtype)
        check(library.spindle_array_assign(wrap(array), handle))
        library.spindle_array_release(handle)
        return array
