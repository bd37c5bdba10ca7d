"""An exploration: what is asked for, how far it has come, and what its shards hand on."""

from pydantic import ConfigDict, Field

from opfarm_models.messages.base import Message, Request, Text
from opfarm_ops.vocabulary import CaseClass

MAX_MINUTES = 24 * 60


class ExploreSpec(Request):
    minutes: float = Field(gt=0, le=MAX_MINUTES, description="Counted from the submission")


class Explored(Message):
    mutants: int = Field(default=0, description="How many have been run and judged")
    not_reached: list[str] = Field(default=[], description="Each an op, and where it was to run")
    trouble: str = Field(default="", description="Why the farm gave up one of its shards")


class Signature(Message):
    """What tells a new failure from one that its cell has shown already."""

    model_config = ConfigDict(frozen=True)

    cause: Text
    case_class: CaseClass


class CellSearch(Message):
    """What is known of one cell. Each shard hands it on to the next."""

    regular_done: int = Field(default=0, description="How many of its regular cases have run")
    not_passed: list[int] = Field(default=[], description="Their positions among those")
    is_ready: bool = Field(default=False, description="All its regular cases have run")
    is_closed: bool = Field(default=False, description="It has nothing to mutate, or it hangs")
    signatures: list[Signature] = []
    reached: list[Text] = Field(default=[], description="Sets of kernels, and error texts")
    worst_error: float = Field(default=0, description="Of a pass, as a share of its budget")
    leads: list[Text] = Field(default=[], description="The cases to mutate most often")
