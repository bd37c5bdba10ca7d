"""Memory damage that no one kernel explains, such as that of a copy to the host."""

from collections import defaultdict
from collections.abc import Iterable

from opfarm_models.messages.kernels import CORRUPTS_MEMORY, KILLS_PROCESS, Blame, site_of
from opfarm_models.messages.reports import FailureSummary
from opfarm_models.tables.results import Cell, FailureGroup, Place
from opfarm_ops.vocabulary import Verdict

# So many kernels with the same rare fault are less likely than one fault in what they share.
_FEWEST_CULPRITS = 3
_ALLOCATOR = ("malloc", "calloc", "realloc", "memalign", "free")


def mark_shared_damage(failures: Iterable[tuple[Cell, FailureGroup]]) -> None:
    """Call it once each failure has its kernel. Modes differ in how they copy, so each is apart."""
    crashes: dict[tuple[Place, str], list[FailureGroup]] = defaultdict(list)
    culprits: dict[tuple[Place, str], set[str]] = defaultdict(set)
    for cell, group in failures:
        failure, place = group.summary, cell.key.place
        # Whether damage kills is a matter of chance, so many such crashes are flaky.
        dies = failure.verdict is Verdict.CRASH or failure.cause == KILLS_PROCESS
        if not dies or failure.blame is Blame.FRAMEWORK:
            continue
        is_damage, site = _shows_damage(failure), site_of(failure.stack)
        if is_damage or not site:
            crashes[place, cell.mode].append(group)
        if is_damage and not site:
            culprits[place, cell.mode].add(failure.kernel or cell.op)
    for where, groups in crashes.items():
        if len(culprits[where]) >= _FEWEST_CULPRITS:
            for group in groups:
                update = {"kernel": None, "shared_damage": True}
                group.summary = group.summary.model_copy(update=update)


def _shows_damage(failure: FailureSummary) -> bool:
    """The C library's allocator dies of what was done earlier, not of its caller's fault."""
    in_libc = (frame for frame in failure.stack if frame.library.startswith(("libc.", "libc-")))
    return failure.cause == CORRUPTS_MEMORY or any(f.function.endswith(_ALLOCATOR) for f in in_libc)
