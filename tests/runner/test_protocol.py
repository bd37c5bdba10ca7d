import contextlib
import struct

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from opfarm_runner.protocol import (
    Call,
    Codec,
    Description,
    Frame,
    FrameReader,
    Outcome,
    ProtocolError,
    ScriptPart,
    Status,
    pack,
)
from tests.runner.calls import BFLOAT16, X, awkward_arrays, bits

CODEC = Codec(BFLOAT16)
seeded = settings(derandomize=True, max_examples=200, deadline=None, database=None)

any_json = st.recursive(
    st.none()
    | st.booleans()
    | st.integers(-(2**70), 2**70)
    | st.floats()
    | st.sampled_from(["ok", "float32", "object", "V8", "", "\ud800"]),
    lambda inner: st.lists(inner, max_size=4) | st.dictionaries(st.just("text"), inner),
    max_leaves=6,
)


def read(data):
    return [CODEC.unpack_outcome(frame) for frame in FrameReader().feed(data)]


def test_arrays_of_every_dtype_cross_bit_for_bit():
    arrays = [*awkward_arrays(), X.T, X[::-1]]
    [outcome] = read(CODEC.pack_outcome(Outcome(Status.OK, arrays)))
    assert bits(outcome.outputs) == bits(arrays)


def test_a_call_crosses_whole():
    layouts = {"x": {"buffer": "x", "size": 12, "offset": 0, "strides": [2, 4], "fill": "0000803f"}}
    call = Call("f(x, y)", {"x": X, "y": X[0]}, "prim", layouts, ["y"], ["x"], [None, X.T])
    [frame] = FrameReader().feed(CODEC.pack_calls([call, call]))
    _, got = CODEC.unpack_calls(frame)
    assert (got.as_source(), got.mode) == (call.as_source(), "prim")
    assert bits([*got.inputs.values(), got.upstream[1]]) == bits([X, X[0], X.T])
    assert got.upstream[0] is None


def test_bfloat16_is_raw_bits_for_a_side_that_lacks_the_dtype():
    [frame] = FrameReader().feed(CODEC.pack_calls([Call("x", {"x": np.array([1], BFLOAT16)})]))
    [call] = Codec(np.uint16).unpack_calls(frame)
    assert call.inputs["x"].tolist() == [0x3F80]


@seeded
@given(st.lists(st.integers(1, 60), min_size=1, max_size=5))
def test_frames_survive_being_cut_anywhere(sizes):
    data = CODEC.pack_outcome(Outcome(Status.OK, [X], kernels=["é"])) * 3
    reader, frames = FrameReader(), []
    while data:
        size = sizes[len(data) % len(sizes)]
        frames += reader.feed(data[:size])
        data = data[size:]
    assert [bits(CODEC.unpack_outcome(frame).outputs) for frame in frames] == [bits([X])] * 3


@pytest.mark.parametrize("lengths", [(2**32 - 1, 0), (2, 2**64 - 1), (2, 2**29 + 1)])
def test_a_huge_length_is_refused_before_its_bytes_arrive(lengths):
    with pytest.raises(ProtocolError, match="a message of"):
        read(b"OPF1" + struct.pack("<IQ", *lengths))


def test_deep_nesting_is_refused():
    with pytest.raises(ProtocolError, match="not JSON"):
        read(b"OPF1" + struct.pack("<IQ", 10**6, 0) + b"[" * 10**6)


def header_with(array):
    [frame] = FrameReader().feed(CODEC.pack_outcome(Outcome(Status.OK, kernels=["add"])))
    return frame.header | {"outputs": [array]}


@pytest.mark.parametrize(
    ("dtype", "shape"), [("object", [1]), ("float32", [5]), ("float32", [2**40] * 2)]
)
def test_an_array_can_hold_only_numbers_that_were_sent(dtype, shape):
    assert read(pack(header_with({"dtype": "float32", "shape": [4]}), [bytes(16)]))
    with pytest.raises(ProtocolError, match="malformed"):
        read(pack(header_with({"dtype": dtype, "shape": shape}), [bytes(16)]))


def assert_well_typed(outcome):
    assert isinstance(outcome.status, Status)
    assert isinstance(outcome.spoils_process, bool)
    assert all(array.dtype.kind != "O" and array.nbytes <= 32 for array in outcome.outputs)
    texts = [outcome.message, *outcome.changed, *outcome.kernels, *outcome.host_kernels]
    assert all(isinstance(text, str) for text in texts)


@seeded
@given(st.sampled_from([*vars(Outcome(Status.OK)), "dtype", "shape"]), any_json)
def test_any_value_in_any_field_gives_an_outcome_or_a_protocol_error(name, value):
    array = {"dtype": "float32", "shape": [4]}
    header = header_with(array)
    (array if name in array else header)[name] = value
    with contextlib.suppress(ProtocolError):
        assert_well_typed(CODEC.unpack_outcome(Frame(header, bytes(32))))


@seeded
@given(st.integers(0, 190), st.binary(min_size=1, max_size=8))
def test_any_damage_to_a_frame_gives_an_outcome_or_a_protocol_error(offset, damage):
    data = bytearray(CODEC.pack_outcome(Outcome(Status.OK, [X], ["x"], ["add"])))
    data[offset : offset + len(damage)] = damage
    with contextlib.suppress(ProtocolError):
        for outcome in read(bytes(data)):
            assert_well_typed(outcome)


@seeded
@given(st.sampled_from(["modes", "versions", "flags", "kernels", "script_parts"]), any_json)
def test_any_description_holds_only_text_or_is_a_protocol_error(field, value):
    header = {"modes": [], "versions": {}, "flags": {}, "kernels": [], "script_parts": []}
    with contextlib.suppress(ProtocolError):
        got = Description.parse(header | {field: value})
        texts = [*got.modes, *got.kernels, *got.versions.values(), *got.flags.values()]
        assert all(isinstance(text, str) for text in [*texts, got.script([])])


def test_a_script_holds_only_the_parts_that_its_calls_need():
    parts = [ScriptPart("a"), ScriptPart("b", ["eager", "gradient"]), ScriptPart("c", ["strided"])]
    description = Description([], {}, script_parts=parts)
    assert description.script([Call("x")]) == "a"
    assert description.script([Call("x", wrt=["x"]), Call("x", strided=["x"])]) == "abc"
