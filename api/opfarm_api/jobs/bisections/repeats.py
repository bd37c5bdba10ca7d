"""What the runs of a case say of a commit. One failure shows that it is bad; passes must add up."""

from collections.abc import Sequence

from opfarm_models.messages.bisections import Runs
from opfarm_models.messages.reports import Symptom
from opfarm_models.symptoms import Rank, rank
from opfarm_ops.vocabulary import KERNEL_FAULTS, Verdict

# The chance that a bad commit passes all the runs that are asked of it.
RISK = 1e-4
LEAST_RUNS = 20
MOST_RUNS = 5000
# So many failures of an unsteady case tell its rate well enough.
_FAILURES_FOR_A_RATE = 10


def passes_needed(bad: Runs) -> int:
    """To clear a commit, given the runs of a bad one. Past `MOST_RUNS`, the case is too rare.

    The rate itself is uncertain, so each pass is as likely as Laplace's rule of succession says.
    """
    chance, passes = 1.0, 0
    while chance > RISK and passes <= MOST_RUNS:
        chance *= (bad.passes + passes + 1) / (bad.total + passes + 2)
        passes += 1
    return passes


def runs_for_rate(bad: Runs) -> int:
    """The further runs that a bad commit needs. They spare every good commit many more."""
    if not bad.passes or bad.failures >= _FAILURES_FOR_A_RATE:
        return 0
    return max(0, min(max(bad.total, LEAST_RUNS), MOST_RUNS - bad.total))


def count(symptoms: Sequence[Symptom], sought: Symptom) -> Runs:
    return Runs(
        passes=sum(each.verdict is Verdict.PASS for each in symptoms),
        failures=sum(_is_alike(each, sought) for each in symptoms),
    )


def obstacle(symptoms: Sequence[Symptom], sought: Symptom) -> str:
    """Why runs that never show the failure do not show its absence either, or nothing."""
    if not symptoms:
        return "the case does not exist in its build"
    others = [each for each in symptoms if each.verdict is not Verdict.PASS]
    if not others or count(symptoms, sought).failures:
        return ""
    if others[0].verdict in KERNEL_FAULTS:
        return f"the case fails for another cause: {others[0].cause}"
    return f"the case's verdict is {others[0].verdict}"


def _is_alike(symptom: Symptom, sought: Symptom) -> bool:
    if symptom.verdict not in KERNEL_FAULTS:
        return False
    if sought.cause in (symptom.cause, symptom.former_cause or symptom.cause):
        return True
    if sought.verdict is Verdict.FLAKY:  # What a race leaves behind differs from run to run.
        return (rank(symptom) is Rank.DAMAGES_PROCESS) == (rank(sought) is Rank.DAMAGES_PROCESS)
    # An exception and a wrong shape have one rank, and are not one bug.
    return rank(symptom) is rank(sought) is not Rank.NO_ANSWER
