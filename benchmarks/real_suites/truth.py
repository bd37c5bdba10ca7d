"""Which kernels a commit changes, by git and Universal Ctags, with none of the farm's code.

git gives the changed lines, and ctags the functions, types and macros that hold them. Whatever
names one of those is changed too, and so on until a registration is reached.
"""

import json
import re
import subprocess
import tempfile
from collections import defaultdict
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

BACKEND = "backends/npu"
_NOISE = re.compile(r'"(?:\\.|[^"\\\n])*"|//[^\n]*|/\*.*?\*/', re.DOTALL)
_REGISTRATION = re.compile(
    r"^(?:PD_REGISTER_\w+|PD_BUILD_\w+)\(\s*(\w+)(.*?)(?:^\s*$|\Z)", re.S | re.M
)
_HUNK = re.compile(r"^@@ -(\d+)(?:,(\d+))? \+(\d+)(?:,(\d+))? @@", re.MULTILINE)


@dataclass(frozen=True)
class _Span:
    file: str
    lines: range
    name: str
    words: frozenset[str]
    is_registration: bool = False


def git(checkout: Path, *arguments: str) -> str:
    return subprocess.check_output(["git", "-C", checkout, *arguments], text=True, errors="replace")


def changed_kernels(checkout: Path, commit: str, paths: list[str]) -> tuple[set[str], set[str]]:
    """Those that the changed files register, and those of other files."""
    sources = [p for p in paths if p.startswith(BACKEND) and p.endswith((".cc", ".h"))]
    reached = list[_Span]()
    for side, version in enumerate([f"{commit}^", commit] if sources else []):
        spans = _spans(checkout, version)
        changed = []
        for path in sources:
            diff = git(checkout, "diff", "-U0", "--no-renames", f"{commit}^", commit, "--", path)
            hunks = (hunk[2 * side : 2 * side + 2] for hunk in _HUNK.findall(diff))
            lines = {int(start) + n for start, count in hunks for n in range(int(count or 1))}
            changed += [s for s in spans if s.file == path and not lines.isdisjoint(s.lines)]
        reached += [span for span in _with_users(changed, spans) if span.is_registration]
    return _own_and_others(reached, sources)


def kernels_of_file(checkout: Path, commit: str, path: str) -> tuple[set[str], set[str]]:
    """As if each of its lines had changed."""
    spans = _spans(checkout, commit)
    reached = _with_users([span for span in spans if span.file == path], spans)
    return _own_and_others([span for span in reached if span.is_registration], [path])


def _own_and_others(registrations: list[_Span], files: list[str]) -> tuple[set[str], set[str]]:
    own = {span.name for span in registrations if span.file in files}
    return own, {span.name for span in registrations} - own


def _with_users(changed: list[_Span], spans: list[_Span]) -> set[_Span]:
    found = set(changed)
    while True:
        names = {span.name for span in found if not span.is_registration}
        if not (more := {span for span in spans if not names.isdisjoint(span.words)} - found):
            return found
        found |= more


@lru_cache(maxsize=1)
def _spans(checkout: Path, commit: str) -> list[_Span]:
    with tempfile.TemporaryDirectory() as folder:
        archive = subprocess.check_output(["git", "-C", checkout, "archive", commit, BACKEND])
        subprocess.run(["tar", "-x", "-C", folder], input=archive, check=True)
        options = ["--languages=C++", "--kinds-C++=cdfgstv", "--fields=+ne", "--output-format=json"]
        listing = subprocess.check_output(
            ["ctags", "-R", "--links=no", *options, BACKEND], cwd=folder
        )
        tags = defaultdict(list)
        for tag in map(json.loads, listing.splitlines()):
            tags[tag["path"]].append(tag)
        files = (path for path in Path(folder).rglob("*") if path.suffix in (".cc", ".h"))
        texts = {str(path.relative_to(folder)): path.read_text(errors="replace") for path in files}
    spans = []
    for file, text in texts.items():
        code = _NOISE.sub(lambda noise: " " + "\n" * noise[0].count("\n"), text)
        lines = code.split("\n")
        for tag in tags[file]:
            first, last = tag["line"], tag.get("end", tag["line"])
            # ctags takes a registration for a function. A method is used through its class.
            if not tag["name"].startswith(("PD_REGISTER", "PD_BUILD")):
                is_member = tag.get("scopeKind") in ("class", "struct")
                name = tag["scope"].rpartition("::")[2] if is_member else tag["name"]
                words = _words("\n".join(lines[first - 1 : last]))
                spans.append(_Span(file, range(first, last + 1), name, words))
        spans += (_registration(file, code, found) for found in _registrations(code))
    return spans


def _registrations(code: str) -> list[re.Match[str]]:
    starts = re.finditer(r"^PD_(?:REGISTER|BUILD)_", code, re.MULTILINE)
    return list(filter(None, (_REGISTRATION.match(code, start.start()) for start in starts)))


def _registration(file: str, code: str, found: re.Match[str]) -> _Span:
    first = code.count("\n", 0, found.start()) + 1
    words = _words(found[2])
    # compare_kernel.cc registers `Equal` for `EqualKernel` and `EqualRawKernel`.
    pasted = {word + end for word in words for end in re.findall(r"##(\w+)", code)}
    lines = range(first, first + found[0].count("\n") + 1)
    return _Span(file, lines, found[1], words | pasted, is_registration=True)


def _words(code: str) -> frozenset[str]:
    return frozenset(re.findall(r"[A-Za-z_]\w*", code))
