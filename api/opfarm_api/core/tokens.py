"""Issuing tokens and checking them."""

import hashlib
import secrets

from opfarm_api.core.errors import ForbiddenError, UnauthorizedError
from opfarm_models.database import Session
from opfarm_models.messages.tokens import NewToken, Right, Role, TokenSpec, TokenView
from opfarm_models.queries import tokens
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
    tokens.replace_preset(session, name, role, digest_of(secret))
    return tokens.find(session, digest_of(secret)) is not None


def revoke(session: Session, token_id: int) -> Token:
    token = existing(session, Token, token_id)
    token.revoked_at = token.revoked_at or now()
    return token


def authenticate(session: Session, secret: str | None) -> Token:
    if not secret:
        raise UnauthorizedError("this needs a token: send `Authorization: Bearer TOKEN`")
    if token := tokens.find(session, digest_of(secret)):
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
