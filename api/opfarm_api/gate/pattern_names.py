"""Refusing a pattern with a misspelt name, which would match nothing."""

from collections.abc import Iterable

from opfarm_api.core.errors import InvalidRequestError
from opfarm_models.database import Session
from opfarm_models.messages.formatting import near_names
from opfarm_models.messages.patterns import ANY, CellPattern, Source, glob_matches
from opfarm_models.messages.reports import UNKNOWN
from opfarm_models.queries import devices, projects
from opfarm_ops.catalog import Catalog
from opfarm_ops.modes import MODES
from opfarm_ops.vocabulary import Check, DType


def refuse_misspelt(catalog: Catalog, session: Session, project: str, pattern: CellPattern) -> None:
    """Devices and environments are not checked, since an entry may be ahead of its host."""
    offers = [offer for device in devices.registered(session) for offer in device.offers]
    names: dict[str, Iterable[str]] = {
        "op": catalog.ops,
        "dtype": [*DType, UNKNOWN],
        "mode": [*MODES, UNKNOWN, *(mode for offer in offers for mode in offer.modes)],
        "runtime": [
            *(name for op in catalog.ops.values() for name in op.runtimes),
            *(o.runtime for o in offers),
        ],
        "check": Check,
        "source": Source,
    }
    if pattern.test != ANY or not glob_matches(pattern.source, Source.FARM):
        del names["op"]  # A project's own tests may be of ops that the catalog lacks.
    for field, built_in in names.items():
        if (glob := getattr(pattern, field)) != ANY:
            known = {*built_in, *projects.cell_values(session, project, field)}
            if not any(glob_matches(glob, name) for name in known):
                problem = f"there is no {field} {glob!r}; {near_names(glob.lower(), known)}"
                raise InvalidRequestError(problem, f"pattern.{field}")
