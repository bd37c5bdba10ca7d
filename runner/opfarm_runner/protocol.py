"""What a worker and its runner say to each other: the records, and their form on a pipe."""

from __future__ import annotations

import json
import struct
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import Enum
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from opfarm_runner.standalone import Layouts

Array = NDArray[Any]
Kernel = tuple[str, str]  # its name and its dtype

MAX_HEADER_BYTES = 32 * 2**20
MAX_ARRAY_BYTES = 512 * 2**20

# The runner prints this after each call, which ties what a kernel printed to that kernel.
END_OF_CALL = b"\0opfarm\0"

# Paddle rewrites a function's source, and can't read a lambda's. So their `run` takes the text.
_MODES_THAT_READ_SOURCE = ("to-static", "cinn")

_MAGIC = b"OPF1"
_PREFIX = struct.Struct("<4sIQ")  # magic, bytes of JSON header, bytes of array data
_ALIGNMENT = 16
_NUMPY_DTYPES = (
    *("bool", "uint8", "uint32", "uint64", "int8", "int16", "int32", "int64"),
    *("float16", "float32", "float64", "complex64", "complex128"),
)
_to_json = json.JSONEncoder(separators=(",", ":"), check_circular=False).encode
_from_json = json.JSONDecoder().raw_decode


class ProtocolError(Exception):
    """The other side sent something that is not a message."""


class Status(str, Enum):
    OK = "ok"
    RAISED = "raised"
    ERROR_DROPPED = "error_dropped"  # the device refused, and the framework returned as if it ran
    NO_KERNEL = "no_kernel"
    REFUSED_BY_API = "refused_by_api"
    NOT_EXPORTED = "not_exported"  # another framework writes the runtime's models, and it raised
    FALLBACK = "fallback"
    NOT_DECOMPOSED = "not_decomposed"
    NO_SUCH_FORM = "no_such_form"  # the op has no in-place form, or takes no `out=`
    NOT_TIMED = "not_timed"  # the runtime can't time such a call
    UNPLACED = "unplaced"
    HARNESS_ERROR = "harness_error"
    CRASHED = "crashed"
    TIMED_OUT = "timed_out"
    OUT_OF_MEMORY = "out_of_memory"
    KILLED = "killed"
    DEVICE_FAULT = "device_fault"


ENDS_RUNNER = frozenset(
    {
        Status.CRASHED,
        Status.TIMED_OUT,
        Status.OUT_OF_MEMORY,
        Status.KILLED,
        Status.DEVICE_FAULT,
    }
)


@dataclass(frozen=True)
class Turn:
    """A request for a time: the least of some `samples`, each of so many `calls`."""

    calls: int = 1
    samples: int = 1
    core: int | None = None


@dataclass
class Call:
    """A Python expression over named inputs, such as `paddle.clip(x, min=0)`."""

    expression: str
    inputs: Mapping[str, Array] = field(default_factory=dict)
    mode: str = "eager"
    strided: Layouts = field(default_factory=dict)  # inputs that are views of a larger buffer
    host: Sequence[str] = ()  # inputs that stay numpy arrays
    wrt: Sequence[str] = ()  # inputs to differentiate; the outputs are then their gradients
    upstream: Sequence[Array | None] = ()  # one gradient for each output of the expression
    views: bool = True  # False: the framework must call a kernel where it would make a view
    written: Sequence[str] = ()  # inputs that the call is meant to change
    repeats: int = 0  # how many times to make it, as far as time allows
    tiles: int = 0  # how many copies of each input in `tiled` to join along the first axis
    tiled: Sequence[str] = ()
    library: str = ""  # of a custom op, which is loaded before the call
    output_bytes: int = 0  # of the right answer, where that is known beforehand
    # Time it, with no checks. A call with no expression is the last one again, on the same tensors.
    turn: Turn | None = None

    @property
    def reply_bytes(self) -> int:
        """What its outcome may take beyond `MAX_ARRAY_BYTES`. It may be made twice."""
        return 2 * self.output_bytes

    def without_views(self) -> Call:
        """No strided tensor can exist then."""
        return replace(self, views=False, strided={})

    def as_source(self) -> str:
        """This call as a line of a stand-alone script; see `Description.script`."""
        function = f"lambda {', '.join(self.inputs)}".rstrip() + f": {self.expression}"
        if self.mode in _MODES_THAT_READ_SOURCE:
            function = repr(self.expression)
        given = (f"{name}={name}{'.copy()' * (name in self.written)}" for name in self.inputs)
        arguments = [function, f"dict({', '.join(given)})"]
        options = {"strided": dict(self.strided), "host": list(self.host), "wrt": list(self.wrt)}
        arguments += [f"{option}={value}" for option, value in options.items() if value]
        if self.wrt:
            arguments.append("upstream=upstream")
        source = f"run({', '.join(arguments)})"
        return source if self.views else f"without_views(lambda: {source})"


@dataclass
class Outcome:
    status: Status
    outputs: Sequence[Array] = ()
    changed: Sequence[str] = ()  # inputs whose bytes differ after the call
    kernels: Sequence[str] = ()
    host_kernels: Sequence[str] = ()  # those of `kernels` that the device lacks
    message: str = ""
    spoils_process: bool = False  # the next call needs a new one
    dtypes: Sequence[str] = ()  # of each of `kernels`, if the runtime knows them
    exception: str = ""  # the start of `message`, before CANN's errors were added to it
    misdeclared: str = ""  # how an output differs from what its program declares
    made_views: bool = False  # in place of kernels, so the runner makes the call again without
    second: Outcome | None = None  # what came of that
    without_views: bool = False  # this is such a second outcome
    written_beside: Sequence[str] = ()  # inputs beside whose elements the call wrote
    overrun: int = 0  # how many bytes past an output's end it wrote
    leak: int = 0  # the bytes by which memory grows each time that the call is made
    differing: Sequence[Outcome] = ()  # repeats or tiles whose outputs are not those of the first
    nth: int = 0  # which repeat or tile this is
    nanoseconds: int = 0  # of a turn's fastest sample
    # The worker fills in the rest.
    output: str = ""  # what the call printed
    code: str = ""  # of CANN's error, such as `161002 EZ1001`
    reason: str = ""  # CANN's words for it, without process ids and times

    def name_kernels(self, ran: Iterable[Kernel], on_host: Iterable[Kernel] = ()) -> Outcome:
        """`host_kernels` has only names, so their runs on the device are left out."""
        self.kernels, self.dtypes, self.host_kernels = _columns(tuple(ran), tuple(on_host))
        return self


@lru_cache(maxsize=1024)
def _columns(ran: tuple[Kernel, ...], on_host: tuple[Kernel, ...]) -> tuple[tuple[str, ...], ...]:
    hosts = tuple(dict.fromkeys(name for name, _ in on_host))
    named = dict.fromkeys([*(each for each in ran if each[0] not in hosts), *on_host])
    return tuple(name for name, _ in named), tuple(dtype for _, dtype in named), hosts


@dataclass(frozen=True)
class FoundDevice:
    kind: str
    index: int
    model: str


@dataclass(frozen=True)
class ScriptPart:
    """Lines that a stand-alone script needs if its calls have every one of `needs`.

    A call has its mode, `forward` or `gradient`, and maybe `strided`, `no_views` and `library`.
    """

    text: str
    needs: Sequence[str] = ()


@dataclass(frozen=True)
class Description:
    """What a runtime is on one device."""

    modes: Sequence[str]
    versions: Mapping[str, str]
    flags: Mapping[str, str] = field(default_factory=dict)
    kernels: Sequence[str] = ()
    script_parts: Sequence[ScriptPart] = ()
    kernel_dtypes: Mapping[str, Sequence[str]] = field(default_factory=dict)  # for `kernels`
    switches: Mapping[str, str] = field(default_factory=dict)  # flags, and their kinds of value

    def script(self, calls: Sequence[Call]) -> str:
        """Source that defines the `run` of `Call.as_source`, from numpy and the framework alone."""
        traits = {call.mode for call in calls}
        traits.add("gradient" if any(call.wrt for call in calls) else "forward")
        if any(call.strided for call in calls):
            traits.add("strided")
        if not all(call.views for call in calls):
            traits.add("no_views")
        libraries = sorted({call.library for call in calls if call.library})
        if libraries:
            traits.add("library")
        parts = [part.text for part in self.script_parts if traits.issuperset(part.needs)]
        return "".join([*parts, *(f"load_library({name!r}, register)\n" for name in libraries)])

    @classmethod
    def parse(cls, header: Any) -> Description:
        try:
            parts = [
                ScriptPart(_text(part["text"]), _texts(part["needs"]))
                for part in header["script_parts"]
            ]
            versions, flags, switches = (
                {key: _text(value) for key, value in header[name].items()}
                for name in ("versions", "flags", "switches")
            )
            dtypes = {name: _texts(some) for name, some in header["kernel_dtypes"].items()}
            modes, kernels = _texts(header["modes"]), _texts(header["kernels"])
            return cls(modes, versions, flags, kernels, parts, dtypes, switches)
        except (AttributeError, KeyError, TypeError) as error:
            raise ProtocolError(f"a malformed description: {error}") from None


@dataclass
class Frame:
    header: Any
    data: bytes


def pack(header: Any, chunks: Sequence[bytes] = ()) -> bytes:
    text = _to_json(header).encode()
    return b"".join((_PREFIX.pack(_MAGIC, len(text), sum(map(len, chunks))), text, *chunks))


class FrameReader:
    """Cuts a byte stream into frames. It never allocates more than it has been sent."""

    def __init__(self, most_bytes: float = MAX_ARRAY_BYTES) -> None:
        self.most_bytes = most_bytes  # of one frame's arrays
        self._buffer = bytearray()

    def feed(self, received: bytes) -> Iterator[Frame]:
        buffer = self._buffer
        buffer += received
        while len(buffer) >= _PREFIX.size:
            magic, header_bytes, data_bytes = _PREFIX.unpack_from(buffer)
            if magic != _MAGIC:
                raise ProtocolError("bytes that do not start a message")
            if header_bytes > MAX_HEADER_BYTES or data_bytes > self.most_bytes:
                raise ProtocolError(f"a message of {header_bytes + data_bytes} bytes")
            middle = _PREFIX.size + header_bytes
            end = middle + data_bytes
            if len(buffer) < end:
                return
            try:
                header, _ = _from_json(buffer[_PREFIX.size : middle].decode())
            except (ValueError, RecursionError):
                raise ProtocolError("a header that is not JSON") from None
            yield Frame(header, self._cut(middle, end))

    def _cut(self, start: int, end: int) -> bytes:
        data = bytes(memoryview(self._buffer)[start:end])
        del self._buffer[:end]
        return data


class Codec:
    """Calls and outcomes as frames of named fields. Arrays cross as a dtype, a shape and bytes.

    numpy has no bfloat16, so each side names the dtype that holds those bits for it.
    """

    def __init__(self, bfloat16: Any) -> None:
        self._dtypes = {name: np.dtype(name) for name in _NUMPY_DTYPES}
        self._dtypes["bfloat16"] = np.dtype(bfloat16)
        self._names = {dtype: name for name, dtype in self._dtypes.items()}

    def pack_calls(self, calls: Sequence[Call]) -> bytes:
        chunks: list[bytes] = []
        put = self._put
        header = [
            {
                **vars(call),
                "turn": call.turn and vars(call.turn),
                "inputs": {name: put(array, chunks) for name, array in call.inputs.items()},
                "upstream": [
                    None if array is None else put(array, chunks) for array in call.upstream
                ],
            }
            for call in calls
        ]
        return pack(header, chunks)

    def unpack_calls(self, frame: Frame) -> Iterator[Call]:
        take = _ArrayReader(frame.data, self._dtypes).take
        for fields in frame.header:
            call = Call(**fields)
            call.inputs = {name: take(array) for name, array in fields["inputs"].items()}
            call.upstream = [array and take(array) for array in fields["upstream"]]
            call.turn = fields["turn"] and Turn(**fields["turn"])
            yield call

    def pack_outcome(self, outcome: Outcome) -> bytes:
        chunks: list[bytes] = []
        return pack(self._fields(outcome, chunks), chunks)

    def unpack_outcome(self, frame: Frame) -> Outcome:
        """Read what a runner sent. The runner is not trusted, so every field is checked."""
        reader = _ArrayReader(frame.data, self._dtypes)
        try:
            outcome = _with_differing(frame.header, reader)
            if (second := frame.header.get("second")) is not None:
                outcome.second = _with_differing(second, reader)
                outcome.second.without_views = True
            return outcome
        except (AttributeError, KeyError, OverflowError, TypeError, ValueError) as error:
            raise ProtocolError(f"a malformed outcome: {str(error)[:200]}") from None

    def _fields(self, outcome: Outcome, chunks: list[bytes]) -> dict[str, Any]:
        outputs = [self._put(array, chunks) for array in outcome.outputs]
        differing = [self._fields(each, chunks) for each in outcome.differing]
        second = outcome.second and self._fields(outcome.second, chunks)
        fields = {**vars(outcome), "outputs": outputs, "differing": differing, "second": second}
        return {name: value for name, value in fields.items() if value}  # Most are empty.

    def _put(self, array: Array, chunks: list[bytes]) -> dict[str, Any]:
        if array.dtype not in self._names:
            raise ProtocolError(f"an array of {array.dtype}, which is not a dtype of the farm")
        chunks.append(array.tobytes())
        if padding := -array.nbytes % _ALIGNMENT:
            chunks.append(bytes(padding))
        return {"dtype": self._names[array.dtype], "shape": array.shape}


class _ArrayReader:
    """Read-only arrays over a frame's data, in the order that they were put."""

    def __init__(self, data: bytes, dtypes: Mapping[str, np.dtype[Any]]) -> None:
        self._data = data
        self._dtypes = dtypes
        self._offset = 0

    def take(self, fields: Any) -> Array:
        dtype = self._dtypes[fields["dtype"]]
        array: Array = np.ndarray(fields["shape"], dtype, self._data, self._offset)
        self._offset += array.nbytes + -array.nbytes % _ALIGNMENT
        return array


def _with_differing(fields: Any, reader: _ArrayReader) -> Outcome:
    outcome = _outcome(fields, reader)
    outcome.differing = tuple(_outcome(each, reader) for each in fields.get("differing", ()))
    return outcome


def _outcome(fields: Any, reader: _ArrayReader) -> Outcome:
    checked = {name: _CHECKS[name](value) for name, value in fields.items() if name in _CHECKS}
    outputs = tuple(map(reader.take, fields.get("outputs", ())))
    return Outcome(Status(fields["status"]), outputs, **checked)


def _count(value: Any) -> int:
    if type(value) is not int or not 0 <= value < 2**63:
        raise TypeError("not a count")
    return value


def _text(value: Any) -> str:
    if not isinstance(value, str):
        raise TypeError("not text")
    return value


def _texts(values: Any) -> tuple[str, ...]:
    if not isinstance(values, list):
        raise TypeError("not a list")
    return tuple(map(_text, values))


# The plain fields that a runner may set.
_CHECKS: dict[str, Callable[[Any], Any]] = {
    **dict.fromkeys(("changed", "kernels", "host_kernels", "dtypes", "written_beside"), _texts),
    **dict.fromkeys(("message", "exception", "misdeclared"), _text),
    **dict.fromkeys(("overrun", "leak", "nth", "nanoseconds"), _count),
    "spoils_process": lambda value: value is True,
}
