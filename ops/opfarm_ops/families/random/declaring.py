"""What the family's declarations share."""

from typing import Any

from opfarm_ops.authoring import NO_CALL, SAME_VALUE, DType, Formula, Op, Shape, Tier, refused

# Enough for a tile that repeats, and with a tail at any vector width.
MEDIUM = 2**15 + 67
LARGE = 2**17 + 67
SHORT_LENGTHS = (1, 7, 17, 33, 129, 257, 1025)
SHAPES: tuple[Shape, ...] = ((), (0,), (2, 0, 3), (3, 5, 7), (2, 1, 3, 2, 2, 3))
# Not small, as a congruential generator's streams for small seeds are multiples of each other.
OWN_SEED = 1_234_567

_IN_COMPILED_CODE = refused(
    "torch cannot compile a call that seeds it", "torch:compile", lambda: True
)


def random_op(name: str, reference: Formula, samples: Formula, **fields: Any) -> Op:
    """No budget applies, and a Paddle-Lite model cannot be seeded from outside."""
    conventions = [_IN_COMPILED_CODE, *fields.pop("conventions", ())]
    fields |= {"budget": SAME_VALUE, "gradient_budget": SAME_VALUE, "lite": NO_CALL}
    return Op(name, reference, samples, conventions=conventions, **fields)


def costly(dtype: DType) -> Tier:
    """The tier of a sample that takes a large part of a second."""
    return Tier.BROAD if dtype in (DType.FLOAT32, DType.INT64) else Tier.THOROUGH
