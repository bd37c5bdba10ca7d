from datetime import datetime

from sqlalchemy import ForeignKey
from sqlalchemy.orm import Mapped, mapped_column

from opfarm_models.messages.tokens import Right, Role
from opfarm_models.tables.base import Base, PydanticJson, Serial, now


class Token(Base):
    __tablename__ = "tokens"

    id: Mapped[Serial]
    name: Mapped[str]
    role: Mapped[Role]
    rights: Mapped[list[Right]] = mapped_column(PydanticJson(list[Right]), default=list)
    sha256: Mapped[str] = mapped_column(unique=True)
    # Which setting or file it came from: a new value there revokes the old one.
    preset: Mapped[str | None]
    created_at: Mapped[datetime] = mapped_column(default=now)
    revoked_at: Mapped[datetime | None]

    def may(self, right: Right) -> bool:
        return self.role is Role.ADMIN or right in self.rights


class SignIn(Base):
    """A browser that acts for a token. Its cookie is not the token, and is stored hashed too."""

    __tablename__ = "sign_ins"

    sha256: Mapped[str] = mapped_column(primary_key=True)
    token_id: Mapped[int] = mapped_column(ForeignKey("tokens.id"))
    expires_at: Mapped[datetime]
