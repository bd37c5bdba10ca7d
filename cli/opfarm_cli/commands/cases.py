"""`opfarm cases`."""

import sys
from collections.abc import Iterator
from typing import Annotated

import typer

from opfarm_cli import job_options as job
from opfarm_cli import terminal
from opfarm_cli.connection import connect, has_farm
from opfarm_cli.exits import CommandError, Exit
from opfarm_cli.options import AsJson, spec_from
from opfarm_models.messages.case_lists import CaseFilter, CaseView
from opfarm_models.messages.jobs import MAX_CASES

app = typer.Typer()


@app.command()
def cases(
    ops: Annotated[list[str], typer.Argument(metavar="OP...", help="Names, aliases or globs.")],
    runtime: job.Runtimes = None,
    dtype: job.DTypes = None,
    mode: job.Modes = None,
    check: job.Checks = None,
    classes: job.Classes = None,
    level: job.Level = None,
    seed: job.Seed = None,
    as_json: AsJson = False,
) -> None:
    """List the ids of ops' regular cases, one a line, as `opfarm run --cases` takes them.

    It asks the farm if one is running or OPFARM_URL is set, and starts none.
    """
    lists = {"runtime": runtime, "dtype": dtype, "mode": mode, "check": check}
    lists |= {"op": ops, "case_class": classes}
    split = {name: job.split(values) for name, values in lists.items()}
    wanted = spec_from(CaseFilter, {**split, "level": level, "seed": seed})
    found = list(_of_farm(wanted) if has_farm() else _of_own_catalog(wanted))
    if not found:
        problem = "these ops have no case with these filters; `opfarm ops` shows what each has"
        raise CommandError(problem, Exit.USAGE)
    if as_json:
        terminal.print_json(found)
        return
    print("\n".join(case.id for case in found))
    if len(found) > MAX_CASES:
        print(f"These are {len(found):,} cases; a job may name {MAX_CASES:,}.", file=sys.stderr)


def _of_farm(wanted: CaseFilter) -> Iterator[CaseView]:
    with connect(may_start=False) as client:
        query = wanted.model_dump(mode="json", exclude_unset=True)
        yield from client.items(CaseView, "/cases", **query)


def _of_own_catalog(wanted: CaseFilter) -> Iterator[CaseView]:
    from opfarm_api.core import case_lists
    from opfarm_api.core.errors import InvalidRequestError
    from opfarm_ops.catalog import CatalogError, load_catalog

    try:
        yield from case_lists.listed(load_catalog(), wanted)
    except (InvalidRequestError, CatalogError) as error:
        raise CommandError(str(error), Exit.USAGE) from None
