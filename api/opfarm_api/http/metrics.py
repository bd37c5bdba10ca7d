"""Figures for Prometheus. They are read from the database, so every replica gives the same."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TypeVar

from prometheus_client import generate_latest
from prometheus_client.core import GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from opfarm_api.core.farm import Farm
from opfarm_models.database import Session
from opfarm_models.queries import devices, matrix, queues, shards
from opfarm_models.tables.base import now
from opfarm_models.tables.jobs import STATE_OF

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
    depths = {(model,): depth for model, depth in shards.queue_depths(session).items()}
    yield _gauge("queue_depth", "Shards waiting", ["model"], idle | depths)

    oldest = shards.waiting_since(session)
    waits = {(model,): (now() - since).total_seconds() for model, since in oldest.items()}
    yield _gauge("queue_wait_seconds", "Age of the oldest waiting shard", ["model"], idle | waits)

    health = Counter((view.model, view.health.value) for view in views)
    yield _gauge("devices", "Devices by health", ["model", "health"], health)
    busy = {(view.id, view.model): view.job is not None for view in views}
    yield _gauge("device_busy", "1 while it runs a shard", ["device", "model"], busy)
    loads = {(view.id, view.model): view.load for view in views}
    yield _gauge("device_load", "Share of the last hour in shards", ["device", "model"], loads)


def _outcomes(session: Session) -> Iterator[Metric]:
    by_state = Counter[tuple[str]]()
    for phase, count in queues.jobs_by_phase(session).items():
        by_state[STATE_OF[phase].value,] += count
    yield _gauge("jobs", "Jobs that have not ended", ["state"], by_state)

    names = ["project", "branch", "model", "verdict"]
    yield _gauge("cells", "Cells by their latest verdict", names, matrix.verdict_counts(session))


def _gauge(name: str, text: str, labels: list[str], values: Mapping[Labels, float]) -> Metric:
    gauge = GaugeMetricFamily(f"opfarm_{name}", text, labels=labels)
    for key, value in values.items():
        gauge.add_metric(key, value)
    return gauge
