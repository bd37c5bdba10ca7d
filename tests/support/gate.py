"""A scripted farm that is hooked to a mock forge."""

from datetime import timedelta
from itertools import product

from sqlalchemy import select

from opfarm_api.ci.triggers import processor
from opfarm_models.tables.outbound import Callback
from opfarm_models.tables.projects import Project
from opfarm_models.tables.triggers import Trigger
from tests.support.scripted import ONE_CELL

PUBLIC_URL = "https://farm.example"
OPS = ["add", "exp", "rsqrt", "tanh"]


def kernel_file(*kernels, edit=""):
    lines = (
        f"PD_REGISTER_PLUGIN_KERNEL({name}, npu, ALL_LAYOUT, K, float) {{}}" for name in kernels
    )
    return "\n".join([*lines, f"// {edit}"])


FILES = {
    "kernels/rsqrt_kernel.cc": kernel_file("rsqrt", "rsqrt_grad"),
    "kernels/activation kernels.cc": kernel_file("tanh"),
    "README.md": "",
}


def rsqrt_edit(edit="faster"):
    return {"kernels/rsqrt_kernel.cc": kernel_file("rsqrt", "rsqrt_grad", edit=edit)}


def let_pass(api, seconds):
    """Time, as the calls that wait for theirs see it."""
    retried = ("not_before", "paused_until")
    waits = {Trigger: (*retried, "resend_at"), Callback: retried, Project: ("next_nightly_at",)}
    with api.farm.writing() as session:
        for table, columns in waits.items():
            for row, column in product(session.scalars(select(table)), columns):
                if moment := getattr(row, column):
                    setattr(row, column, moment - timedelta(seconds=seconds))


class Gate:
    def __init__(self, api, forge):
        self.api, self.forge = api, forge
        self.device = api.device()
        self.configure()

    def configure(self, project="default", job=None, **settings):
        template = {"ops": OPS, **ONE_CELL, **(job or {})}
        self.forge.register(self.api, project, job=template, **settings)

    def deliver(self, webhook):
        response = webhook.send(self.api)
        assert response.status_code == 200, response.text
        self.process()
        return response.json()

    def process(self, after=0):
        if after:
            let_pass(self.api, after)
        processor.process_due(self.api.farm)

    def work(self, failing=None, unbuildable=()):
        """Build and run all that waits, and report. `failing` gives a commit's failing op."""
        self.build(unbuildable)
        while lease := self.device.claim():
            op = (failing or {}).get(self.api.job(lease["job"])["commit"])
            self.device.report(lease, lambda cell, op=op: {"a": "fail"} if cell["op"] == op else {})
        self.api.sweep()
        self.process()

    def jobs(self, **query):
        """Oldest first."""
        return self.api.items("/jobs", **query)[::-1]

    def triggers(self, project="default"):
        return self.api.items(f"/projects/{project}/triggers")[::-1]

    def build(self, unbuildable=()):
        while order := self.device.claim_build():
            source = order["compilation"]
            ok = not source or source["checkout"]["commit"] not in unbuildable
            log = "" if ok else "error: no such type\n/merge\n@everyone ```"
            self.device.report_build(order, ok, log=log)
