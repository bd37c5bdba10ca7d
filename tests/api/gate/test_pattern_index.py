"""The index finds just the patterns that match, and tries few of them."""

from types import SimpleNamespace

from hypothesis import given, settings
from hypothesis import strategies as st

from opfarm_api.gate import pattern_index
from opfarm_api.gate.pattern_index import PatternIndex
from opfarm_models.messages.patterns import CellPattern, Source

PIECES = ["a", "B", "ab", "İ", "/", "::", ".py", ".", "[", "]", "-"]
texts = st.lists(st.sampled_from(PIECES), max_size=5).map("".join)
globs = st.lists(st.sampled_from([*PIECES, "*", "*", "?"]), min_size=1, max_size=3).map("".join)
patterns = st.dictionaries(
    st.sampled_from(["op", "variant", "device", "test", "test"]), globs, max_size=2
).map(CellPattern.model_validate)


def cell(**fields):
    usual = dict.fromkeys([*CellPattern.model_fields, "device_kind", "device_model"], "x")
    return SimpleNamespace(**usual | {"source": Source.SUITE} | fields)


cells = st.builds(
    cell,
    source=st.sampled_from(Source),
    op=texts,
    variant=texts,
    device_kind=texts,
    device_model=texts,
)


@settings(max_examples=150, deadline=None)
@given(st.lists(patterns, max_size=12), st.lists(cells, max_size=6))
def test_it_agrees_with_trying_every_pattern(some, candidates):
    index = PatternIndex(some, lambda pattern: pattern)
    for each in candidates:
        assert index.matching(each) == [pattern for pattern in some if pattern.matches(each)]


def test_a_test_is_found_by_each_way_to_name_it():
    names = ["ut", "ut/test_a.py", "testX", "test_a.TestX.test_b", "test_b[1-x]", "*_b", "t*/T?stX"]
    others = ["test_", "test_b[2*", "TestX::test_a"]
    index = PatternIndex([*names, *others], lambda name: CellPattern(test=name))
    assert index.matching(cell(variant="ut/test_a.py::TestX::test_b[1-x]")) == names


def test_a_long_list_of_disabled_tests_is_not_tried_on_each_test(monkeypatch):
    tried = []
    monkeypatch.setattr(pattern_index, "names_test", lambda *pair: not tried.append(pair))
    names = [f"ut/test_{number}.py::TestOp::test_a" for number in range(500)]
    index = PatternIndex(names, lambda name: CellPattern(test=name))
    assert index.matching(cell(variant=names[7])) == [names[7]]
    assert len(tried) == 1
