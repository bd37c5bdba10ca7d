"""Arrays as text: exactly, for a script, and cut short, for a person."""

import base64
import lzma
import math
import textwrap
from typing import Any

import ml_dtypes
import numpy as np

from opfarm_models.messages.reports import Preview
from opfarm_runner.protocol import Array

_SPELT_OUT = 96  # a larger array is packed
_PREVIEWED = 12
_PREVIEW_LEAD = 2

BFLOAT16_SOURCE = '''\
def bfloat16(values):
    """numpy has no bfloat16, so its bits are held as uint16."""
    bits = np.array(values, "float32").view("uint32") >> np.uint32(16)
    return np.array(bits, "uint16")
'''
UNPACK_SOURCE = """\
def unpack(dtype, shape, text):
    import base64, lzma

    raw = lzma.decompress(base64.b85decode("".join(text.split())))
    return np.frombuffer(raw, dtype).reshape(shape).copy()
"""


def from_bfloat16(source: str) -> str:
    """Source for the float32 values of an array that holds bfloat16 as uint16."""
    return f'({source}.astype("uint32") << 16).view("float32")'


def literal(array: Array) -> str:
    """Source that rebuilds the array, given `np`, `inf`, `nan` and the two functions above."""
    if array.size == 0:
        return f'np.zeros({array.shape}, "{_stored(array).dtype}")'
    if array.size > 4 and _is_constant(array):
        return _typed("np.full", f"{array.shape}, {_element(array.flat[0])}", array)
    if array.size <= _SPELT_OUT:
        return _typed("np.array", _nested(array), array)
    return _packed(_stored(array))


def preview(name: str, array: Array, focus: int = 0) -> Preview:
    """A large array is shown around its flat position `focus`."""
    if array.size <= _PREVIEWED:
        values = _nested(array)
    else:
        start = max(0, min(focus - _PREVIEW_LEAD, array.size - _PREVIEWED))
        end = start + _PREVIEWED
        shown = ", ".join(map(_element, array.flat[start:end]))
        values = f"[{'..., ' * (start > 0)}{shown}{', ...' * (end < array.size)}]"
        values += f" from element {start}" if start else ""
    return Preview(name=name, dtype=array.dtype.name, shape=list(array.shape), values=values)


def _typed(function: str, arguments: str, array: Array) -> str:
    if array.dtype == ml_dtypes.bfloat16:
        return f"bfloat16({function}({arguments}))"
    return f'{function}({arguments}, "{array.dtype}")'


def _nested(array: Array) -> str:
    if array.ndim == 0:
        return _element(array[()])
    return f"[{', '.join(_nested(array[index, ...]) for index in range(len(array)))}]"


def _element(value: Any) -> str:
    """The fewest digits that give this very value back."""
    if isinstance(value, np.complexfloating):
        return f"complex({_element(value.real)}, {_element(value.imag)})"
    if isinstance(value, np.bool_ | np.integer):
        return str(value.item())
    exact = float(value)
    if math.isnan(exact):
        return "-nan" if math.copysign(1, exact) < 0 else "nan"
    # bfloat16 is read through float32, and numpy prints it with too few digits.
    kind = np.float32 if value.dtype == ml_dtypes.bfloat16 else value.dtype.type
    short = float(str(kind(exact)))
    return repr(short if float(kind(short)) == exact else exact)


def _is_constant(array: Array) -> bool:
    raw = array.tobytes()
    return raw == raw[: array.itemsize] * array.size


def _stored(array: Array) -> Array:
    return array.view(np.uint16) if array.dtype == ml_dtypes.bfloat16 else array


def _packed(array: Array) -> str:
    text = base64.b85encode(lzma.compress(array.tobytes(), preset=1)).decode()
    lines = (text[start : start + 96] for start in range(0, len(text), 96))
    body = textwrap.indent("\n".join(lines), "    ")
    return f'unpack("{array.dtype}", {array.shape}, """\n{body}\n""")'
