"""The number of defects in each release of a framework."""

import csv
from collections import Counter
from collections.abc import Iterator
from pathlib import Path


def count(file: Path) -> Iterator[str]:
    with file.open(encoding="utf-8", newline="") as lines:
        counts = Counter((row["runtime"], row["release"]) for row in csv.DictReader(lines))
    yield "| runtime | release | defects |\n|---|---|---|"
    for (runtime, release), defects in counts.items():
        yield f"| `{runtime}` | {release} | {defects} |"
