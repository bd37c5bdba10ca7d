"""Bisections on a scripted farm."""

import threading

from opfarm_models.messages.workers import CommitsWork
from opfarm_workers.builds.commit_ranges import list_commits
from tests.support.builds import Repository
from tests.support.histories import line, write_history
from tests.support.scripted import cell_report

CAUSE = "cause of a"


class Lab:
    """A scripted device, with a real repository that the worker's own code reads.

    `behaviour` gives the verdict of one run of a commit, or a verdict and its cause.
    """

    def __init__(self, api, folder):
        self.api, self.folder, self.device = api, folder, api.device()
        self.ids = write_history(folder / "repository", line(16))
        self.repository = Repository(folder / "repository")
        self.behaviour = self.failing_from(9)
        self.broken, self.lost = set(), set()
        self.builds, self.leases, self._built = [], [], {}
        self.configure()

    @staticmethod
    def failing_from(first):
        return lambda name: "fail" if name != "good" and int(name[1:]) >= first else "pass"

    def configure(self, **settings):
        usual = {"repository": str(self.repository.folder), "build_command": "make"}
        self.api.put("/projects/default", usual | settings)

    def run(self, name, verdicts=None, *, report=None, **spec):
        """A job of that commit, on `main`. Gives its first failure's id."""
        usual = {"branch": "main", "commit": self.ids[name], "build": {"commit": self.ids[name]}}
        one_cell = {"dtypes": ["float32"], "modes": ["eager"], "checks": ["forward"]}
        self.device.heartbeat()
        job = self.api.submit(*spec.pop("ops", ["rsqrt"]), **one_cell | usual | spec)
        self.build()
        while self.api.job(job)["state"] != "done":
            self.device.report(self.device.claim(), verdicts, **report or {})
            self.build()
        failures = [each for result in self.api.results(job) for each in result["failures"]]
        return failures[0]["id"] if failures else None

    def regress(self, **spec):
        self.run("good", **spec)
        return self.run("c15", {"a": "fail"}, **spec)

    def start(self, failure, token=None, **ends):
        body = {end: self.ids.get(name, name) for end, name in ends.items()}
        options = {"token": token} if token else {}
        return self.api.post(f"/failures/{failure}/bisect", body, **options)

    def bisect(self, failure, **ends):
        return self.finish(self.start(failure, **ends))

    def finish(self, bisection):
        while self.step():
            pass
        return self.api.get(f"/bisections/{bisection['id']}")

    def step(self):
        self.device.heartbeat()
        self.api.sweep()
        self.build()
        if not (lease := self.device.claim()):
            return False
        self.leases.append(lease)
        work, found = lease["work"], {"token": lease["token"], "flags": lease["flags"]}
        if work["kind"] == "commits":
            listing = list_commits(CommitsWork(**work), self.folder, threading.Event())
            found["commits"] = listing.model_dump()
        elif (name := self._built[lease["build"]]) in self.lost:
            self.device.hand_back(lease, "host_fault", "the disk is full")
            return True
        else:
            found["cells"] = [self._repeat(work, name)]
        self.device.post(f"/shards/{lease['shard']}/report", {"versions": {}, **found})
        return True

    def _repeat(self, work, name):
        (case,) = work["repeat"]
        runs = [self.behaviour(name) for _ in range(work["times"])]
        runs = [run if isinstance(run, tuple) else (run, CAUSE) for run in runs]
        faults = [{"verdict": v, "cause": cause} for v, cause in runs if v in ("fail", "crash")]
        repeats = {case: [verdict for verdict, _ in runs]}
        return cell_report(work["cells"][0], repeats=repeats, symptoms={case: faults})

    def build(self):
        while task := self.device.claim_build():
            commit = task["compilation"] and task["compilation"]["checkout"]["commit"]
            name = commit and next(n for n, each in self.ids.items() if each.startswith(commit))
            self.builds.append((name, task))
            self._built[task["key"]] = name
            self.device.report_build(task, ok=name not in self.broken)

    @property
    def built(self):
        return [name for name, _ in self.builds]
