"""The projects' secrets, which the database holds encrypted."""

import hashlib
import logging
from base64 import urlsafe_b64encode
from collections.abc import Sequence
from pathlib import Path
from secrets import token_hex

from cryptography.fernet import Fernet, InvalidToken
from pydantic import SecretStr

from opfarm_models.database import Database, Session
from opfarm_models.messages.forges import SecretName
from opfarm_models.queries import projects
from opfarm_models.secret_files import KEY_FILE, read_or_create
from opfarm_models.tables.base import now
from opfarm_models.tables.projects import Project, Secret

log = logging.getLogger(__name__)

# Release 0.1.0 stored plain values. Each was printable, so none starts with this.
_ENCRYPTED = "fernet\t"


class SecretKeyError(Exception):
    """The key is missing, or it is not the one that encrypted the secrets."""


class SecretStore:
    """Without `key` it uses the folder's key file, which it makes for the first secret."""

    def __init__(self, folder: Path, key: SecretStr | None) -> None:
        self.key_file = folder / KEY_FILE
        self._key = key

    def get(self, session: Session, project: str, name: SecretName) -> str | None:
        secret = session.get(Secret, (project, name))
        return self._decrypt(secret) if secret else None

    def by_project(self, session: Session, name: SecretName) -> Sequence[tuple[Project, str]]:
        rows = projects.with_secret(session, name)
        return [(project, self._decrypt(secret)) for project, secret in rows]

    def set(self, session: Session, project: str, name: SecretName, value: str) -> None:
        self.require_key(session)  # Or a replica with another key would add what no other can read.
        session.merge(Secret(project=project, name=name, value=self._encrypt(value), set_at=now()))

    def require_key(self, session: Session) -> None:
        for secret in projects.secrets(session):
            self._decrypt(secret)

    def adopt(
        self, database: Database, *, drop_unreadable: bool, source: "SecretStore | None" = None
    ) -> None:
        """Bring every secret under this key: those that are plain, and those that `source` reads.

        If one can't be read, nothing is changed.
        """
        with database.erasing() as session:
            values = {}
            for secret in projects.secrets(session):
                try:
                    values[secret] = (source or self)._decrypt(secret)
                except SecretKeyError:
                    if not drop_unreadable:
                        raise
                    log.warning("dropped the %s secret of project %s", secret.name, secret.project)
                    session.delete(secret)
            for secret, value in values.items():
                if source or not secret.value.startswith(_ENCRYPTED):
                    secret.value = self._encrypt(value)

    def _encrypt(self, value: str) -> str:
        return _ENCRYPTED + self._cipher().encrypt(value.encode()).decode()

    def _decrypt(self, secret: Secret) -> str:
        if not secret.value.startswith(_ENCRYPTED):
            return secret.value
        if not (self._key or self.key_file.exists()):
            raise _unreadable(f"there is no OPFARM_SECRET_KEY, and no {KEY_FILE} in the folder")
        try:
            return self._cipher().decrypt(secret.value.removeprefix(_ENCRYPTED)).decode()
        except InvalidToken:
            source = "OPFARM_SECRET_KEY" if self._key else f"the folder's {KEY_FILE}"
            raise _unreadable(f"{source} is not the key that encrypted them") from None

    def _cipher(self) -> Fernet:
        if self._key:
            key = self._key.get_secret_value()
        else:
            key = read_or_create(self.key_file, token_hex(32))
        return Fernet(urlsafe_b64encode(hashlib.sha256(key.encode()).digest()))


def _unreadable(cause: str) -> SecretKeyError:
    return SecretKeyError(
        f"can't read the projects' secrets: {cause}. Nothing was changed. Give the right key; "
        "if it is lost, run once with OPFARM_DROP_UNREADABLE_SECRETS=true and set them again"
    )
