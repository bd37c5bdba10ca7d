"""A worker's settings: flags first, then `OPFARM_*` variables."""

import os
import pwd
import re
import socket
from pathlib import Path
from typing import Annotated, Any, Self

import psutil
from pydantic import AfterValidator, BeforeValidator, Field, SecretStr, ValidationError
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

from opfarm_models.paths import BrokerUrl, default_data_dir
from opfarm_workers.error_table import read_error_table
from opfarm_workers.errors import SetupError


def _split(value: object) -> object:
    """Read `a,b` and `a, b` as a list, from a variable or from each use of a flag."""
    texts = [value] if isinstance(value, str) else value
    if not isinstance(texts, list | tuple):
        return value
    return [item.strip() for text in texts for item in re.split("[,，]", text) if item.strip()]


def _split_variable(value: object) -> object:
    """Leave a flag's value whole: a path may hold a comma."""
    return _split(value) if isinstance(value, str) else value


def _host_name(name: str) -> str:
    if not re.fullmatch(r"\w[\w.-]{0,99}", name):
        raise ValueError(f"{name!r} must be 1 to 100 letters, digits, dots, dashes or underscores")
    return name


def _http_url(url: str) -> str:
    if not re.match(r"https?://[^/\s]+", url):
        raise ValueError("must start with http:// or https://, as in http://farm:8700")
    return url.rstrip("/")


def _token(token: SecretStr | None) -> SecretStr | None:
    text = token.get_secret_value().strip() if token else ""
    if not re.fullmatch(r"[!-~]*", text):
        raise ValueError("a token has no spaces, and only ASCII characters")
    return SecretStr(text) if text else None


def _other_user(name: str | None) -> str | None:
    if name is None:
        return None
    try:
        pwd.getpwnam(name)
    except KeyError:
        raise ValueError(f"this host has no user {name!r}") from None
    if os.geteuid() != 0:
        raise ValueError("only a worker started as root can run code as another user")
    return name


def _error_table(path: Path | None) -> Path | None:
    read_error_table(path)
    return path


def _runtime_names(names: list[str]) -> list[str]:
    return [name.lower().replace("_", "-") for name in names]


Names = Annotated[list[str], NoDecode, BeforeValidator(_split)]


class WorkerSettings(BaseSettings):
    model_config = SettingsConfigDict(
        env_prefix="OPFARM_",
        env_ignore_empty=True,
        str_strip_whitespace=True,
        hide_input_in_errors=True,
    )

    url: Annotated[str, AfterValidator(_http_url)] = Field(
        default="http://127.0.0.1:8700", description="The server"
    )
    token: Annotated[SecretStr | None, AfterValidator(_token)] = Field(
        default=None, description="A token with the worker role. Required"
    )
    broker_url: BrokerUrl | None = Field(
        default=None,
        description="The server's broker. Without it, new work is noticed only at a heartbeat",
    )
    data_dir: Path = Field(
        default_factory=default_data_dir,
        description="Scratch files, builds and caches go in its `worker/`. Default: "
        "`~/.local/share/opfarm`",
    )
    host_name: Annotated[str, AfterValidator(_host_name)] = Field(
        default_factory=socket.gethostname,
        description="Starts each device's id, and is unique in the farm. Default: the machine's",
    )

    workers: int = Field(default=1, ge=0, le=1024, description="CPU slots. 0 serves chips only")
    python: Annotated[list[str], NoDecode, BeforeValidator(_split_variable)] = Field(
        default=[],
        description="Environments, each `[NAME=]PATH` of an interpreter or a virtual environment. "
        "Default: opfarm's own, named `default`",
    )
    runtime: Annotated[Names, AfterValidator(_runtime_names)] = Field(
        default=[], description="The runtimes to offer. Default: all that are installed"
    )
    chips: Names = Field(
        default=[],
        description="`0-3,6` (cards), `2.1` (one chip), `npu`, `cuda1` or `none`. Default: all",
    )
    share_chips: bool = Field(
        default=False, description="Use Ascend chips that other processes are using"
    )
    fork_safe: Names = Field(
        default=[],
        description="Plug-in types whose driver survives a fork, so that runners start faster. Not "
        "for `npu`",
    )
    retest_seconds: float = Field(
        default=30,
        gt=0,
        description="A quarantined device's first wait for a test. It doubles, up to 32 times this",
    )
    min_free_mb: int = Field(
        default=100,
        ge=0,
        description="With less free space in the data folder, the host takes no work",
    )
    runner_memory_mb: int | None = Field(
        default=None,
        gt=0,
        description="A runner that uses more is killed. Set it in a container with a memory limit. "
        "Default: half of the host's memory",
    )
    case_memory_gb: float | None = Field(
        default=None,
        gt=0,
        le=2**20,
        description="For a model-sized case, in the worker and the runner together. Default: half "
        "of the host's memory, shared among the slots",
    )
    compile_cache_gb: float = Field(
        default=8,
        ge=0,
        le=2**20,
        description="For the kernels that CANN has compiled. 0 keeps none",
    )
    alive_file: Path | None = Field(
        default=None,
        description="Touched whenever the server answers a heartbeat, for health checks",
    )
    error_table: Annotated[Path | None, AfterValidator(_error_table)] = Field(
        default=None, description="A file that adds to the table of Ascend's error codes"
    )

    allow_builds: bool = Field(default=False, description="Install and run the code that jobs name")
    build_cache_gb: float = Field(
        default=20, ge=0, description="For installed builds and their compiler caches"
    )
    run_as: Annotated[str | None, AfterValidator(_other_user)] = Field(
        default=None, description="Run kernels and builds as this user. The worker must be root"
    )

    @classmethod
    def from_flags(cls, **flags: Any) -> Self:
        """Takes those named like a setting. One that was not given leaves it to its variable."""
        known = flags.keys() & cls.model_fields.keys()
        given = {name: flags[name] for name in known if flags[name] not in (None, [], ())}
        try:
            return cls(**given)
        except ValidationError as error:
            first = error.errors()[0]
            name = str(first["loc"][0])
            where = f"--{name.replace('_', '-')}" if name in given else f"OPFARM_{name.upper()}"
            raise SetupError(f"{where}: {first['msg'].removeprefix('Value error, ')}") from None

    def shared_among(self, slots: int) -> Self:
        """Unless it is set, the cases that run at one time have half of the host's memory."""
        share = psutil.virtual_memory().total / 2 / slots / 2**30
        return self.model_copy(update={"case_memory_gb": self.case_memory_gb or share})

    @property
    def folder(self) -> Path:
        """The worker's part of the data folder, which an embedded server shares."""
        return self.data_dir.expanduser().absolute() / "worker"

    @property
    def scratch(self) -> Path:
        return self.folder / "scratch"
