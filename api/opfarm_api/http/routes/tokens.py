from fastapi import APIRouter

from opfarm_api.core import tokens
from opfarm_api.http.access import ADMINS, FarmDep, PathId
from opfarm_api.http.paging import PageQuery, Pager
from opfarm_models.messages.pages import Page
from opfarm_models.messages.tokens import NewToken, TokenSpec, TokenView
from opfarm_models.queries.tokens import page as token_page

router = APIRouter(prefix="/tokens", tags=["tokens"], dependencies=[ADMINS])


@router.post("", status_code=201)
def create_token(farm: FarmDep, spec: TokenSpec) -> NewToken:
    with farm.writing() as session:
        return tokens.issue(session, spec)


@router.get("")
def list_tokens(farm: FarmDep, pager: Pager, wanted: PageQuery) -> Page[TokenView]:
    with farm.reading() as session:
        return pager(token_page(session, wanted))


@router.delete("/{token_id}")
def revoke_token(farm: FarmDep, token_id: PathId) -> TokenView:
    with farm.writing() as session:
        return TokenView.model_validate(tokens.revoke(session, token_id))
