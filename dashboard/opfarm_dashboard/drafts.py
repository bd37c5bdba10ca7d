"""What a visitor has typed into a form. It outlasts a refusal and a sign-in.

A form's address shows it by GET, filled in from the query, and takes it by POST.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from http import HTTPStatus
from typing import Annotated, Any

from fastapi import Depends, Request
from fastapi.responses import HTMLResponse

from opfarm_api.core import tokens
from opfarm_dashboard.rendering import Fields, render
from opfarm_models.messages.pages import FieldError, Problem


async def _sent(request: Request) -> Fields:
    sent = request.query_params if request.method == "GET" else await request.form()
    return Fields([(name, value) for name, value in sent.multi_items() if isinstance(value, str)])


Sent = Annotated[Fields, Depends(_sent)]


def _idempotency_key(request: Request, sent: Sent) -> str:
    """A second press of a button has the same. A new page has another `nonce`, so another key."""
    fields = [(name, value) for name, value in sent.multi_items() if name != "csrf"]
    return tokens.digest_of(repr((request.url.path, fields)))


IdempotencyKey = Annotated[str, Depends(_idempotency_key)]


@dataclass
class Draft:
    template: str
    address: str
    fields: Fields
    # For each of its fields, the name that an error gives it.
    paths: Mapping[str, str]
    values: dict[str, Any] = field(default_factory=dict)
    # By field. Those of the whole form are under "".
    notes: Mapping[str, list[str]] = field(default_factory=dict)
    problem: Problem | None = None

    def keep_for(self, request: Request) -> "Draft":
        """If the request is refused, the answer is this form again."""
        request.state.draft = self
        return self

    def field_of(self, error: FieldError) -> str | None:
        found = (n for n, path in self.paths.items() if f"{error.field}.".startswith(f"{path}."))
        return next(found, None)

    def errors(self, name: str) -> list[str]:
        errors = self.problem.errors if self.problem else []
        return [error.message for error in errors if self.field_of(error) == name]

    def concerns(self, names: list[str]) -> bool:
        return any(name in self.fields or self.errors(name) for name in names)

    def show(
        self, request: Request, status: int = HTTPStatus.OK, problem: Problem | None = None
    ) -> HTMLResponse:
        self.problem = problem
        return render(request, self.template, status, **self.values, draft=self)
