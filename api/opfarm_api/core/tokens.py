"""Issuing tokens and checking them."""

import hashlib
import secrets

from sqlalchemy import select, update
from sqlalchemy.orm import Session

from opfarm_api.core.errors import ForbiddenError, UnauthorizedError
from opfarm_models.database import upsert
from opfarm_models.messages.tokens import NewToken, Right, Role, TokenSpec, TokenView
from opfarm_models.queries.lookup import existing
from opfarm_models.tables.base import now
from opfarm_models.tables.tokens import Token


def new_secret() -> str:
    return f"opfarm_{secrets.token_urlsafe(32)}"


def digest_of(secret: str) -> str:
    return hashlib.sha256(secret.strip().encode(errors="replace")).hexdigest()


def issue(session: Session, spec: TokenSpec) -> NewToken:
    secret = new_secret()
    token = Token(**dict(spec), sha256=digest_of(secret))
    session.add(token)
    session.flush()
    return NewToken(**dict(TokenView.model_validate(token)), token=secret)


def preset(session: Session, name: str, role: Role, secret: str) -> bool:
    """Let `secret` replace the earlier preset of this name. False if an admin has revoked it."""
    digest = digest_of(secret)
    replaced = (Token.preset == name, Token.sha256 != digest, Token.revoked_at.is_(None))
    # Its hash is freed too, so that an operator can go back to the earlier value.
    retired = Token.sha256 + f" until {now().isoformat()}"
    session.execute(update(Token).where(*replaced).values(revoked_at=now(), sha256=retired))
    row = {"name": role.value, "role": role, "sha256": digest, "preset": name}
    session.execute(upsert(session, Token).on_conflict_do_nothing(), [row])
    return _find(session, secret) is not None


def revoke(session: Session, token_id: int) -> Token:
    token = existing(session, Token, token_id)
    token.revoked_at = token.revoked_at or now()
    return token


def _find(session: Session, secret: str) -> Token | None:
    query = select(Token).where(Token.sha256 == digest_of(secret), Token.revoked_at.is_(None))
    return session.scalar(query)


def authenticate(session: Session, secret: str | None) -> Token:
    if not secret:
        raise UnauthorizedError("this needs a token: send `Authorization: Bearer TOKEN`")
    if token := _find(session, secret):
        return token
    raise UnauthorizedError("the token is unknown or revoked")


def require_role(token: Token, *roles: Role) -> None:
    if token.role is not Role.ADMIN and token.role not in roles:
        needed = " or ".join((*roles, Role.ADMIN))
        raise ForbiddenError(f"this needs the role {needed}; the token's is {token.role}")


def require_right(token: Token, right: Right, field: str | None = None) -> None:
    if not token.may(right):
        raise ForbiddenError(
            f"the token lacks the right `{right}`; an admin can make one that has it with "
            f"`opfarm token create NAME --right {right}`",
            field,
        )
