from fastapi import APIRouter
from sqlalchemy import select

from opfarm_api.core import tokens
from opfarm_api.http.access import ADMINS, FarmDep, PathId
from opfarm_api.http.paging import PageQuery, Pager
from opfarm_models.messages.pages import Page
from opfarm_models.messages.tokens import NewToken, TokenSpec, TokenView
from opfarm_models.queries import paging
from opfarm_models.tables.tokens import Token

router = APIRouter(prefix="/tokens", tags=["tokens"], dependencies=[ADMINS])


@router.post("", status_code=201)
def create_token(farm: FarmDep, spec: TokenSpec) -> NewToken:
    with farm.writing() as session:
        return tokens.issue(session, spec)


@router.get("")
def list_tokens(farm: FarmDep, pager: Pager, wanted: PageQuery) -> Page[TokenView]:
    with farm.reading() as session:
        found = paging.by_id(session, select(Token), Token.id, wanted)
        return pager(found.map(TokenView.model_validate))


@router.delete("/{token_id}")
def revoke_token(farm: FarmDep, token_id: PathId) -> TokenView:
    with farm.writing() as session:
        return TokenView.model_validate(tokens.revoke(session, token_id))
