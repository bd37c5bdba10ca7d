"""What a runner saw of a call's memory, as causes and as the checks of a script."""

from collections.abc import Sequence

from opfarm_models.messages.kernels import LEAKS_MEMORY, WRITES_PAST_END
from opfarm_ops.prepared_cases import PreparedCase
from opfarm_runner.memory.checks import LEAK, OVERRUN, POOL
from opfarm_runner.memory.pools import POISON
from opfarm_runner.protocol import Array, Call, Description, Outcome

UNWRITTEN_BOOLS = "unwritten bool values"

# The part of a script that a cause needs, and its check of the call `{0}`.
_CHECKS = {
    WRITES_PAST_END: (
        OVERRUN,
        "past = overrun_of(lambda: {0})\n"
        'expect(not past, f"it writes up to {{past}} bytes past the end of an output")',
    ),
    LEAKS_MEMORY: (
        LEAK,
        "leaked = bytes_leaked_by(lambda: {0})\n"
        'expect(not leaked, f"each call leaks {{leaked}} bytes")',
    ),
    UNWRITTEN_BOOLS: (
        POOL,
        'bools = [y.tobytes() for y in {0} if y.dtype == "bool"]\n'
        f'expect({POISON:#x} not in b"".join(bools), "a bool output was left unwritten")',
    ),
}


def overrun_in(outcome: Outcome) -> tuple[str, str] | None:
    """A cause and a summary. This one outranks a wrong answer."""
    if not outcome.overrun:
        return None
    return WRITES_PAST_END, f"it writes up to {outcome.overrun} bytes past the end of an output"


def fault_behind_right_answer(outcome: Outcome, prepared: PreparedCase) -> tuple[str, str] | None:
    if (count := _poisoned_bools(outcome.outputs)) and not prepared.allows_anything:
        return UNWRITTEN_BOOLS, f"{count} bool values are {POISON:#x}, as unwritten memory is"
    if outcome.leak:
        return LEAKS_MEMORY, f"memory in use grows by {outcome.leak:,} bytes with each call"
    return None


def _poisoned_bools(outputs: Sequence[Array]) -> int:
    """numpy takes them for True."""
    return sum(y.tobytes().count(POISON) for y in outputs if y.dtype == bool)


def memory_check(cause: str, call: Call) -> str:
    """A script's statements, if the cause is one of these."""
    return _CHECKS[cause][1].format(call.as_source()) if cause in _CHECKS else ""


def memory_definitions(cause: str, description: Description) -> list[str]:
    need = _CHECKS[cause][0] if cause in _CHECKS else None
    return [part.text for part in description.script_parts if need in part.needs]
