"""Turning what people type for a case into the case."""

from collections.abc import Container, Iterable

from opfarm_api.core.errors import InvalidRequestError
from opfarm_ops.cases import Case
from opfarm_ops.catalog import Catalog
from opfarm_ops.id_errors import CaseIdError
from opfarm_ops.named_cases import named_case


def read(catalog: Catalog, texts: Iterable[str], but: Container[str] = ()) -> list[Case]:
    """Each case once, however its id was spelt. A refusal names the id's place in `cases`."""
    found: dict[str, Case] = {}
    for at, text in enumerate(texts):
        if text in but:
            continue
        try:
            case = named_case(text, catalog)
        except CaseIdError as error:
            raise InvalidRequestError(str(error), f"cases.{at}", error.column) from None
        found.setdefault(case.id, case)
    return list(found.values())
