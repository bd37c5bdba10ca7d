"""A forge's REST API. No URL from a reply is ever followed, so the token stays with its host."""

import json
from collections.abc import Callable, Iterator
from typing import Any, TypeVar

from pydantic import TypeAdapter, ValidationError

from opfarm_api.ci.outbound import http_client
from opfarm_api.ci.outbound.http_client import CallError
from opfarm_models.messages.formatting import field_error

Reply = TypeVar("Reply")

PAGE_SIZE = 100
MAX_PAGES = 100


class ListCutOffError(CallError):
    def __init__(self, message: str) -> None:
        super().__init__(message, is_refusal=True)


def all_pages(read: Callable[[int], list[Reply]], what: str) -> Iterator[Reply]:
    """A short page need not be the last: a forge may cap the size, or hide some of the items."""
    previous: list[Reply] = []
    for number in range(1, MAX_PAGES + 2):
        page = read(number)
        if not page:
            return
        if page == previous:
            raise ListCutOffError(f"{what} are cut off: the forge ignores the page's number")
        yield from page
        previous = page
    raise ListCutOffError(f"{what} take over {MAX_PAGES} pages")


class Rest:
    def __init__(self, url: str, token: str, before_call: Callable[[], object]) -> None:
        self._url = url.rstrip("/")
        self._token = token
        self._before_call = before_call
        self._client = http_client.client_for(url, {"Authorization": f"Bearer {token}"})

    def close(self) -> None:
        self._client.close()

    def get(self, shape: type[Reply], path: str, **query: Any) -> Reply:
        body = self._call("GET", path, params=query)
        try:
            return TypeAdapter(shape).validate_python(json.loads(body.decode(errors="replace")))
        except ValidationError as error:
            problem = field_error(error.errors()[0])
            cause = f"{problem.field}: {problem.message}"
        except (ValueError, RecursionError):
            cause = "it is not JSON; is api_url right?"
        raise CallError(f"can't read the reply to GET {path}: {cause}", is_refusal=True)

    def items(self, shape: type[list[Reply]], path: str, **query: Any) -> Iterator[Reply]:
        return all_pages(
            lambda number: self.get(shape, path, per_page=PAGE_SIZE, page=number, **query),
            f"the items of {path}",
        )

    def send(self, method: str, path: str, **fields: object) -> None:
        self._call(method, path, json={k: v for k, v in fields.items() if v is not None})

    def _call(self, method: str, path: str, **options: Any) -> bytes:
        if {".", ".."} & set(path.split("/")):
            raise CallError(f"{path} would lead out of the repository", is_refusal=True)
        if not self._token:
            raise CallError("the project has no forge-token", is_refusal=True)
        self._before_call()
        request = self._client.build_request(method, self._url + path, **options)
        return http_client.send(self._client, request, self._token)
