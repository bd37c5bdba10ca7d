"""The links at the top of every page."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

_PLACE = ("project", "branch", "device", "runtime", "environment", "source")


class _Section(NamedTuple):
    path: str
    name: str
    # The first parts of the paths of its other pages.
    pages: tuple[str, ...] = ()
    # Whether it shows the results of one project, branch and place.
    has_place: bool = False


_SECTIONS = (
    _Section("/", "Matrix", ("/cells",), has_place=True),
    _Section("/causes", "Causes", ("/cause", "/failures"), has_place=True),
    _Section("/kernels", "Kernels", has_place=True),
    _Section("/jobs", "Jobs", ("/bisections", "/builds")),
    _Section("/compare", "Compare"),
    _Section("/flaky", "Flaky"),
    _Section("/timings", "Times"),
    _Section("/known-failures", "Known failures"),
    _Section("/devices", "Devices"),
    _Section("/submit", "New job"),
)


class Entry(NamedTuple):
    path: str
    query: Mapping[str, str]
    name: str
    is_current: bool


def entries(path: str, query: Mapping[str, str], project: str = "") -> Iterator[Entry]:
    """They stay with the project and place on show. `project` is that of the page's subject."""
    start = "/" + path.split("/")[1]
    current = next((each for each in _SECTIONS if start in (each.path, *each.pages)), None)
    names = _PLACE if current and current.has_place else ("project",)
    place = {"project": project} | {name: query[name] for name in names if query.get(name)}
    for each in _SECTIONS:
        yield Entry(each.path, place if each.has_place else {}, each.name, each is current)
