"""The manual is current with the code, and its links lead somewhere."""

import re
from pathlib import Path

import pytest

from docs import generate
from docs.generate import commands, settings

ROOT = Path(__file__).parents[2]
PAGES = sorted([*ROOT.glob("README*.md"), *ROOT.glob("docs/**/*.md")])

every_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))


def prose(page):
    return re.sub(r"(?ms)^ *```.*?^ *```", "", page.read_text("utf-8"))


def links(page):
    """Each file that the page links to, with the anchor."""
    targets = re.findall(
        r"\]\((?!https?:)([^)#\s]*)#?([^)\s]*)\)", re.sub("`.*?`", "", prose(page))
    )
    return [((page.parent / (path or page.name)).resolve(), anchor) for path, anchor in targets]


def anchors(page):
    headings = re.findall(r"(?m)^#+ (.*)", prose(page))
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_the_generated_pages_are_current():
    stale = [
        page.name for page, text in generate.pages().items() if page.read_text("utf-8") != text
    ]
    assert not stale, "run `make docs`"


def test_every_option_and_setting_is_described():
    options = {
        f"{name} {option.opts[0]}": option.help
        for name, command in commands.all_commands()
        for option in commands.options_of(command)
    }
    fields = {
        prefix + name: field.description
        for models in settings.SECTIONS.values()
        for model, prefix in models.items()
        for name, field in model.model_fields.items()
    }
    assert [name for name, text in (options | fields).items() if not text] == []


@every_page
def test_its_links_lead_somewhere(page):
    broken = [
        f"{file.name}#{anchor}"
        for file, anchor in links(page)
        if not file.exists() or (anchor and anchor not in anchors(file))
    ]
    assert broken == []


@every_page
def test_its_commands_have_the_flags_that_it_gives_them(page):
    flags_of = {
        name: {flag for each in command.params for flag in (*each.opts, *each.secondary_opts)}
        for name, command in commands.all_commands()
    }
    text = page.read_text("utf-8").replace("\\\n", "")
    unknown = [
        f"{name} {flag}"
        for name, flags in flags_of.items()
        for rest in re.findall(rf"\bopfarm {name}( [^`\n|&#]*)", text)
        for flag in re.findall(r" (--[a-z-]+)", re.sub(r" -- .*|\".*?\"|'.*?'", "", rest))
        if flag not in {*flags, "--help"}
    ]
    assert unknown == []


def test_every_variable_that_it_names_is_read():
    def named_in(files):
        texts = (file.read_text("utf-8") for file in files)
        return {name for text in texts for name in re.findall(r"\bOPFARM_[A-Z_]*[A-Z]\b", text)}

    others = [*ROOT.glob("*/opfarm_*/**/*.py"), ROOT / "docker-compose.yml"]
    fields = set(re.findall(r"OPFARM_\w+", "".join(settings.describe())))
    assert named_in(PAGES) - named_in(others) - fields == set()


def test_the_readme_lists_every_page():
    listed = {file for file, _ in links(ROOT / "README.md")}
    assert set(ROOT.glob("docs/**/*.md")) - listed == set()
