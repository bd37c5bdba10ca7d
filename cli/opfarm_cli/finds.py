"""Showing what an exploration found, and keeping it."""

from collections.abc import Iterable
from urllib.parse import quote

from opfarm_cli.client import Client
from opfarm_cli.terminal import say, table
from opfarm_cli.verdicts import styled
from opfarm_models.messages.formatting import counted
from opfarm_models.messages.jobs import Change, JobView
from opfarm_models.messages.kept_cases import CasesToKeep
from opfarm_models.messages.results import FailureItem, ResultView


def among(results: Iterable[ResultView]) -> list[tuple[ResultView, FailureItem]]:
    pairs = ((result, failure) for result in results for failure in result.failures)
    return [(result, failure) for result, failure in pairs if failure.change is Change.NEW]


def show(job: JobView, results: Iterable[ResultView]) -> None:
    found = among(results)
    mutants = counted(job.explored.mutants if job.explored else 0, "mutant")
    say(f"{counted(len(found), 'find')} among {mutants}", "bold")
    if found:
        rows = ([f.id, styled(f.verdict), r.runtime, r.mode, f.case_id] for r, f in found)
        table(["failure", "verdict", "runtime", "mode", "case"], rows)
        keeping = f"`opfarm project keep {job.project} --job {job.id}` keeps them all"
        say(f"`opfarm run --case 'CASE'` runs one again, and {keeping}.", "dim")
    say()


def ids_of(client: Client, job_id: int) -> list[str]:
    """Of the job's new failures. One that needs other cases before it would pass by itself."""
    found = among(client.items(ResultView, f"/jobs/{job_id}/results"))
    alone = (each for _, each in found if set(each.depends_on) <= {each.case_id})
    return list(dict.fromkeys(each.case_id for each in alone))


def keep(client: Client, project: str, case_ids: list[str], reason: str) -> str:
    """Returns a sentence on what was added."""
    body = CasesToKeep(cases=case_ids, reason=reason).model_dump()
    added = client.request("POST", path_of_cases(project), json=body, repeatable=True).json()
    return f"The project {project} keeps {counted(len(added), 'more case')}."


def path_of_cases(project: str) -> str:
    return f"/projects/{quote(project, safe='')}/cases"
