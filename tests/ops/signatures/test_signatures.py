"""The cases against Paddle's and torch's real signatures and docstrings.

At the standard level, some case must give each parameter a value other than its default, and each
listed option must be used. `left_out/FAMILY.toml` gives the reason for every exception.
"""

import tomllib
from pathlib import Path

import pytest

from opfarm_ops.catalog import load_catalog
from tests.ops.signatures.drawn import never_drawn
from tests.ops.signatures.parameters import function_named

OPS = load_catalog().ops.values()
LEFT_OUT_EVERYWHERE = {
    "name": "it only labels a variable",
    "out": "cases with out= are derived from the others",
    "inplace": "in-place cases are derived from the others",
    "memory_format": "it changes the result's strides, and no value",
    "_stacklevel": "it only places a warning",
    "device": "the job chooses the device",
    "layout": "sparse tensors are out of scope",
    "pin_memory": "it concerns host memory, and no kernel",
    "requires_grad": "the runner marks the inputs to differentiate",
}


def table_of(family):
    return tomllib.loads((Path(__file__).parent / "left_out" / f"{family}.toml").read_text())


def faults(missing, reasons):
    """A reason under `*` covers whatever is missing from that function."""
    for function in sorted(missing.keys() | reasons.keys()):
        undrawn = missing.get(function, set())
        excused = {name for name, reason in reasons.get(function, {}).items() if reason.strip()}
        # A parameter that is left out takes its options with it.
        undrawn = {each for each in undrawn if each.split("=")[0] not in LEFT_OUT_EVERYWHERE}
        undrawn -= {each for each in undrawn if "=" in each and each.split("=")[0] in excused}
        if "*" in excused and undrawn:
            continue
        if undrawn - excused:
            yield f"{function}: never drawn: {', '.join(sorted(undrawn - excused))}"
        if excused - undrawn:
            yield f"{function}: needless reason for: {', '.join(sorted(excused - undrawn))}"


@pytest.mark.parametrize("family", sorted({op.family for op in OPS}))
def test_every_parameter_and_option_is_drawn_or_left_out_with_a_reason(family):
    found = list(faults(never_drawn(op for op in OPS if op.family == family), table_of(family)))
    if found:
        pytest.fail("\n".join(found), pytrace=False)


def test_a_missing_reason_and_a_needless_one_are_both_faults():
    reasons = {"f": {"a": "why", "c": "why"}, "gone": {"*": "why"}}
    assert list(faults({"f": {"a", "b", "name"}}, reasons)) == [
        "f: never drawn: b",
        "f: needless reason for: c",
        "gone: needless reason for: *",
    ]


@pytest.mark.parametrize(
    ("function", "parameter", "options"),
    [
        ("paddle.nn.functional.pad", "mode", {"constant", "reflect", "replicate", "circular"}),
        ("torch.div", "rounding_mode", {"trunc", "floor"}),
    ],
)
def test_options_are_read_from_the_docstring(function, parameter, options):
    assert function_named(function).options[parameter] == options
