"""Finding the patterns that match a cell, without trying each of them on it."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache
from typing import Generic, TypeVar

from opfarm_models.messages.patterns import (
    ANY,
    CellLike,
    CellPattern,
    Source,
    glob_matches,
    id_parts,
    is_glob,
    names_test,
)

Item = TypeVar("Item")
# A set of patterns, with a bit for each.
Mask = int

_PLAIN_FIELDS = [name for name in CellPattern.model_fields if name not in ("device", "test")]
_WILDCARD = re.compile(r"[*?]")
_WORD_END = re.compile(r"[/\[]")


class PatternIndex(Generic[Item]):
    """Cells have few values in most fields, so each value is looked up only once."""

    def __init__(self, items: Iterable[Item], pattern_of: Callable[[Item], CellPattern]) -> None:
        self._items = list(items)
        patterns = list(map(pattern_of, self._items))
        globs = {name: [getattr(each, name) for each in patterns] for name in _PLAIN_FIELDS}
        self._fields = {
            name: cache(_Globs(some).matching) for name, some in globs.items() if set(some) - {ANY}
        }
        self._device = cache(_Globs([each.device for each in patterns]).matching)
        self._tests = _Tests([each.test for each in patterns])

    def matching(self, cell: CellLike) -> list[Item]:
        """In the order in which they were given."""
        if not self._items:
            return []
        mask = self._device(cell.device_kind) | self._device(cell.device_model)
        for name, accepting in self._fields.items():
            mask &= accepting(getattr(cell, name))
        return [self._items[at] for at in _places(self._tests.matching(cell, mask))]


class _Globs:
    """What each pattern asks of one field."""

    def __init__(self, globs: Sequence[str]) -> None:
        self._masks = _masks(glob.lower() for glob in globs)
        self._wild = {glob: _longest_text(glob) for glob in self._masks if is_glob(glob)}

    def matching(self, value: str) -> Mask:
        value = value.lower()
        mask = self._masks.get(value, 0)
        for glob, text in self._wild.items():
            if text in value and glob_matches(glob, value):
                mask |= self._masks[glob]
        return mask


class _Tests:
    """Each name is filed under the rarest whole word that a test's id must have to match it."""

    def __init__(self, names: Sequence[str]) -> None:
        self._masks = _masks(names)
        self._any = self._masks.pop(ANY, 0)
        parts = {name: id_parts(name).lower() for name in self._masks}
        words = {name: _whole_words(each) for name, each in parts.items()}
        uses = Counter(word for some in words.values() for word in some)
        self._by_word: dict[str, list[tuple[str, str]]] = defaultdict(list)
        for name, some in words.items():
            rarest = min(some, key=uses.__getitem__, default="")
            self._by_word[rarest].append((name, _longest_text(parts[name][:-1])))

    def matching(self, cell: CellLike, among: Mask) -> Mask:
        mask = among & self._any
        if mask == among or cell.source is Source.FARM:
            return mask
        parts = id_parts(cell.variant).lower()
        for word in {"", *_WORD_END.split(parts)}:
            for name, text in self._by_word.get(word, ()):
                if text in parts and names_test(name, cell.variant):
                    mask |= self._masks[name]
        return mask & among


def _masks(texts: Iterable[str]) -> dict[str, Mask]:
    masks: dict[str, Mask] = defaultdict(int)
    for at, text in enumerate(texts):
        masks[text] |= 1 << at
    return masks


def _places(mask: Mask) -> Iterator[int]:
    while mask:
        lowest = mask & -mask
        yield lowest.bit_length() - 1
        mask ^= lowest


def _longest_text(glob: str) -> str:
    """What any match must hold, which is far quicker to look for than the match."""
    return max(_WILDCARD.split(glob), key=len)


def _whole_words(glob: str) -> list[str]:
    return [word for word in _WORD_END.split(glob) if word and not is_glob(word)]
