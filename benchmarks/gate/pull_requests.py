"""The pull requests that the benchmark submits."""

from dataclasses import dataclass
from itertools import cycle, islice

# These corrupt the heap, or return memory that they did not write. See docs/reference/findings.md.
UNSTEADY_OPS = ("nll_loss", "index_select", "bmm", "max", "triangular_solve")
STEADY_OPS = ("add", "tanh", "cumsum", "softmax", "logit")
OPS = (*UNSTEADY_OPS, *STEADY_OPS)
_MODULES = {
    "nll_loss": "nn.functional.",
    "softmax": "nn.functional.",
    "triangular_solve": "linalg.",
}

MAIN_BUILD = 0
_OTHER_BUILDS = (1, 2, 3)


@dataclass(frozen=True)
class Bug:
    """`effect` and `condition` are keys of the tables in planting.py."""

    op: str
    effect: str
    condition: str = "always"
    rate: float = 1

    @property
    def path(self) -> str:
        return _MODULES.get(self.op, "") + self.op

    def __str__(self) -> str:
        when = self.condition if self.rate == 1 else f"in {self.rate:.0%} of calls"
        return f"{self.op}: {self.effect} {when}"


@dataclass(frozen=True)
class PullRequest:
    """A number for `build` stands for a wheel that changes no kernel."""

    kind: str
    build: Bug | int | None
    seed: int = 0

    @property
    def bug(self) -> Bug | None:
        return self.build if isinstance(self.build, Bug) else None


def _unchanged() -> list[PullRequest]:
    builds = cycle(_OTHER_BUILDS)
    return [
        *(PullRequest("another build", build) for build in islice(builds, 18)),
        *(PullRequest("another build and seed", next(builds), seed) for seed in range(1, 13)),
        *[PullRequest("the same build", MAIN_BUILD)] * 7,
        *(PullRequest("the same build, another seed", MAIN_BUILD, seed) for seed in (13, 14, 15)),
        *[PullRequest("no build", None)] * 10,
    ]


_BUGS = {
    "wrong everywhere": [
        Bug("tanh", "1% off"),
        Bug("add", "NaN"),
        Bug("cumsum", "gradient 1% off"),
        Bug("softmax", "gradient 1% off"),
        Bug("tanh", "raises"),
    ],
    "wrong on some shapes": [
        Bug("add", "1% off", "at rank 3"),
        Bug("tanh", "1% off", "past 1,000 elements"),
        Bug("cumsum", "1% off", "on odd rows"),
        Bug("softmax", "NaN", "past 1,000 elements"),
        Bug("tanh", "gradient 1% off", "on odd rows"),
        Bug("add", "raises", "on empty rows"),
    ],
    "a few ULP past the budget": [
        Bug("tanh", "6 to 12 ULP off"),
        Bug("add", "6 to 12 ULP off"),
        Bug("add", "6 to 12 ULP off", "on odd rows"),
        Bug("max", "6 to 12 ULP off", "at rank 3"),
    ],
    **{
        f"a race in {rate:.0%} of calls": [
            Bug("add", "1% off", rate=rate),
            Bug("cumsum", "NaN", rate=rate),
            Bug("max", "1% off", rate=rate),
            Bug("softmax", "crashes", rate=rate),
        ]
        for rate in (0.5, 0.1, 0.02)
    },
    "a crash": [
        Bug("tanh", "crashes"),
        Bug("add", "crashes", "past 1,000 elements"),
        Bug("cumsum", "crashes", "at rank 3"),
        Bug("index_select", "crashes", "at rank 3"),
    ],
    "an old failure made worse": [
        Bug("logit", "crashes", "on a subnormal"),
        Bug("logit", "NaN", "on a subnormal"),
        Bug("logit", "1,000 times too large", "on a subnormal"),
        Bug("bmm", "crashes", "on empty rows"),
    ],
    "in a failing or unsteady cell": [
        Bug("nll_loss", "1% off"),
        Bug("nll_loss", "gradient 1% off", "at rank 3"),
        Bug("nll_loss", "NaN", rate=0.1),
        Bug("index_select", "gradient 1% off"),
        Bug("bmm", "1% off", "on odd rows"),
        Bug("max", "gradient 1% off", "at rank 3"),
        Bug("triangular_solve", "gradient 1% off"),
        Bug("triangular_solve", "1% off", "at rank 3"),
    ],
}
_UNDER_ANOTHER_SEED = [
    Bug("tanh", "1% off"),
    Bug("add", "6 to 12 ULP off"),
    Bug("cumsum", "crashes", "at rank 3"),
    Bug("max", "1% off", rate=0.1),
    Bug("nll_loss", "1% off"),
    Bug("bmm", "1% off", "on odd rows"),
    Bug("logit", "crashes", "on a subnormal"),
]

UNCHANGED = _unchanged()
PLANTED = [
    *(PullRequest(kind, bug) for kind, bugs in _BUGS.items() for bug in bugs),
    *(PullRequest("under another seed", bug, n) for n, bug in enumerate(_UNDER_ANOTHER_SEED, 21)),
]
