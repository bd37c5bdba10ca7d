"""The server's settings, each read from `OPFARM_<NAME>`."""

from pathlib import Path
from typing import Annotated, Self

from pydantic import Field, SecretStr, field_validator, model_validator
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

from opfarm_models.database import URL, require_readable, sqlite_in
from opfarm_models.paths import BrokerUrl, default_data_dir, folder_url

ARTIFACTS = "artifacts"
# An empty file. It tells a backup that a database file beside it is from an earlier time.
DATABASE_ELSEWHERE = "database-is-elsewhere"
_MIN_KEY_CHARS = 32


class Settings(BaseSettings):
    model_config = SettingsConfigDict(
        env_prefix="OPFARM_", env_ignore_empty=True, hide_input_in_errors=True
    )

    data_dir: Path = Field(
        default_factory=default_data_dir,
        description="The data folder. Default: `~/.local/share/opfarm`",
    )
    database_url: SecretStr | None = Field(
        default=None,
        description="`postgresql://USER:PASSWORD@HOST/NAME`. Default: SQLite in the data folder",
    )
    broker_url: BrokerUrl | None = Field(
        default=None,
        description="`redis://:PASSWORD@HOST:6379/0`. Default: a folder in the data folder",
    )
    token: SecretStr | None = Field(
        default=None, description="An admin's token. A new value revokes the old one"
    )
    worker_token: SecretStr | None = Field(
        default=None, description="A worker's token. A new value revokes the old one"
    )
    secret_key: SecretStr | None = Field(
        default=None,
        description="Encrypts the projects' secrets; 32 or more random characters. Default: "
        "`secret.key` in the data folder",
    )
    drop_unreadable_secrets: bool = Field(
        default=False,
        description="At the start or in a restore, delete secrets that the key can't read",
    )
    private: bool = Field(default=False, description="Reading needs a token or a sign-in too")
    public_url: str | None = Field(
        default=None, description="The farm's address as people see it, for links"
    )
    callback_hosts: Annotated[list[str], NoDecode] = Field(
        default=[], description="The hosts that may receive a job's callback"
    )

    lease_seconds: float = Field(
        default=30,
        ge=1,
        description="A worker that is silent for this long loses its shard. It sends six heartbeats"
        " in that time",
    )
    shard_tries: int = Field(
        default=5, ge=1, description="A shard or a build that is lost this often is an `error`"
    )
    retention_days: int | None = Field(
        default=None,
        ge=1,
        le=36_500,
        description="When old logs and pull requests' jobs are deleted. Default: never",
    )
    build_seconds: float = Field(default=3600, gt=0, description="The time limit of a build")
    max_artifact_bytes: int = Field(
        default=8 * 2**30, gt=0, description="The largest uploaded wheel"
    )
    max_import_bytes: int = Field(
        default=2**29, gt=0, description="The largest imported JUnit file"
    )
    max_job_cells: int = Field(
        default=200_000, gt=0, description="The most cells in a job, or tests in an import"
    )
    max_jobs_per_minute: int = Field(default=300, gt=0, description="For each token")
    max_reads_per_minute: int = Field(
        default=12_000, gt=0, description="For each sender, on each replica"
    )

    @field_validator("data_dir")
    @classmethod
    def _absolute(cls, folder: Path) -> Path:
        return folder.expanduser().absolute()

    @field_validator("database_url")
    @classmethod
    def _readable(cls, url: SecretStr | None) -> SecretStr | None:
        if url:
            require_readable(url.get_secret_value())
        return url

    @field_validator("secret_key")
    @classmethod
    def _hard_to_guess(cls, key: SecretStr | None) -> SecretStr | None:
        if key and len(key := SecretStr(key.get_secret_value().strip())) < _MIN_KEY_CHARS:
            raise ValueError("is too short; make one with `openssl rand -hex 32`")
        return key

    @field_validator("callback_hosts", mode="before")
    @classmethod
    def _listed(cls, hosts: object) -> object:
        return hosts.lower().replace(",", " ").split() if isinstance(hosts, str) else hosts

    @model_validator(mode="after")
    def _tokens_differ(self) -> Self:
        if self.token and self.token == self.worker_token:
            raise ValueError("OPFARM_WORKER_TOKEN must differ from the admin's OPFARM_TOKEN")
        return self

    @property
    def heartbeat_seconds(self) -> float:
        return self.lease_seconds / 6

    @property
    def database(self) -> str | URL:
        if self.database_url:
            return self.database_url.get_secret_value()
        return sqlite_in(self.data_dir)

    @property
    def broker(self) -> str:
        if self.broker_url:
            return self.broker_url.get_secret_value()
        return folder_url(self.data_dir / "broker")
