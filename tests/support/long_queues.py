"""Long queues, made by copying one real job, since submitting 10,000 would take minutes."""

import itertools

from sqlalchemy import func, inspect, select

from opfarm_models.tables.jobs import Job, Shard
from tests.support.scripted import ONE_CELL

# Each of another family, so that their shards have different needs.
OPS = ("add", "relu", "reshape", "sum", "matmul", "gather", "full", "sort", "conv2d", "layer_norm")


def fill(api, shards, *, one_job, **spec):
    """Leave so many shards waiting, in one job or in a job each. Returns the last job's id."""
    first = api.submit(*OPS, **ONE_CELL, **spec)
    with api.farm.writing() as session:
        job = session.get_one(Job, first)
        planned = session.scalars(select(Shard).filter_by(job_id=first)).all()
        more = shards - len(planned)
        owners = [job] * more if one_job else [_copy(job) for _ in range(more)]
        session.add_all(owners)
        session.flush()
        pairs = zip(owners, itertools.cycle(planned))
        session.add_all([_copy(shard, job_id=owner.id, queue=None) for owner, shard in pairs])
        if one_job:
            weight = session.scalar(select(func.sum(Shard.weight)).filter_by(job_id=first))
            job.summary = job.summary.model_copy(update={"shards": shards, "weight": int(weight)})
        return owners[-1].id


def _copy(row, **changes):
    names = {column.key for column in inspect(type(row)).column_attrs} - {"id"}
    return type(row)(**{name: changes.get(name, getattr(row, name)) for name in names})
