"""The reference pages whose end is written from the code or from data."""

from pathlib import Path

from docs.generate import commands, findings, settings

REFERENCE = Path(__file__).parents[1] / "reference"
MARK = "<!-- `make docs` writes the rest of this page. -->\n"


def pages() -> dict[Path, str]:
    """Each page as it should be: its own text up to the mark, and then the generated part."""
    parts = {
        REFERENCE / "cli.md": commands.describe(),
        REFERENCE / "settings.md": settings.describe(),
        REFERENCE / "findings.md": findings.count(REFERENCE / "findings.csv"),
    }
    return {
        page: page.read_text("utf-8").partition(MARK)[0] + "\n".join([MARK, *lines]).rstrip() + "\n"
        for page, lines in parts.items()
    }
