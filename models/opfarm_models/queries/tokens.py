"""Tokens, and the browsers that have signed in with them. Both are found by a secret's hash."""

from sqlalchemy import bindparam, delete, exists, select, update
from sqlalchemy.orm import Session

from opfarm_models.database import upsert
from opfarm_models.messages.filters import Paging
from opfarm_models.messages.tokens import Role, TokenView
from opfarm_models.queries import paging
from opfarm_models.tables.base import now
from opfarm_models.tables.tokens import SignIn, Token

_IS_VALID = Token.revoked_at.is_(None)
# Every request runs it, and building a statement costs more than running it.
_FIND = select(Token).where(Token.sha256 == bindparam("digest"), _IS_VALID)
# The name of a data folder's admin token among the presets. The server's host follows it.
FOLDER_PRESET = "admin on "
_DETACHED = "backup"


def page(session: Session, wanted: Paging) -> paging.Slice[TokenView]:
    return paging.by_id(session, select(Token), Token.id, wanted).map(TokenView.model_validate)


def find(session: Session, sha256: str) -> Token | None:
    return session.scalar(_FIND, {"digest": sha256})


def replace_preset(session: Session, name: str, role: Role, sha256: str) -> None:
    replaced = (Token.preset == name, Token.sha256 != sha256, _IS_VALID)
    # Its hash is freed too, so that an operator can go back to the earlier value.
    retired = Token.sha256 + f" until {now().isoformat()}"
    session.execute(update(Token).where(*replaced).values(revoked_at=now(), sha256=retired))
    row = {"name": role.value, "role": role, "sha256": sha256, "preset": name}
    session.execute(upsert(session, Token).on_conflict_do_nothing(), [row])
    session.execute(update(Token).filter_by(sha256=sha256, preset=_DETACHED).values(preset=name))


def detach_from_folders(session: Session) -> None:
    """For a backup: the token of the folder that it is restored to must not replace these."""
    query = update(Token).where(Token.preset.startswith(FOLDER_PRESET))
    session.execute(query.values(preset=_DETACHED))


def was_stored(session: Session, sha256: str) -> bool:
    """Even if it has since been revoked or replaced."""
    return bool(session.scalar(select(exists().where(Token.sha256.startswith(sha256)))))


def signed_in(session: Session, sha256: str) -> Token | None:
    query = select(Token).join(SignIn).where(SignIn.sha256 == sha256, SignIn.expires_at > now())
    return session.scalar(query.where(_IS_VALID))


def sign_out(session: Session, sha256: str) -> None:
    session.execute(delete(SignIn).filter_by(sha256=sha256))


def drop_expired_sign_ins(session: Session) -> None:
    session.execute(delete(SignIn).where(SignIn.expires_at < now()))
