"""History compares cases by id, so the values behind an id must never change.

To pin a new generator, run `python tests/ops/test_golden.py`. It adds hashes and replaces none.
"""

import hashlib
import json
from pathlib import Path

import pytest

from opfarm_ops.cases import case_from_id, cases_of
from opfarm_ops.catalog import load_catalog
from opfarm_ops.planning import cells_of
from opfarm_ops.targets import Target
from opfarm_ops.vocabulary import Check, DType, Level

GOLDEN = Path(__file__).with_name("golden.json")
PINNED = json.loads(GOLDEN.read_text())


def digest(case):
    return hashlib.sha256(b"".join(x.tobytes() for x in case.inputs().values())).hexdigest()[:16]


@pytest.mark.parametrize("case_id", PINNED)
def test_an_id_gives_the_same_bits_on_every_host(case_id):
    assert digest(case_from_id(case_id, load_catalog())) == PINNED[case_id]


def generators_of(case):
    """With the views, since some of them change the values."""
    tensors = [tensor for tensor in case.tensors.values() if tensor.size > 7]
    return {(part.name, case.dtype) for x in tensors for part in (x.values, x.view) if part}


def pin_new_generators():
    catalog, target = load_catalog(), Target("paddle", "eager")
    seen = {used for case_id in PINNED for used in generators_of(case_from_id(case_id, catalog))}
    kinds = DType.INT64, DType.BFLOAT16, DType.FLOAT64
    for op in catalog.ops.values():
        for cell in cells_of(op, "paddle", ["eager"]):
            if cell.dtype in kinds and cell.check is Check.FORWARD:
                for case in cases_of(op, cell, target, Level.THOROUGH):
                    if not case.seed and len(case.id) < 200 and not generators_of(case) <= seen:
                        seen |= generators_of(case)
                        PINNED[case.id] = digest(case)
    GOLDEN.write_text(json.dumps(PINNED, indent=0, sort_keys=True) + "\n")


if __name__ == "__main__":
    pin_new_generators()
