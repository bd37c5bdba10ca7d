"""A list of files that is cut short never shrinks what is tested."""

import pytest

from opfarm_api.ci.forges import rest
from tests.support.gate import FILES, OPS, kernel_file, rsqrt_edit
from tests.support.listener import Reply
from tests.support.webhooks import FORGES

# More than a comparison lists. They sort before the kernels.
TOO_MANY = {"github": 300, "gitlab": 1000, "gitee": 100, "gitcode": 100}


def prose(files):
    return {f"docs/{number}.md": "" for number in range(files)}


def chosen(gate):
    return gate.jobs()[-1]["spec"]["ops"]


@pytest.mark.parametrize("kind", FORGES)
@pytest.mark.parametrize("event", ["open_pull", "push"])
def test_the_files_past_the_end_of_a_comparison_are_found(gate, forge, event):
    gate.deliver(forge.push({}))
    gate.work()
    changes = rsqrt_edit() | {"kernels/activation kernels.cc": None}
    gate.deliver(getattr(forge, event)(prose(TOO_MANY[forge.kind]) | changes))
    assert chosen(gate) == ["rsqrt", "tanh"]


@pytest.mark.parametrize("kind", ["gitlab"])
def test_an_instance_with_low_limits_hides_no_file(gate, forge):
    forge.api.max_compared_files, forge.api.max_page_size = 20, 30
    gate.deliver(forge.open_pull(prose(70) | rsqrt_edit()))
    assert chosen(gate) == ["rsqrt"]


@pytest.mark.parametrize("kind", ["gitlab", "gitcode"])
@pytest.mark.parametrize("page_size", [30, 100])
def test_a_forge_that_gives_only_a_trees_first_page_runs_everything(gate, forge, page_size):
    forge.push(prose(150))
    forge.api.max_page_size, forge.api.ignores_page_number = page_size, True
    forge.api.can_list_a_whole_tree = False
    forge.api.max_compared_files = forge.api.MAX_COMPARED_FILES = 1
    gate.deliver(forge.open_pull({"docs/0.md": "new"} | rsqrt_edit()))
    assert gate.jobs()[-1]["notes"] == ["runs every op: the list of files is cut off"]


@pytest.mark.parametrize("kind", FORGES)
def test_a_kernel_that_is_moved_among_the_ignored_files_is_tested(gate, forge):
    path = "kernels/rsqrt_kernel.cc"
    gate.deliver(forge.open_pull({path: None, "docs/old.txt": FILES[path]}))
    assert chosen(gate) == ["rsqrt"]


@pytest.mark.parametrize("kind", FORGES)
def test_everything_runs_if_the_trees_are_cut_off_too(gate, forge, monkeypatch):
    files = TOO_MANY[forge.kind]
    forge.api.max_tree_entries, forge.api.can_list_a_whole_tree = files + 3, False
    monkeypatch.setattr(rest, "MAX_PAGES", files // 100 - 1)
    gate.deliver(forge.open_pull(prose(files) | rsqrt_edit()))
    assert chosen(gate) == OPS
    assert gate.jobs()[-1]["notes"] == ["runs every op: the list of files is cut off"]


def test_trees_that_lack_a_file_of_the_comparison_are_not_believed(gate, forge):
    entry = {"path": "README.md", "type": "blob", "sha": "a" * 40}
    forge.fail("/git/trees/", Reply({"tree": [entry]}), times=2)
    gate.deliver(forge.open_pull(prose(300) | rsqrt_edit()))
    assert chosen(gate) == OPS


def test_a_source_that_is_too_large_to_be_sent_runs_everything(gate, forge):
    gate.deliver(forge.open_pull({"kernels/big.cc": kernel_file("exp", edit=" " * 2**20)}))
    assert chosen(gate) == OPS


@pytest.mark.parametrize("kind", ["gitcode"])
def test_a_rate_limit_that_never_lets_the_tree_be_read_ends_in_running_everything(gate, forge):
    forge.fail("/git/trees/", Reply("slow down", 429), times=100)
    gate.deliver(forge.open_pull(rsqrt_edit()))
    for _ in range(6):
        assert gate.jobs() == []
        gate.process(after=100)
    assert chosen(gate) == OPS
