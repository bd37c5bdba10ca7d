import pytest

from opfarm_ops.catalog import load_catalog
from opfarm_ops.named_cases import named_case
from opfarm_ops.planning import cells_of
from opfarm_ops.prepared_cases import PreparedCase
from opfarm_ops.targets import Target
from opfarm_ops.timed_cases import MOST_CASES, everyday_cases
from opfarm_ops.vocabulary import CellSpec, Check, DType
from opfarm_ops.workloads import bytes_of, operations_of

CATALOG = load_catalog()
PADDLE = Target("paddle", "eager")


def ids_of(op, check=Check.FORWARD, target=PADDLE):
    cell = CellSpec(op, "", DType.FLOAT32, "eager", check)
    return [case.id for case in everyday_cases(CATALOG.ops[op], cell, target)]


@pytest.mark.parametrize(
    "larger",
    [
        "add:float32(x=normal[8,256,1024],y=normal[8,256,1024])",
        "matmul:float32(x=normal[256,2048],y=normal[2048,512])",
        "cross_entropy:float32(input=normal[256,4096],label=index(4096)[256])",
        "conv2d:float32(x=normal[8,128,28,28],weight=nonzero[128,128,3,3],bias=normal[128],"
        "padding=1,stride=2)",
    ],
)
def test_the_ids_that_histories_hang_on_stay_and_are_alike_everywhere(larger):
    op = larger.partition(":")[0]
    assert ids_of(op)[1] == larger
    assert ids_of(op, target=Target("paddle", "eager", device="npu")) == ids_of(op)
    assert ids_of(op, Check.GRADIENT)[1].startswith(f"{larger}.grad(")


def test_nine_ops_in_ten_have_large_cases_that_can_be_named():
    found = {}
    for op in [CATALOG.ops[name] for name in ["full", *sorted(CATALOG.ops)[::3]]]:
        if cells := cells_of(op, "paddle", ["eager"]):
            cell = next((each for each in cells if each.dtype is DType.FLOAT32), cells[0])
            found[op.name] = everyday_cases(op, cell, PADDLE)
    assert sum(map(bool, found.values())) >= 0.9 * len(found)
    assert not found["full"]
    for cases in filter(None, found.values()):
        assert len(cases) <= MOST_CASES
        assert all(named_case(case.id, CATALOG).id == case.id for case in cases)


@pytest.mark.parametrize(
    ("case", "size", "operations"),
    [
        ("add:float16(x=normal[4,8],y=normal[8])", 2 * (32 + 8 + 32), None),
        ("add:float32(x=normal[4,8],y=normal[8]).grad(y)", 4 * (32 + 8 + 32 + 8), None),
        ("gaussian:float32(shape=[4,8])", 4 * 32, None),
        ("matmul:float32(x=normal[8,2],y=normal[8,3],transpose_x=True)", 4 * 46, 2 * 2 * 3 * 8),
        ("linear:float32(x=normal[2,8],weight=normal[8,3]).grad(x,weight)", 4 * 86, 2 * 96),
        ("conv1d:float32(x=normal[1,4,5],weight=nonzero[6,2,3],groups=2)", 4 * 74, 2 * 18 * 6),
        ("conv1d_transpose:float32(x=normal[1,4,5],weight=nonzero[4,2,3])", 4 * 58, 2 * 20 * 6),
        (
            "scaled_dot_product_attention:float32("
            "query=normal[1,3,2,8],key=normal[1,5,2,8],value=normal[1,5,2,8])",
            4 * (2 * 48 + 2 * 80),
            4 * 3 * 5 * 2 * 8,
        ),
    ],
)
def test_a_calls_bytes_and_operations(case, size, operations):
    prepared = PreparedCase(named_case(case, CATALOG), PADDLE)
    assert (bytes_of(prepared), operations_of(prepared)) == (size, operations)
