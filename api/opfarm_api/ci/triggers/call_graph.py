"""Which kernels use the code of a file. No trace shows one kernel calling another's function."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from pathlib import PurePosixPath

from opfarm_api.ci.triggers import kernel_sources
from opfarm_api.ci.triggers.cxx_outline import Definition, Outline


class UnknownReachError(Exception):
    """The code is used by more than kernels, or by kernels that can't be named."""


class CallGraph:
    def __init__(self, files: Mapping[str, Outline]) -> None:
        self._files = files
        self._users: dict[str, list[tuple[str, Definition]]] = defaultdict(list)
        self._includers: dict[str, set[str]] = defaultdict(set)
        for path, outline in files.items():
            for definition in outline.definitions:
                for name in definition.uses - definition.names:
                    self._users[name].append((path, definition))
            for included in outline.includes:
                self._includers[PurePosixPath(included).name].add(path)

    def including(self, path: str) -> dict[str, Outline]:
        """The files that include it, directly or not. It is known by its name, in any folder."""
        found: dict[str, Outline] = {}
        waiting = [path]
        while waiting:
            for other in self._includers[PurePosixPath(waiting.pop()).name] - found.keys():
                found[other] = self._files[other]
                waiting.append(other)
        return found

    def kernels_using(self, outlines: Iterable[Outline]) -> set[str]:
        """Through any number of calls."""
        waiting = [name for o in outlines for each in o.definitions for name in each.names]
        seen, kernels, whole_files = set(waiting), set[str](), set[str]()
        while waiting:
            for path, user in self._users.get(waiting.pop(), ()):
                self._check(path, user)
                reached = [user]
                if user.is_opaque and path not in whole_files:
                    whole_files.add(path)
                    affected = (self._files[path], *self.including(path).values())
                    reached = [each for outline in affected for each in outline.definitions]
                for each in reached:
                    kernels |= each.kernels
                    waiting += each.names - seen
                    seen |= each.names
        return kernels

    def _check(self, path: str, user: Definition) -> None:
        if self._files[path].kernels is None:
            raise UnknownReachError(f"can't tell which kernels {path} registers")
        # What nothing here calls is called from outside, as a device's copy function is.
        is_entry = user.is_opaque or self._users.keys().isdisjoint(user.names)
        if is_entry and is_shared_source(path, self._files[path]):
            raise UnknownReachError(f"{path} uses it, and registers no kernel")


def is_shared_source(path: str, outline: Outline) -> bool:
    return not (outline.kernels or kernel_sources.is_header(path) or kernel_sources.is_test(path))
