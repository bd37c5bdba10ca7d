"""What is claimed of a random op's outputs. In each source, `{y}` stands for a trial's output."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np

from opfarm_ops.authoring import Statistic, Trial
from opfarm_ops.families.random.distributions import Distribution
from opfarm_ops.families.random.scores import counts_up_to, interval_scores, lag_scores

Trials = Sequence[Trial]
Statistics = Iterator[Statistic]
_Evaluate = Callable[[str], Any]
_Index = tuple[Any, ...]

OUT_OF_RANGE = "values out of range"
WRONG_DISTRIBUTION = "wrong distribution"
NOT_REPRODUCIBLE = "the same seed gives other values"
DEPENDENT = {
    Trial.FIRST: "values depend on each other",
    Trial.SECOND: "a second call depends on the first",
    Trial.OTHER_SEED: "another seed gives related values",
}


def _independent(trials: Trials) -> list[Trial]:
    return [trial for trial in trials if trial in DEPENDENT]


def always(
    cause: str, holds: str, trials: Trials, shown: str = "{y}", rule: str = "", /, **names: Any
) -> Statistics:
    """`holds` is true of each element. `shown` is what a failure quotes, before the `rule`."""

    def describe(trial: Trial, evaluate: _Evaluate, index: _Index) -> str:
        quoted = shown.format(y=trial)
        return f"{quoted}{list(map(int, index)) or ''} is {evaluate(quoted)[index]:.9g}{rule}"

    for trial in trials:
        source = f"~np.asarray({holds.format(y=trial)})"
        yield Statistic(cause, source, names, partial(describe, trial), is_exact=True)


def within(low: float, high: float, trials: Trials, *, whole: bool = False) -> Statistics:
    """Both ends are included."""
    holds = "(low <= {y}) & ({y} <= high)" + " & ({y} % 1 == 0)" * whole
    rule = f", not {'a whole number ' * whole}from {low:.9g} to {high:.9g}"
    return always(OUT_OF_RANGE, holds, trials, "{y}", rule, low=low, high=high)


def reproducible(trials: Trials, part: str = "{y}") -> Statistics:
    repeats = [trial for trial in trials if trial is Trial.SAME_SEED]
    holds, rule = f"{part} == {part.format(y=Trial.FIRST)}", ", and was another value at first"
    return always(NOT_REPRODUCIBLE, holds, repeats, part, rule)


def independent_draws(
    distribution: Distribution, trials: Trials, part: str = "{y}", /, **names: Any
) -> Statistics:
    """The elements of `part` have this distribution, and tell nothing of each other."""
    yield distributed(distribution, trials, part, **names)
    yield from _unrelated(distribution, trials, part, names)


def distributed(
    distribution: Distribution, trials: Trials, part: str = "{y}", /, **names: Any
) -> Statistic:
    """Each stretch between two cuts holds its share of the samples."""
    samples = ", ".join(f"np.ravel({part.format(y=trial)})" for trial in _independent(trials))
    counts = f"counts_up_to(np.stack([{samples}]), groups, cuts)"
    cuts, least, most = distribution.cuts, distribution.least, distribution.most

    def describe(evaluate: _Evaluate, index: _Index) -> str:
        group, below = index[0], evaluate(counts)[index[0]]
        start, end = (each[index[1]] for each in np.triu_indices(len(cuts), 1))
        middle = (least[group] + most[group]) / 2
        what = "values" if part == "{y}" else f"values of {part.format(y='out')}"
        which = f" that are drawn like element {np.argmax(distribution.groups == group)}"
        return (
            f"of {below[-1]:,} {what}{which * (len(least) > 1)}, {below[end] - below[start]:,} "
            f"are in ({cuts[start]:.6g}, {cuts[end]:.6g}], "
            f"and not about {below[-1] * (middle[end] - middle[start]):,.1f}"
        )

    names |= vars(distribution) | {each.__name__: each for each in (counts_up_to, interval_scores)}
    return Statistic(WRONG_DISTRIBUTION, f"interval_scores({counts}, least, most)", names, describe)


def _unrelated(
    distribution: Distribution, trials: Trials, part: str, names: dict[str, Any]
) -> Statistics:
    """Each sample gives one bit: whether it is in the lower half."""
    middle = (distribution.least + distribution.most) / 2
    rows, at = np.arange(len(middle)), np.abs(middle - 0.5).argmin(1)
    chance = middle[rows, at]
    # A sample that is all but certain tells nothing, and would only widen the limit.
    is_random = np.abs(chance - 0.5) < 0.499
    if not is_random.any():
        return
    names = names | {
        "lag_scores": lag_scores,
        "groups": distribution.groups,
        "halves": np.where(is_random, distribution.cuts[at], -np.inf),
        "chances": np.where(is_random, chance, 0),
        "reach": 0.5 + np.abs(chance - 0.5)[is_random].max(),
        "drift": (distribution.most - middle)[rows, at][is_random].max(),
    }

    def bits(trial: Trial) -> str:
        return f"(np.ravel({part.format(y=trial)}) <= halves[groups]) - chances[groups]"

    def describe(trial: Trial, evaluate: _Evaluate, index: _Index) -> str:
        first, count = part.format(y=Trial.FIRST), len(evaluate(bits(trial)))
        lag = count - 1 - index[0] if trial is Trial.FIRST else index[0] + 1 - count
        return (
            f"of {count:,} values, element i of {first} tells of element "
            f"i {'-' if lag < 0 else '+'} {abs(lag):,} of {part.format(y=trial)}"
        )

    for trial in _independent(trials):
        source = f"lag_scores({bits(Trial.FIRST)}, {bits(trial)}, reach, drift)"
        if trial is Trial.FIRST:  # The later lags mirror these, and at 0 each value meets itself.
            source = f"np.array_split({source}, 2)[0][:-1]"
        yield Statistic(DEPENDENT[trial], source, names, partial(describe, trial))
