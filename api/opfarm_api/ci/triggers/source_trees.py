"""Reading a commit's C++ files from its forge. A file is read once, until it changes."""

import threading
from collections import OrderedDict
from collections.abc import Callable

from opfarm_api.ci.forges.repository import Repository, TreeEntry
from opfarm_api.ci.outbound.http_client import CallError
from opfarm_api.ci.triggers.call_graph import UnknownReachError
from opfarm_api.ci.triggers.cxx_outline import Outline, outline_of

MAX_SOURCES = 1000
_MOST_KEPT = 4 * MAX_SOURCES

# By git's hash of the text.
_kept: OrderedDict[str, Outline] = OrderedDict()
_lock = threading.Lock()


def outlines(
    repository: Repository, commit: str, is_wanted: Callable[[str], bool]
) -> dict[str, Outline]:
    try:
        tree = repository.tree(commit)
        sources = [entry for entry in tree if entry.is_file and is_wanted(entry.path)]
        if len(sources) > MAX_SOURCES:
            raise UnknownReachError(
                f"the repository has over {MAX_SOURCES:,} C++ files to follow calls in; "
                "put those of other back ends in forge.ignore"
            )
        return {entry.path: _outline(repository, commit, entry) for entry in sources}
    except CallError as error:
        if not error.is_refusal:
            raise
        raise UnknownReachError(f"can't follow calls between kernels: {error}") from None


def _outline(repository: Repository, commit: str, entry: TreeEntry) -> Outline:
    with _lock:
        found = _kept.pop(entry.blob, None)
    if not found:
        if (text := repository.read(entry.path, commit)) is None:
            raise UnknownReachError(f"the forge lists {entry.path}, but does not give it")
        found = outline_of(text)
    with _lock:
        _kept[entry.blob] = found
        if len(_kept) > _MOST_KEPT:
            _kept.popitem(last=False)
    return found
