"""The conversation between a worker and the server, under /api/v1/worker."""

import hashlib
from enum import StrEnum
from typing import Literal, Self

from pydantic import Field
from pydantic_core import to_json

from opfarm_models.messages.accuracy import AccuracyPolicy, Standard
from opfarm_models.messages.base import Line, Log, Message, Name, Sha256, Text
from opfarm_models.messages.bisections import CommitRange
from opfarm_models.messages.builds import Checkout, Commit, InstalledBuild
from opfarm_models.messages.explorations import CellSearch
from opfarm_models.messages.flags import Flags, Switches
from opfarm_models.messages.own_ops import OpsSource, OwnOps
from opfarm_models.messages.reports import CellReport
from opfarm_models.messages.suites import Suite, TestReport
from opfarm_models.messages.timings import TimingReport
from opfarm_ops.vocabulary import CaseClass, CellSpec, Level

WORKER_API = "/api/v1/worker"


class Health(StrEnum):
    """A worker reports the first four; the server adds the last two."""

    HEALTHY = "healthy"
    TESTING = "testing"
    BUSY = "busy"
    QUARANTINED = "quarantined"
    DRAINED = "drained"
    OFFLINE = "offline"


class Capability(Message):
    """A runtime that passed its self-test on a device, in one environment."""

    environment: Name
    runtime: Name
    modes: list[Name]
    versions: dict[Text, Text]
    flags: dict[Text, Text] = {}
    kernels: list[Text] = Field(default=[], description="Those registered for this device")
    switches: Switches = Field(default={}, description="The flags that a job may set")
    starts_slowly: bool = Field(default=False, description="A new runner costs more than a fork")


class Registration(Message):
    id: Name
    kind: Name
    model: Name
    host: Name
    catalog: Name = Field(description="The fingerprint of the worker's op catalog")
    families: dict[Name, Name] = Field(default={}, description="The fingerprint of each op family")
    allows_builds: bool = False
    offers: list[Capability]


class CaseWork(Message):
    kind: Literal["cases"] = "cases"
    cells: list[CellSpec]
    level: Level
    seed: int
    classes: list[CaseClass]
    source: OpsSource | None = Field(default=None, description="Of its ops, if they are the job's")
    accuracy: AccuracyPolicy = Standard.STRICT
    large: bool = Field(default=False, description="Add the cases past 2^31 elements")
    named: list[str] = Field(default=[], description="The ids of further cases of these cells")
    only_named: bool = Field(default=False, description="Leave out the level's cases")
    repeat: list[str] = Field(
        default=[], description="Run only these cases, `times` times each, and shrink none"
    )
    times: int = Field(default=3, description="A worker may stop early where runs are costly")
    after: dict[str, list[str]] = Field(
        default={}, description="The cases to run before each of those, in the same runner"
    )
    shares_runners: bool = Field(
        default=False, description="A fault of those needs no fresh runner, where one is costly"
    )
    expects_faults: bool = Field(
        default=False, description="Those have failed, so a pass counts only in a fresh runner"
    )


class ExploreWork(Message):
    """Run the regular cases that have not run yet, and then mutants of those that passed."""

    kind: Literal["explore"] = "explore"
    regular: CaseWork
    searches: list[CellSearch] = Field(description="One for each cell of `regular`")
    seconds: float = Field(default=0, description="After which no more cases are started")
    most_mutants: int = Field(default=10_000, description="Of each cell")
    seed: int = Field(default=0, description="For the mutations")

    @property
    def source(self) -> OpsSource | None:
        return self.regular.source


class TimedBaseline(Message):
    """The code to run in turn with the job's. With no `build`, it is the host's own packages."""

    job: int | None = None
    build: Sha256 | None = None
    versions: dict[str, str] = Field(default={}, description="That the host's must still have")
    missing: str = Field(default="", description="Why it can't be run")


class TimingWork(Message):
    """Time the cases that are named, or else the everyday cases of each cell."""

    kind: Literal["timing"] = "timing"
    cases: CaseWork
    threshold: float
    comparisons: int = Field(description="The most cases that the whole job has")
    baseline: TimedBaseline | None = None
    only_installs: bool = Field(
        default=False, description="Its build is the baseline's. The same host then gets the work"
    )

    @property
    def source(self) -> OpsSource | None:
        return self.cases.source


class OpsListingWork(Message):
    """Load a job's own ops, which the server must not run."""

    kind: Literal["ops"] = "ops"
    source: OpsSource
    cases: list[str] = Field(default=[], description="Ids that must be of these ops")


class ListingWork(Message):
    """Find a suite's files at a commit, which the server has no checkout of."""

    kind: Literal["listing"] = "listing"
    checkout: Checkout
    suite: Suite


class FileWork(Message):
    kind: Literal["file"] = "file"
    checkout: Checkout
    suite: Suite
    file: str


class CommitsWork(Message):
    """List the commits up to `bad`, after the first of `goods` that is an ancestor of it."""

    kind: Literal["commits"] = "commits"
    repository: str
    goods: list[Commit]
    bad: Commit


Work = CaseWork | ExploreWork | TimingWork | OpsListingWork | ListingWork | FileWork | CommitsWork


class Assignment(Message):
    runtime: str
    environment: str
    build: Sha256 | None = None
    flags: Flags = {}
    work: Work
    is_retry: bool = Field(default=False, description="A device has handed it back before")


class Probe(Assignment):
    work: CaseWork


class Lease(Assignment):
    """A shard, and the right to report it for as long as heartbeats renew `token`."""

    shard: int
    job: int
    token: str


class Heartbeat(Message):
    device: Name
    health: Health
    reason: Log = ""
    lease: Name | None = Field(default=None, description="The token of the shard being run")
    progress: float = Field(default=0, ge=0, le=1, description="The share of it that is done")
    delay: Line = Field(default="", description="Why it is slow")
    probe_passed: bool = False


class HeartbeatReply(Message):
    interval: float = Field(description="Seconds until the next heartbeat")
    lease_held: bool = Field(description="False: stop; the shard was cancelled or given away")
    probe: Probe | None = Field(
        description="The chip fails `work.repeat`, and gets no work until they pass"
    )
    work_waiting: bool = Field(default=True, description="False: an idle device need not claim")


class ClaimRequest(Message):
    device: Name
    installed: list[InstalledBuild] = []


class WorkResult(Message):
    """Each kind of work fills one of these. An exploration fills `cells` and the last three."""

    cells: list[CellReport] = []
    files: list[Text] = []
    own_ops: OwnOps | None = None
    commits: CommitRange | None = None
    tests: list[TestReport] = []
    timings: list[TimingReport] = []
    finds: list[CellReport] = Field(default=[], description="Of the mutants that fail in a new way")
    searches: list[CellSearch] = []
    mutants: int = Field(default=0, ge=0)


class ShardReport(WorkResult):
    """A cell of the shard that is left out does not exist, such as `prim` with no effect."""

    token: Name
    versions: dict[Text, Text]
    flags: dict[Text, Text] = {}
    kernels: dict[Text, list[Text]] = Field(default={}, description="Registered, with their dtypes")
    kernels_sha256: Sha256 | None = Field(
        default=None, description="In place of `kernels`. The answer is 404 if it is new"
    )

    @property
    def kernel_registry(self) -> str | None:
        """The hash of `kernels`, whether or not they were sent."""
        if not self.kernels:
            return self.kernels_sha256
        return hashlib.sha256(to_json(self.kernels)).hexdigest()

    def without_kernels(self) -> Self:
        return self.model_copy(update={"kernels": {}, "kernels_sha256": self.kernel_registry})


# After a fault of the build, or of the job's flags or ops, no other device would do better.
ReturnCause = Literal["shutdown", "host_fault", "device_fault", "build_fault", "job_fault"]


class ShardReturn(Message):
    """Hands a shard back unfinished."""

    token: Name
    cause: ReturnCause
    reason: Log = ""
