"""A build reuses object files, and is still exactly its commit's. Real make, g++ and ccache."""

import os
import platform
import re
import secrets
import subprocess
import sys

import pytest

from opfarm_models.messages.builds import CompilerCache
from opfarm_workers.environments import Environment
from tests.support.builds import Host
from tests.support.services import program

BASE = Environment(
    "default", sys.executable, platform.python_version(), (), {"pip": "25"}, (), None
)
OURS = CompilerCache(scope="1" * 64, may_write=True)
READ_ONLY = CompilerCache(scope=OURS.scope)
MAKE = 'make -s; cp app "$OPFARM_OUTPUT"'
# It knows nothing of headers and flags, so in a kept tree most of these tests would fail.
MAKEFILE = b"""\
CPPFLAGS = -g -I$(CURDIR)/first -I$(CURDIR)/second -I$(VIRTUAL_ENV)/include $(MORE)
app: $(patsubst %.c,%.o,$(sort $(wildcard *.c)))
"""


def says(expression):
    header = "#include <word.h>\nint puts(const char*);\n"
    return (
        f"{header}__attribute__((constructor)) static void f() {{ puts({expression}); }}".encode()
    )


FILES = {
    "Makefile": MAKEFILE,
    "second/word.h": b'#ifndef WORD\n#define WORD "old"\n#endif\n',
    "app.c": b"int main() { return 0; }",
    "one.c": says('"one"'),
    "two.c": says("WORD"),
}


@pytest.fixture(autouse=True)
def with_ccache(monkeypatch):
    monkeypatch.setenv("PATH", f"{os.environ['PATH']}{os.pathsep}{program('ccache').parent}")


class Project:
    def __init__(self, host, repository):
        self.host, self.repository = host, repository

    def report(self, files=None, command=MAKE, cache=OURS, commit=None):
        """Each build has a key, and so a folder, of its own."""
        order = {"key": secrets.token_hex(32), "compiler_cache": cache}
        report = self.host.compile(self.repository, command, files, commit, **order)
        self.app = self.host.cache.locate(order["key"], "default").files / "app"
        return report

    def build(self, *arguments, **options):
        """What the program says, and how many object files were reused."""
        report = self.report(*arguments, **options)
        assert report.ok, report.log
        reused = re.search(r"^ccache: (\d+) reused", report.log, re.MULTILINE)
        said = subprocess.check_output([self.app], text=True)
        return " ".join(said.split()), reused and int(reused[1])

    def kept(self):
        files = self.app.parents[2].glob("ccache-*/objects/**/*")
        return {file: file.read_bytes() for file in files if file.is_file()}


@pytest.fixture
def project(tmp_path, repository):
    (tmp_path / "real").mkdir()
    (tmp_path / "link").symlink_to("real")
    project = Project(Host(tmp_path / "link", BASE), repository)
    assert project.build(FILES) == ("one old", 0)
    return project


@pytest.mark.parametrize(
    ("change", "said", "reused"),
    [
        ({"one.c": says('"uno"')}, "uno old", 2),
        ({"second/word.h": b'#define WORD "new"'}, "one new", 2),
        ({"first/word.h": b'#define WORD "hiding"'}, "one hiding", 1),
        ({"one.c": None}, "old", 2),
        ({"one.c": None, "zero.c": FILES["one.c"]}, "old one", 2),
        ({"Makefile": MAKEFILE + b"""MORE = -DWORD='"flag"'"""}, "one flag", 2),
    ],
)
def test_only_what_a_commit_changes_is_compiled_and_going_back_compiles_nothing(
    project, change, said, reused
):
    before = project.repository.git("rev-parse", "HEAD")
    assert project.build(change) == (said, reused)
    assert project.build(commit=before[:10]) == ("one old", 3)


def test_a_new_command_and_the_builds_own_packages_take_effect(project):
    install = """echo '#define WORD "package"' > "$VIRTUAL_ENV/include/package.h"; """
    command = f"{install}export MORE='-include package.h'; {MAKE}"
    assert project.build(command=command)[0] == "one package"
    assert project.build(command=command.replace('"package"', '"newer"')) == ("one newer", 2)


def test_a_submodules_change_takes_effect(project, tmp_path):
    inner = type(project.repository)(tmp_path / "inner")
    git = ("-c", "protocol.file.allow=always")
    command = f"git {' '.join(git)} submodule --quiet update --init; {MAKE}"
    inner.commit({"word.h": b'#define WORD "inner"'})
    project.repository.git(*git, "submodule", "--quiet", "add", str(inner.folder), "first")
    assert project.build(command=command)[0] == "one inner"
    inner.commit({"word.h": b'#define WORD "newer"'})
    project.repository.git(*git, "submodule", "--quiet", "update", "--remote")
    assert project.build(command=command) == ("one newer", 2)


@pytest.mark.parametrize(
    "ref", [None, "refs/pull/1/head", "refs/heads/gh-readonly-queue/main/pr-1"]
)
def test_a_pull_request_reads_the_cache_and_leaves_nothing_in_it(project, ref):
    """With a ref, the server was not told that the commit is a pull request's."""
    kept, git = project.kept(), project.repository.git
    commit = project.repository.commit({"one.c": says('"fork"')})
    if ref:
        git("update-ref", ref, commit)
        git("reset", "--quiet", "--hard", "HEAD~")
    command = f'{MAKE}; rm -r "$CCACHE_DIR"/?; touch "$CCACHE_DIR/planted"'
    cache = OURS if ref else READ_ONLY
    assert project.build(command=command, cache=cache, commit=commit) == ("fork old", 2)
    assert kept
    assert project.kept() == kept


def test_another_scope_shares_nothing_and_no_scope_means_no_cache(project, monkeypatch, tmp_path):
    monkeypatch.setenv("CCACHE_DIR", str(tmp_path / "shared"))
    monkeypatch.setenv("CCACHE_REMOTE_STORAGE", f"file:{tmp_path}/shared")
    assert project.build(cache=CompilerCache(scope="2" * 64, may_write=True)) == ("one old", 0)
    assert project.build(command=f"export CC='ccache cc'; {MAKE}", cache=None) == ("one old", None)
    assert not (tmp_path / "shared").exists()


def test_a_project_that_calls_ccache_itself_profits_too(project):
    assert project.build(command=f"export CC='ccache cc'; {MAKE}") == ("one old", 3)


@pytest.mark.parametrize(("cache", "reused"), [(OURS, 0), (READ_ONLY, 3)])
def test_a_failure_that_only_the_cache_causes_is_not_the_commits(project, cache, reused):
    report = project.report(command=f'{MAKE}; test -z "$CCACHE_DIR"', cache=cache)
    assert report.ok
    assert "again without the compiler cache" in report.log
    assert project.build() == ("one old", reused)


def test_a_broken_commit_is_red_and_costs_the_next_nothing(project):
    report = project.report({"two.c": b"not C"})
    assert (report.ok, report.host_fault) == (False, False)
    assert "two.c:1" in report.log.partition("without the compiler cache")[2]
    assert project.build({"two.c": FILES["two.c"]}) == ("one old", 3)


def test_a_damaged_cache_and_a_killed_command_change_no_later_build(project):
    for file, content in project.kept().items():
        file.write_bytes(content[: len(content) // 2])
    assert not project.report(command="make -s one.o; kill -9 $$").ok
    assert project.build() == ("one old", 1)


def test_the_cache_counts_toward_the_limit(project):
    files = (file for file in project.app.parents[1].rglob("*") if not file.is_dir())
    project.host.cache.evict(sum(file.lstat().st_size for file in files))
    assert (project.app.exists(), project.kept()) == (True, {})


def test_another_user_cannot_reach_the_kept_cache(open_folder, repository):
    system = "/usr/bin/python3"  # This interpreter may be in root's home.
    version = subprocess.check_output([system, "--version"], text=True).split()[1]
    base = Environment("default", system, version, (), {"pip": "25"}, (), None)
    project = Project(Host(open_folder, base, run_as="nobody"), repository)
    assert [project.build(FILES)[1], project.build()[1]] == [0, 3]
    [kept] = project.app.parents[2].glob("ccache-*")
    command = f"if ls {kept} || touch {kept}/planted; then exit 1; fi; {MAKE}"
    assert project.build(command=command, cache=READ_ONLY) == ("one old", 3)
