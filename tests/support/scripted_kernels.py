"""A scripted device whose reports name kernels, and whose bugs a test plants by op."""

from dataclasses import dataclass, field

from tests.support.api import WORKER_TOKEN
from tests.support.scripted import ScriptedDevice

REGISTRY = {
    "add": ["float16", "float32", "int64"],
    "exp": ["float16", "float32"],
    "scale": ["float16", "float32"],
    "topk": ["float32"],
}
# Any other op calls the kernel of its own name.
_CALLS = {"neg": "scale", "deg2rad": "scale"}


@dataclass
class Bug:
    verdicts: dict = field(default_factory=lambda: {"a": "fail"})
    blame: str | None = "device"
    dtypes: tuple = ("float16", "float32")
    # By dtype. Otherwise it follows from the verdict.
    severity: dict = field(default_factory=dict)


class KernelDevice(ScriptedDevice):
    def __init__(self, *arguments, **fields):
        super().__init__(*arguments, **fields)
        self._bugs = {}

    def run_with(self, bugs=None, *, ops=None, cases="abc", **spec):
        """Returns the job's id."""
        self._bugs = bugs or {}

        def verdicts(cell):
            bug = self._bugs.get(cell["op"])
            return bug.verdicts if bug and cell["dtype"] in bug.dtypes else {}

        spec = {"branch": "main", "dtypes": ["float16", "float32"]} | spec
        report = {"cases": list(cases)}
        return self.run(verdicts, ops=ops or list(self._bugs), report=report, **spec)["id"]

    def report(self, lease, verdicts=None, **fields):
        cells = [self._run_cell(lease, cell, verdicts, fields) for cell in lease["work"]["cells"]]
        body = {"token": lease["token"], "versions": self.versions, "flags": lease["flags"]}
        body |= {"cells": list(map(self._with_kernels, cells)), "kernels": REGISTRY}
        path = f"/worker/shards/{lease['shard']}/report"
        return self._api.call("POST", path, body, token=WORKER_TOKEN)

    def _with_kernels(self, cell):
        name, bug = _CALLS.get(cell["op"], cell["op"]), self._bugs.get(cell["op"], Bug())
        kernel = {"name": name, "dtype": cell["dtype"]}
        passed = len(cell["case_ids"]) - len(cell["not_passed"])
        on_host = list(cell["not_passed"].values()).count("fallback")
        for failure in cell["failures"]:
            failure |= {"kernels": [kernel], "kernel": name, "blame": bug.blame}
            if severity := bug.severity.get(cell["dtype"]):
                failure["severity"] = severity
        return cell | {
            "kernels": [] if on_host else [name],
            "kernel_counts": [{"kernel": kernel, "passed": passed, "on_host": on_host}],
            "reason": f"fallback: {name} would run on the host" if on_host else "",
        }
