"""Playing a random history against the server, and writing down what really happened in it."""

from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from random import Random

from opfarm_models.tables.projects import KnownFailure
from tests.api.gate.truth import (
    CELLS,
    DTYPES,
    OPS,
    SEEDS,
    Build,
    Case,
    Cell,
    KnownEntry,
    Outcome,
    Run,
    all_cases,
    cases_in,
    newest_outcomes,
)
from tests.support.scripted import cell_report

COMMITS = 6
# In repeated runs a race shows exactly this often, so that no property rests on luck.
RACE_PERIOD = 10
MOST_SHARDS = 200
_WHOLE_JOB = {
    "ops": OPS,
    "dtypes": DTYPES,
    "level": "standard",
    "classes": [],
    "seed": 0,
    "baseline": "main",
}
_VERDICTS = {
    Outcome.PASS: "pass",
    Outcome.NO_KERNEL: "unsupported",
    Outcome.RACE: "flaky",
    Outcome.WRONG: "fail",
    Outcome.VERY_WRONG: "fail",
    Outcome.CRASH: "crash",
}


@dataclass
class Job:
    id: int
    spec: dict
    build: Build
    # Its place on the main branch. None for a pull request.
    commit: int | None
    # The build of the baseline's newest commit, and the baseline's runs, when it was submitted.
    base: Build | None
    base_runs: list[Run]
    rerun_of: "Job | None" = None
    ran: dict[Case, Outcome] = field(default_factory=dict)
    repeated: set[Case] = field(default_factory=set)
    # As the server shows it, once it has ended.
    view: dict | None = None

    @property
    def asked_for(self):
        spec = self.spec
        cells = [each for each in CELLS if each.op in spec["ops"] and each.dtype in spec["dtypes"]]
        filters = (spec["level"], spec["seed"], spec["classes"])
        return {case for cell in cells for case in cases_in(cell, *filters)}

    @property
    def ran_with_earlier_jobs(self):
        """The worst that each case did. A race need not show again in a rerun."""
        earlier = self.rerun_of.ran_with_earlier_jobs if self.rerun_of else {}
        return earlier | {c: max(now, earlier.get(c, now)) for c, now in self.ran.items()}


class History:
    def __init__(self, api, seed=0, commits=None):
        self.api, self.random = api, Random(seed)
        self.devices = [api.device(f"host1:chip{n}") for n in range(self.random.randint(1, 2))]
        self.commits = commits or [Build("main0").edited("main0", self.random)]
        for n in range(len(self.commits), COMMITS):
            self.commits.append(self._child(self.commits[-1], f"main{n}"))
        self.jobs: dict[int, Job] = {}
        self.runs: list[Run] = []
        self.known: list[KnownEntry] = []
        self._builds: dict[str, Build] = {}
        self._installed: dict[str, Build] = {}

    def play(self, steps):
        """Yields each job as it ends."""
        actions = {
            self._push_any_commit: 7,
            self._open_any_pull_request: 7,
            self._rerun: 3,
            self._add_known: 2,
            self._narrow_known: 2,
        }
        for step in range(steps):
            [action] = self.random.choices(list(actions), list(actions.values()))
            action()
            ending = self.random.choice(["finish"] * 4 + ["overlap", "cancel"])
            if ending == "finish" or step == steps - 1:
                yield from self.finish()
                continue
            yield from self._work(self.random.randint(0, 3))
            if ending == "cancel" and self._open_jobs():
                job = self.random.choice(self._open_jobs())
                job.view = self.api.post(f"/jobs/{job.id}/cancel")
                print(f"job {job.id} is cancelled")
                yield job

    def finish(self):
        yield from self._work(MOST_SHARDS)
        assert not self._open_jobs(), "a job does not end"

    def push(self, commit, **spec):
        committed_at = datetime(2020, 1, 1, tzinfo=UTC) + timedelta(days=commit)
        spec |= {"commit": str(commit) * 40, "committed_at": committed_at.isoformat()}
        earlier = [run for run in self.runs if run.commit < commit]
        self._submit(self.commits[commit], commit, earlier, {"branch": "main", **spec})

    def open_pull_request(self, build, **spec):
        number = len(self.jobs) + 1
        spec |= {"pull_request": number, "commit": f"{number:f>40}"}
        self._submit(build, None, list(self.runs), spec)

    def _open_jobs(self):
        return [job for job in self.jobs.values() if not job.view]

    def _child(self, parent, name):
        """Edited, or built again from the same code, or the very same build."""
        once = parent.edited(name, self.random)
        edited = [once, once.edited(name, self.random)] * 2
        return self.random.choice([*edited, Build(name, parent.faults, parent.absent), parent])

    def _push_any_commit(self):
        """Mostly the next commit. Else one that jumps the queue, is late, or is retried."""
        newest = max((run.commit for run in self.runs), default=-1)
        commit = self.random.choice([newest + 1] * 3 + [newest + 2, *range(newest + 1)[-3:]])
        baseline = self.random.choice(["main", "main", None])
        self.push(min(commit, COMMITS - 1), baseline=baseline, **self._some_filters())

    def _open_any_pull_request(self):
        if self.runs:
            tip = self.commits[max(run.commit for run in self.runs)]
            build = self._child(tip, f"pull{len(self.jobs) + 1}")
            self.open_pull_request(build, **self._some_filters())

    def _some_filters(self):
        pick = self.random.choice
        return {
            "ops": pick([OPS, OPS, [pick(OPS)]]),
            "dtypes": pick([DTYPES, DTYPES, [pick(DTYPES)]]),
            "level": pick(["standard", "standard", "smoke"]),
            "classes": pick([[], [], [], ["ordinary"], ["edge", "special"]]),
            "seed": pick([0, *SEEDS]),
        }

    def _submit(self, build, commit, base_runs, fields):
        wheel = self.api.upload(build.name.encode())
        self._builds[wheel["sha256"]] = build
        spec = _WHOLE_JOB | fields
        fixed = {"modes": ["eager"], "checks": ["forward"], "build": {"wheels": [wheel]}}
        job_id = self.api.post("/jobs", spec | fixed)["id"]
        base_runs = base_runs if spec["baseline"] else []
        base = self.commits[max(run.commit for run in base_runs)] if base_runs else None
        self.jobs[job_id] = Job(job_id, spec, build, commit, base, base_runs)
        print(f"job {job_id} on {build.name}, against {base and base.name}: {spec}")

    def _rerun(self):
        ended = [j for j in self.jobs.values() if j.view and j.view["conclusion"] != "success"]
        if not ended:
            return
        old = self.random.choice(ended)
        response = self.api.call("POST", f"/jobs/{old.id}/rerun")
        if "lacks nothing" in response.text:
            assert old.asked_for <= old.ran_with_earlier_jobs.keys()
            return
        assert response.status_code == 201, response.text
        job = Job(response.json()["id"], old.spec, old.build, old.commit, old.base, old.base_runs)
        job.rerun_of, self.jobs[job.id] = old, job
        print(f"job {job.id} reruns job {old.id}")

    def _add_known(self):
        """For the blocking cells of a job. Entries change only between jobs."""
        failed = [j for j in self.jobs.values() if j.view and j.view["conclusion"] == "failure"]
        if self._open_jobs() or not failed:
            return
        job = self.random.choice(failed)
        blocking = [Cell(r["op"], r["dtype"]) for r in self.api.results(job.id) if r["blocking"]]
        op = self.random.choice(blocking).op
        body = {"pattern": {"op": op}, "reason": "known", "job": job.id}
        made_for = {
            case: outcome
            for case, outcome in job.ran.items()
            if case.cell.op == op and (outcome.is_fault or (outcome and case.cell in blocking))
        }
        entry = KnownEntry(self.api.post("/known-failures", body)["id"], op, made_for)
        if self.random.random() < 0.4:
            with self.api.farm.writing() as session:
                row = session.get_one(KnownFailure, entry.id)
                row.causes = row.cases = entry.made_for = None
        self.known.append(entry)
        print(f"known failure {entry.id} of {op} for job {job.id}, wide: {not entry.made_for}")

    def _narrow_known(self):
        ran = newest_outcomes(run for run in self.runs if run.outcome is not Outcome.NO_CELL)
        for entry in [] if self._open_jobs() else self.known:
            failing = {
                c: each for c, each in ran.items() if each.is_fault and c.cell.op == entry.op
            }
            if failing and entry.made_for is None:
                self.api.post(f"/known-failures/{entry.id}/narrow")
                entry.made_for = failing
                print(f"known failure {entry.id} is narrowed")

    def _work(self, shards):
        for _ in range(shards):
            if not self._open_jobs():
                return
            if not (claimed := self._claim() or self._install() or self._claim()):
                return
            device, lease = claimed
            job, work = self.jobs[lease["job"]], lease["work"]
            build = self._installed[lease["build"]]
            run = self._repeat if work["repeat"] else self._run_first
            reports = [run(job, build, cell, work) for cell in work["cells"]]
            body = {"token": lease["token"], "versions": device.versions}
            body["cells"] = [report for report in reports if report]
            device.post(f"/shards/{lease['shard']}/report", body)
            if (view := self.api.job(job.id))["state"] == "done":
                job.view = view
                print(f"job {job.id}: {view['conclusion']}, {view['reason']}")
                yield job

    def _claim(self):
        for device in self.random.sample(self.devices, len(self.devices)):
            device.installed = [{"key": key, "environment": "default"} for key in self._installed]
            if lease := device.claim():
                return device, lease
        return None

    def _install(self):
        host = self.devices[0]
        while task := host.claim_build():
            host.report_build(task)
            self._installed[task["key"]] = self._builds[task["artifacts"][0]["sha256"]]

    def _run_first(self, job, build, cell, work):
        key = Cell(cell["op"], cell["dtype"])
        found = {}
        for case in cases_in(key, work["level"], work["seed"], work["classes"]):
            is_hidden = build.outcome(case) is Outcome.RACE and self.random.random() < 0.3
            found[case] = Outcome.PASS if is_hidden else build.outcome(case)
        job.ran |= found
        print(f"  job {job.id} ran {len(found)} of {key}:", _not_passed(found))
        if job.commit is not None:
            self.runs += [Run(job.commit, *each) for each in found.items()]
        return _report(cell, {case: [outcome] for case, outcome in found.items()})

    def _repeat(self, job, build, cell, work):
        named = [all_cases()[case_id] for case_id in work["repeat"]]
        job.repeated.update(named)
        runs = {
            case: self._repeated_runs(build.outcome(case), work["times"])
            for case in named
            if case.cell == (cell["op"], cell["dtype"])
        }
        report = _report(cell, runs)
        repeats = {case.id: [_VERDICTS.get(each) for each in own] for case, own in runs.items()}
        return report and report | {"repeats": repeats, "failures": []}

    def _repeated_runs(self, outcome, times):
        if outcome is not Outcome.RACE:
            return [outcome] * (min(times, 3) if outcome is Outcome.CRASH else times)
        start = self.random.randrange(RACE_PERIOD)
        return [Outcome.PASS if (start + n) % RACE_PERIOD else Outcome.WRONG for n in range(times)]


def _not_passed(outcomes):
    return {case.id: outcome.name for case, outcome in outcomes.items() if outcome}


def _report(cell, runs):
    """None for a cell that the build lacks, which a worker leaves out."""
    worst = {case.id: max(own) for case, own in runs.items()}
    if not runs or Outcome.NO_CELL in worst.values():
        return None
    verdicts = {case: _VERDICTS[outcome] for case, outcome in worst.items() if outcome}
    symptoms = {
        case.id: [_symptom(each) for each in own if each.is_fault]
        for case, own in runs.items()
        if worst[case.id].is_fault
    }
    report = cell_report(cell, verdicts, cases=list(worst), symptoms=symptoms)
    for failure in report["failures"]:
        outcome = worst[failure["case_id"]]
        failure |= {"cause": outcome.cause, "confirmed": outcome is not Outcome.RACE}
    return report


def _symptom(outcome):
    error = {Outcome.VERY_WRONG: 5000, Outcome.CRASH: None}.get(outcome, 50)
    verdict = "crash" if outcome is Outcome.CRASH else "fail"
    return {"verdict": verdict, "cause": outcome.cause, "error": error}
