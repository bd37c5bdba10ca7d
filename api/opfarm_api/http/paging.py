"""Turning a slice of a list into a page, with the URL of the next."""

from collections.abc import Sequence
from typing import Annotated, TypeVar

from fastapi import Depends, Query, Request

from opfarm_api.http.access import FarmDep
from opfarm_models.messages.filters import Paging
from opfarm_models.messages.pages import Page
from opfarm_models.queries.paging import Slice, by_position

Item = TypeVar("Item")


class _Pager:
    def __init__(self, request: Request, farm: FarmDep) -> None:
        self._url = request.url
        self._public_url = farm.settings.public_url

    def __call__(self, found: Slice[Item]) -> Page[Item]:
        if not found.cursor:
            return Page(items=found.items)
        url = self._url.include_query_params(cursor=found.cursor)
        public = self._public_url and f"{self._public_url.rstrip('/')}{url.path}?{url.query}"
        return Page(items=found.items, next=public or str(url))

    def of_list(self, items: Sequence[Item], wanted: Paging) -> Page[Item]:
        return self(by_position(items, wanted))


Pager = Annotated[_Pager, Depends()]
PageQuery = Annotated[Paging, Query()]
