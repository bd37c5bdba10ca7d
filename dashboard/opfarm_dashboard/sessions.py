"""Who is at the browser: signing in with a token, and telling our forms from forged ones."""

import hmac
from collections.abc import Callable
from dataclasses import dataclass
from datetime import timedelta
from typing import Annotated
from urllib.parse import urlsplit

from fastapi import Depends, Form, Request

from opfarm_api.core import tokens
from opfarm_api.core.errors import ForbiddenError, UnauthorizedError
from opfarm_api.http.access import FarmDep, Guard, count_read, farm_of
from opfarm_models.database import Session
from opfarm_models.messages.tokens import Right, Role
from opfarm_models.queries import tokens as stored
from opfarm_models.tables.base import now
from opfarm_models.tables.tokens import SignIn, Token

COOKIE = "opfarm_sign_in"
LIFE = timedelta(days=14)


@dataclass(frozen=True)
class Need:
    """Who may do something. An admin meets every need."""

    who: str
    roles: tuple[Role, ...] = ()
    right: Right | None = None

    def is_met_by(self, token: Token) -> bool:
        has_role = token.role in (Role.ADMIN, *self.roles)
        return has_role and (not self.right or token.may(self.right))


NEEDS = {
    "submitter": Need("a submitter or an admin", (Role.SUBMITTER,)),
    "editor": Need(
        "an admin or a submitter with the “branches” right", (Role.SUBMITTER,), Right.BRANCHES
    ),
    "admin": Need("an admin"),
}


@dataclass(frozen=True)
class Visitor:
    token: Token
    cookie: str

    @property
    def csrf(self) -> str:
        return hmac.new(self.cookie.encode(), b"csrf", "sha256").hexdigest()

    @property
    def who(self) -> str:
        rights = " and ".join(f"“{right}”" for right in self.token.rights)
        return f"{self.token.name}, whose role is {self.token.role}{rights and f', with {rights}'}"

    def meets(self, need: str) -> bool:
        return NEEDS[need].is_met_by(self.token)


def sign_in(session: Session, secret: str) -> str:
    """The value of a new cookie."""
    if not secret.strip():
        raise UnauthorizedError("give a token")
    token = tokens.authenticate(session, secret)
    tokens.require_role(token, Role.SUBMITTER)
    stored.drop_expired_sign_ins(session)
    cookie = tokens.new_secret()
    session.add(SignIn(sha256=tokens.digest_of(cookie), token_id=token.id, expires_at=now() + LIFE))
    return cookie


def sign_out(session: Session, visitor: Visitor) -> None:
    stored.sign_out(session, tokens.digest_of(visitor.cookie))


def _recognise(request: Request) -> Visitor | None:
    if not (cookie := request.cookies.get(COOKIE)):
        return None
    with farm_of(request).reading() as session:
        token = stored.signed_in(session, tokens.digest_of(cookie))
    request.state.visitor = visitor = Visitor(token, cookie) if token else None
    return visitor


MaybeVisitor = Annotated[Visitor | None, Depends(_recognise)]


async def limit_reads(request: Request, visitor: MaybeVisitor) -> None:
    if request.method == "GET":
        count_read(request, visitor.token if visitor else None)


def require_reader(farm: FarmDep, visitor: MaybeVisitor) -> None:
    if farm.settings.private and not visitor:
        raise UnauthorizedError("this farm is private")


def require_own_origin(request: Request) -> None:
    """Browsers say where a form came from. This covers signing in, which has no cookie yet."""
    if site := request.headers.get("sec-fetch-site"):
        is_ours = site in ("same-origin", "none")
    else:  # Over plain HTTP, only `Origin` is sent.
        origin = request.headers.get("origin")
        # A proxy may put its own name for the server in `Host`.
        public = urlsplit(farm_of(request).settings.public_url or "").netloc.lower() or None
        is_ours = origin is None or urlsplit(origin).netloc in (request.url.netloc, public)
    if not is_ours:
        raise ForbiddenError("this form was sent from another site")


def _acting_as(need: str) -> Callable[[Visitor, str], Visitor]:
    def sender(request: Request) -> Visitor:
        if not (visitor := _recognise(request)):
            raise UnauthorizedError("sign in first")
        require_own_origin(request)
        if not visitor.meets(need):
            who = NEEDS[need].who
            raise ForbiddenError(f"only {who} may do this, and you are signed in as {visitor.who}")
        return visitor

    def actor(
        visitor: Annotated[Visitor, Depends(Guard(sender))], csrf: Annotated[str, Form()] = ""
    ) -> Visitor:
        if not hmac.compare_digest(csrf.encode(errors="replace"), visitor.csrf.encode()):
            raise ForbiddenError("nothing was done, since the form was out of date; send it again")
        return visitor

    return actor


Actor = Annotated[Visitor, Depends(_acting_as("submitter"))]
Editor = Annotated[Visitor, Depends(_acting_as("editor"))]
ADMINS = Depends(_acting_as("admin"))
