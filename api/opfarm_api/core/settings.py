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

    data_dir: Path = Field(default_factory=default_data_dir)
    database_url: SecretStr | None = None
    broker_url: BrokerUrl | None = None
    token: SecretStr | None = None
    worker_token: SecretStr | None = None
    secret_key: SecretStr | None = None
    drop_unreadable_secrets: bool = False
    private: bool = False
    public_url: str | None = None
    callback_hosts: Annotated[list[str], NoDecode] = []

    lease_seconds: float = Field(default=30, ge=1)
    shard_tries: int = Field(default=5, ge=1)
    retention_days: int | None = Field(default=None, ge=1, le=36_500)
    build_seconds: float = Field(default=3600, gt=0)
    max_artifact_bytes: int = Field(default=8 * 2**30, gt=0)
    max_import_bytes: int = Field(default=2**29, gt=0)
    max_job_cells: int = Field(default=200_000, gt=0)
    max_jobs_per_minute: int = Field(default=300, gt=0)
    max_reads_per_minute: int = Field(default=12_000, gt=0)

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
