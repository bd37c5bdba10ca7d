"""Gradients that need no writing by hand, since they follow from the op's reference."""

from collections.abc import Callable
from typing import Any

import numpy as np

from opfarm_ops.arguments import Shape
from opfarm_ops.binding import Formula, as_list
from opfarm_ops.dtypes import Array


def unbroadcast(gradient: Array, shape: Shape) -> Array:
    """Sum over the axes along which an input of this shape was broadcast."""
    added = gradient.ndim - len(shape)
    stretched = [added + axis for axis, extent in enumerate(shape) if extent == 1]
    return np.asarray(gradient.sum(axis=(*range(added), *stretched))).reshape(shape)


def gathered(name: str) -> Formula:
    """The gradient where each output element takes at most one element of `name`, unscaled.

    That is any copy, slice, gather, pad, tile, join or split. The reference is run on the elements'
    own numbers, which shows where each one went.
    """

    def gradient(dy: Any, forward: Formula, **arguments: Any) -> Any:
        parts = as_list(arguments[name])
        sizes = [part.size for part in parts]
        run = _on_flat_input(name, forward, arguments)
        sources = np.rint(run(np.arange(1.0, sum(sizes) + 1)) - run(np.zeros(sum(sizes))))
        weights = _flat(dy)
        sums = np.zeros(sum(sizes) + 1, weights.dtype)
        np.add.at(sums, sources.real.astype(np.intp), weights)
        return _shaped_like(arguments[name], sums[1:])

    return gradient


def linear(name: str) -> Formula:
    """The gradient of any op that is affine in `name`. It runs the reference once per element."""

    def gradient(dy: Any, forward: Formula, **arguments: Any) -> Any:
        size = sum(part.size for part in as_list(arguments[name]))
        run = _on_flat_input(name, forward, arguments)
        offset, weights = run(np.zeros(size)), _flat(dy)
        slopes = [np.vdot(run(np.eye(1, size, at)[0]) - offset, weights) for at in range(size)]
        return _shaped_like(arguments[name], np.array(slopes, weights.dtype))

    return gradient


def _on_flat_input(
    name: str, forward: Formula, arguments: dict[str, Any]
) -> Callable[[Array], Array]:
    return lambda flat: _flat(forward(**{name: _shaped_like(arguments[name], flat)}))


def _flat(outputs: Any) -> Array:
    arrays = [np.ravel(output) for output in as_list(outputs)]
    return np.concatenate([np.zeros(0), *(array for array in arrays if array.dtype.kind in "fc")])


def _shaped_like(argument: Any, flat: Array) -> Any:
    parts = as_list(argument)
    pieces = np.split(flat, np.cumsum([part.size for part in parts])[:-1])
    shaped = [piece.reshape(part.shape) for piece, part in zip(pieces, parts, strict=True)]
    return shaped if isinstance(argument, list | tuple) else shaped[0]
