"""A job's catalog: the farm's ops, and its own in outline."""

from collections.abc import Mapping

from opfarm_api.core.farm import Farm
from opfarm_models.messages.own_ops import OpOutline
from opfarm_models.tables.jobs import Job
from opfarm_ops.catalog import OWN_FAMILY, Catalog
from opfarm_ops.declaration import Op

# Only a worker has the real calls.
_SOME_CALL = "..."


def catalog_of(farm: Farm, job: Job) -> Catalog:
    return (
        farm.catalog.with_ops(map(_op, job.own_ops.ops))
        if job.ops_source and job.own_ops
        else farm.catalog
    )


def _op(outline: OpOutline) -> Op:
    """It has cells, and no cases."""
    calls: Mapping[str, str] = dict.fromkeys(outline.runtimes, _SOME_CALL)
    return Op(
        outline.name,
        reference=tuple,
        samples=tuple,
        dtypes=tuple(outline.dtypes),
        variants=tuple(outline.variants),
        gradient={"x": tuple} if outline.gradient_dtypes else {},
        gradient_dtypes=tuple(outline.gradient_dtypes),
        elementwise=outline.elementwise,
        paddle=calls.get("paddle"),
        legacy=_SOME_CALL if outline.has_legacy_call else None,
        other_runtimes=calls,
        aliases=tuple(outline.aliases),
        family=OWN_FAMILY,
        old_ir=outline.old_ir,
    )
