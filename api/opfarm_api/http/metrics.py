"""Figures for Prometheus. They are read from the database, so every replica gives the same."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TypeVar

from prometheus_client import generate_latest
from prometheus_client.core import GaugeMetricFamily, Metric
from prometheus_client.registry import Collector
from sqlalchemy import func, select
from sqlalchemy.orm import Session

from opfarm_api.core.farm import Farm
from opfarm_models.queries import devices, jobs
from opfarm_models.tables.base import now
from opfarm_models.tables.jobs import Job, Shard, ShardState
from opfarm_models.tables.results import Cell, Latest, Result

Labels = TypeVar("Labels", bound=Sequence[str])


def render(farm: Farm) -> bytes:
    with farm.reading() as session:
        return generate_latest(_Snapshot([*_queues(session), *_outcomes(session)]))


@dataclass
class _Snapshot(Collector):
    metrics: list[Metric]

    def collect(self) -> list[Metric]:
        return self.metrics


def _queues(session: Session) -> Iterator[Metric]:
    views = devices.views(session)
    idle = {(view.model,): 0 for view in views}
    depths = {(model,): depth for model, depth in devices.queue_depths(session).items()}
    yield _gauge("queue_depth", "Shards waiting", ["model"], idle | depths)

    oldest = select(Shard.device_model, func.min(Shard.created_at)).group_by(Shard.device_model)
    waits = {
        (model,): (now() - since).total_seconds()
        for model, since in session.execute(oldest.where(Shard.state == ShardState.WAITING))
    }
    yield _gauge("queue_wait_seconds", "Age of the oldest waiting shard", ["model"], idle | waits)

    health = Counter((view.model, view.health.value) for view in views)
    yield _gauge("devices", "Devices by health", ["model", "health"], health)
    busy = {(view.id, view.model): view.job is not None for view in views}
    yield _gauge("device_busy", "1 while it runs a shard", ["device", "model"], busy)
    loads = {(view.id, view.model): view.load for view in views}
    yield _gauge("device_load", "Share of the last hour in shards", ["device", "model"], loads)


def _outcomes(session: Session) -> Iterator[Metric]:
    active = select(Job.state, func.count()).where(jobs.IS_ACTIVE).group_by(Job.state)
    by_state = {(state.value,): count for state, count in session.execute(active)}
    yield _gauge("jobs", "Jobs that have not ended", ["state"], by_state)

    labels = (Cell.project, Latest.branch, Cell.device_model, Result.verdict)
    latest = select(*labels, func.count()).select_from(Latest).join(Result).join(Result.cell)
    cells = {tuple(key): count for *key, count in session.execute(latest.group_by(*labels))}
    names = ["project", "branch", "model", "verdict"]
    yield _gauge("cells", "Cells by their latest verdict", names, cells)


def _gauge(name: str, text: str, labels: list[str], values: Mapping[Labels, float]) -> Metric:
    gauge = GaugeMetricFamily(f"opfarm_{name}", text, labels=labels)
    for key, value in values.items():
        gauge.add_metric(key, value)
    return gauge
