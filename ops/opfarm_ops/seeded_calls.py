"""The calls that one case of a random op makes, and the seed of each. They form one expression."""

import zlib
from dataclasses import dataclass, replace

from opfarm_ops.case_ids import Case
from opfarm_ops.declaration import Trial
from opfarm_ops.modes import mode_named
from opfarm_ops.targets import Target

# Any other runtime is seeded through the name `seed` in its spelling.
_SEEDS_ITS_GENERATOR = {"paddle": "paddle.seed", "torch": "torch.manual_seed"}
# ONNX holds a seed in a float32, and Paddle takes 0 for no seed.
_MOST_SEED = 2**24 - 2


@dataclass(frozen=True)
class SeededCall:
    trial: Trial
    seed: int


def seeded_calls(case: Case, target: Target) -> list[SeededCall]:
    seed = case.arguments.get("seed") or 1 + zlib.crc32(case.id.encode()) % _MOST_SEED
    if case.wrt:
        trials = [Trial.FIRST]
    elif not _generator_seeder(case, target):
        trials = [Trial.FIRST, Trial.SAME_SEED, Trial.OTHER_SEED]
    elif mode_named(target.mode).builds_programs:  # It is seeded once, before any of it runs.
        trials = [Trial.FIRST, Trial.SECOND]
    else:
        trials = list(Trial)
    return [SeededCall(trial, seed + (trial is Trial.OTHER_SEED)) for trial in trials]


def seeded_expression(case: Case, target: Target) -> str:
    """A gradient check lists the output twice, as a runner returns any that it has no `dy` for."""
    seeder, parts = _generator_seeder(case, target), []
    for each in seeded_calls(case, target):
        seeded = case if seeder else replace(case, arguments={**case.arguments, "seed": each.seed})
        if (call := seeded.call_on(target)) is None:
            raise ValueError(f"{target.runtime}'s spelling of {case.op.name} must use `seed`")
        spread = "*" if call.startswith("[") else ""
        if seeder and each.trial is not Trial.SECOND:
            call = f"({seeder}({each.seed}), {call})[1]"
        parts.append(spread + call)
    return f"[{', '.join(parts)}]" + " * 2" * bool(case.wrt)


def _generator_seeder(case: Case, target: Target) -> str | None:
    """None if the op takes the seed itself."""
    return None if case.arguments.get("seed") else _SEEDS_ITS_GENERATOR.get(target.runtime)
