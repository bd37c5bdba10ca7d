"""The search box's words."""

from opfarm_api.core import op_names
from opfarm_ops.catalog import load_catalog


def test_a_search_looks_for_no_near_names_of_its_words(monkeypatch):
    monkeypatch.delattr("difflib.get_close_matches")
    finds = op_names.search(load_catalog(), "elementwise_add softmx")
    assert finds("add")
    assert not finds("softmax")
