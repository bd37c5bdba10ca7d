"""Right generators pass, within the stated risk, and wrong ones fail."""

import math
from dataclasses import replace
from functools import cache
from random import Random

import numpy as np
import pytest
from scipy import stats

from opfarm_ops import chance
from opfarm_ops.binding import as_list
from opfarm_ops.cases import case_from_id, cases_of
from opfarm_ops.catalog import load_catalog
from opfarm_ops.declaration import Trial
from opfarm_ops.dtypes import FORMATS, round_to
from opfarm_ops.families.random.scores import interval_scores, lag_scores
from opfarm_ops.judge import judge
from opfarm_ops.long_cases import long_cases
from opfarm_ops.modes import MODES
from opfarm_ops.mutations import Mutator
from opfarm_ops.planning import cells_of
from opfarm_ops.prepared_cases import PreparedCase
from opfarm_ops.seeded_calls import seeded_calls
from opfarm_ops.shrinking import smaller
from opfarm_ops.vocabulary import CellSpec, Check, DType, Level
from opfarm_runner.long_calls import _MOST_SENT
from tests.ops.sampling import EAGER, main_cell

CATALOG = load_catalog()
OPS = [op for op in CATALOG.ops.values() if op.is_random]
every_op = pytest.mark.parametrize("op", OPS, ids=lambda op: op.name)


@cache
def regular_cases(op, dtype=None, level=Level.STANDARD):
    dtype = dtype or (DType.FLOAT32 if DType.FLOAT32 in op.dtypes else DType.INT64)
    cases = cases_of(op, CellSpec(op.name, "", dtype, "eager", Check.FORWARD), EAGER, level)
    return [case for case in cases if case.is_valid]


def right_draw(prepared, rng, **changed):
    return prepared.scope.with_arguments(changed).with_context(rng=rng)(prepared.op.reference)


def judged(case, draw=right_draw, seeding=lambda seed: seed, bits=np.random.Philox):
    """A kernel that is `draw(prepared, rng)`, whose generator is seeded as the case's calls say."""
    prepared, outputs = PreparedCase(case, EAGER), []
    for call in seeded_calls(case, EAGER):
        if call.trial is not Trial.SECOND:
            rng = np.random.Generator(bits(seeding(call.seed)))
        with np.errstate(all="ignore"):
            outputs += as_list(draw(prepared, rng))
    return judge(prepared, list(map(round_to, outputs, prepared.output_dtypes)))


def first_cause(cases, *kernel, **seeding):
    return next(filter(None, (judged(case, *kernel, **seeding).cause for case in cases)), "")


def named(case_id):
    return case_from_id(case_id, CATALOG)


def test_a_thorough_job_on_ten_device_models_risks_less_than_one_in_a_million():
    """Each cell counts as the op's largest eager one, which has every layout and size."""
    count = 0
    for op in OPS:
        cells = {main_cell(op), main_cell(op, Check.GRADIENT if op.gradient else Check.FORWARD)}
        most = max(len(cases_of(op, cell, EAGER, Level.THOROUGH)) for cell in cells)
        judged_answers = most + 2 * (1 + _MOST_SENT)  # of the repeated case, with and without views
        count += judged_answers * len(cells_of(op, "paddle", MODES.keys() - {"graph", "compile"}))
    assert count > 1000
    assert 10 * count * chance.RISK_OF_A_CASE < 1e-6


@every_op
def test_the_risks_of_all_the_scores_of_a_case_add_up_to_the_stated_one(op, monkeypatch):
    risks = []

    def recorded(risk, scores, unchanged=chance.limit_for):
        limit = unchanged(risk, scores)
        risks.append(scores * 2 * math.exp(-(limit**2) / 2))
        return limit

    monkeypatch.setattr(chance, "limit_for", recorded)
    assert judged(regular_cases(op)[0]).ok
    assert sum(risks) == pytest.approx(chance.RISK_OF_A_CASE, rel=1e-6, abs=0)


@pytest.mark.parametrize("n", [3, 100, 30_000])
@pytest.mark.parametrize("p", [2**-21, 0.003, 0.5, 0.9])
def test_an_intervals_score_keeps_its_bound_by_the_exact_binomial_distribution(n, p):
    below = np.arange(n + 1)
    counts = np.stack([np.zeros_like(below), below, np.full_like(below, n)], 1)
    chances = np.array([[0, p, 1]])
    with np.errstate(all="ignore"):
        scores = interval_scores(counts, chances, chances)[:, 0]
    for z in (1, 2, 4, 7, 9):
        assert stats.binom.pmf(below[scores > z], n, p).sum() <= 2 * math.exp(-(z**2) / 2)


@pytest.mark.parametrize("p", [0.5, 0.1])
def test_the_scores_of_lags_are_their_sums_and_keep_their_bound(p):
    early, late = (np.random.default_rng(1).random((2, 2**16)) < p) - p
    scores, reach = lag_scores(early, late, 1 - p, 0), 1 - p
    for lag in (0, 1, 4097):
        direct = 2 * abs(early[: len(early) - lag] @ late[lag:]) / reach / math.sqrt(2**16 - lag)
        assert scores[2**16 - 1 + lag] == pytest.approx(direct, abs=1e-3)
    for z in (2, 3, 4):
        assert (scores > z).mean() <= 2 * math.exp(-(z**2) / 2)


@every_op
def test_numpys_generators_fail_no_more_often_than_a_far_larger_risk_allows(op, monkeypatch):
    """The real risk is too small to be seen, so it is raised until false alarms could show."""
    monkeypatch.setattr(chance, "RISK_OF_A_CASE", 0.1)
    case = regular_cases(op)[0]
    kinds = (np.random.MT19937, np.random.SFC64)
    verdicts = [judged(replace(case, seed=seed), bits=kinds[seed % 2]) for seed in range(20)]
    assert sum(not each.ok for each in verdicts) <= 2


def _on_a_grid(prepared, rng):
    """As many bits as the dtype has, and every step rounded to it."""
    call, dtype = prepared.case.arguments, prepared.case.dtype
    step = FORMATS[dtype].eps / 2
    unit = rng.integers(0, round(1 / step), call["shape"]) * step
    scaled = round_to(unit * (call["max"] - call["min"]), dtype).astype(float)
    value = round_to(scaled + call["min"], dtype).astype(float)
    return np.where(value < call["max"], value, call["min"])


def _rounded_thrice(prepared, rng):
    call, dtype = prepared.case.arguments, prepared.case.dtype
    deviation = round_to(rng.standard_normal(call["shape"]), dtype).astype(float)
    return round_to(deviation * call["std"], dtype).astype(float) + call["mean"]


def _truncated_to_the_dtype(prepared, rng):
    drawn, dropped = (
        np.float32(right_draw(prepared, rng)),
        16 - 3 * (prepared.case.dtype == "float16"),
    )
    return (drawn.view(np.uint32) >> dropped << dropped).view(np.float32)


@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
@pytest.mark.parametrize(
    ("call", "draw"),
    [
        ("uniform:{}(shape=[200000],min=0.0,max=1.0)", _on_a_grid),
        ("uniform:{}(shape=[200000],min=-96.0,max=-0.5)", _on_a_grid),
        ("gaussian:{}(shape=[200000],mean=-3.0,std=24.0)", _rounded_thrice),
        ("gaussian:{}(shape=[200000],mean=8.0,std=0.5)", _truncated_to_the_dtype),
    ],
)
def test_the_coarse_grid_of_a_half_type_is_no_fault(dtype, call, draw):
    verdict = judged(named(call.format(dtype)), draw)
    assert verdict.ok, verdict.summary


def _with_output(change):
    def draw(prepared, rng):
        *others, last = as_list(right_draw(prepared, rng))
        return [*others, change(np.array(last))]

    return draw


def _last_unwritten(output):
    output.flat[-1:] = np.nan if output.dtype.kind == "f" else -1
    return output


@every_op
def test_every_kind_of_wrong_generator_fails(op):
    cases, unseeded = regular_cases(op), iter(range(10**6))
    assert first_cause(cases[:1]) == ""
    assert first_cause(cases, _with_output(np.zeros_like))
    assert first_cause(cases, _with_output(_last_unwritten))
    assert (
        first_cause(cases, seeding=lambda _: next(unseeded)) == "the same seed gives other values"
    )
    assert first_cause(cases, seeding=lambda _: 7) == "another seed gives related values"

    def never_advances(prepared, rng):
        state = rng.bit_generator.state
        drawn, rng.bit_generator.state = right_draw(prepared, rng), state
        return drawn

    assert first_cause(cases, never_advances) == "a second call depends on the first"


def _changed(name, change):
    def draw(prepared, rng):
        value = {**prepared.op.defaults, **prepared.scope.arguments}[name]
        return right_draw(prepared, rng, **{name: change(value)})

    return draw


def _shuffled_in_blocks(prepared, rng):
    n = prepared.case.arguments["n"]
    return np.argsort(np.arange(n) // 1024 + rng.random(n))


def _modulo(prepared, rng):
    call = prepared.case.arguments
    return call["low"] + rng.integers(0, 2**32, call["shape"]) % (call["high"] - call["low"])


def _from_a_float(prepared, rng):
    call = prepared.case.arguments
    unit = rng.random(call["shape"], np.float32).astype(float)
    return call["low"] + (unit * (call["high"] - call["low"])).astype(int)


def _likeliest_after_the_first(prepared, rng):
    drawn, x = right_draw(prepared, rng), prepared.scope.arguments["x"]
    if prepared.case.arguments.get("replacement"):
        return drawn
    first = np.arange(x.shape[-1]) == drawn[..., :1]
    return np.argsort(-np.where(first, np.inf, x))[..., : drawn.shape[-1]]


def _whole_last_share(prepared, rng):
    return right_draw(prepared, rng, mode="non-truncated")


WRONG = "wrong distribution"


@pytest.mark.parametrize(
    ("name", "draw", "cause"),
    [
        ("uniform", _changed("max", lambda high: high - abs(high) / 100), WRONG),
        ("gaussian", _changed("std", lambda std: std * 1.01), WRONG),
        ("gaussian", _changed("mean", lambda mean: mean + 0.02), WRONG),
        ("truncated_gaussian_random", _changed("std", lambda std: std * 0.98), WRONG),
        ("exponential", _changed("lam", lambda lam: lam * 1.01), WRONG),
        ("poisson", _changed("x", lambda x: x * 1.01), WRONG),
        ("bernoulli", _changed("x", lambda x: np.where(x < 1, x * 0.99, x)), WRONG),
        ("randint", _changed("high", lambda high: min(high + 1, 2**31 - 1)), "values out of range"),
        ("randint", _changed("high", lambda high: high - (high == 10)), WRONG),
        ("randint", _modulo, WRONG),
        ("randint", _from_a_float, WRONG),
        ("randperm", _shuffled_in_blocks, WRONG),
        ("multinomial", _changed("x", lambda x: x**1.05), WRONG),
        ("multinomial", _changed("x", lambda x: x + 0.01), "draws what has no chance"),
        ("multinomial", _changed("replacement", lambda _: True), "draws a position twice"),
        ("multinomial", _likeliest_after_the_first, WRONG),
        ("top_p_sampling", _whole_last_share, WRONG),
        ("dropout", _with_output(lambda y: y * 1.0001), "wrong values"),
        ("dropout_nd", _changed("axis", lambda _: None), "drops part of a slice"),
    ],
)
def test_a_slightly_wrong_generator_fails_at_standard(name, draw, cause):
    assert first_cause(regular_cases(CATALOG.ops[name]), draw) == cause


def test_a_score_names_the_distance_at_which_values_repeat():
    case = named("gaussian:float32(shape=[20000])")
    verdict = judged(case, _with_output(lambda y: np.resize(y[:4096], y.shape)))
    assert verdict.cause == "values depend on each other"
    assert "tells of element i + 4,096 of first" in verdict.summary


@every_op
def test_a_right_generator_passes_the_mutants_that_explore_makes(op):
    parents = [
        case for case in regular_cases(op) if PreparedCase(case, EAGER).outputs[0].size < 9000
    ]
    random = Random(0)
    mutator = Mutator(parents, EAGER, random)
    mutants = set(filter(None, (mutator.mutant_of(random.choice(parents)) for _ in range(30))))
    assert mutants
    for case in mutants:
        assert (verdict := judged(case)).ok, f"{case.id}: {verdict.summary}"


def test_a_sample_is_neither_shrunk_nor_tiled():
    cases = regular_cases(CATALOG.ops["dropout"], DType.FLOAT16, Level.SMOKE)
    inferring = named("dropout:float16(x=nonzero[5,67],training=False)")
    assert not list(smaller(cases[0], EAGER))
    assert not long_cases([inferring], EAGER, Level.STANDARD, large=True)
