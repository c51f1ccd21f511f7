"""A server's figures, as Prometheus's metric families."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import accumulate

from prometheus_client import CollectorRegistry, ProcessCollector, generate_latest
from prometheus_client.core import CounterMetricFamily as Counter
from prometheus_client.core import GaugeMetricFamily as Gauge
from prometheus_client.core import HistogramMetricFamily as Histogram
from prometheus_client.core import Metric
from prometheus_client.registry import Collector

from cqnode.node.monitoring.traffic import BOUNDS_SECONDS, Timings, Traffic, name_of
from cqnode.node.node import Node
from cqnode.node.search.index import Index
from cqnode.node.store.peers import Peer
from cqnode.node.store.store import Store
from cqnode.node.store.unit import REVIEWABLE
from cqnode.schema.errors import CqnodeError
from cqnode.schema.times import SECOND_MS, now_ms


class _Gathered(Collector):
    def __init__(self, families: list[Metric]) -> None:
        self._families = families

    def collect(self) -> Iterable[Metric]:
        return self._families


async def exposition(node: Node, traffic: Traffic) -> bytes:
    """It is most wanted when the database is down, so it does without what it cannot read."""
    try:
        await node.store.check()
        peers, is_up = await node.store.read.peers.all(), True
    except CqnodeError:
        peers, is_up = [], False
    families = [
        *_requests(traffic),
        *_store(node.store, is_up),
        _units(await node.catalog.index()),
        *_peers([peer for peer in peers if peer.token]),
    ]
    registry = CollectorRegistry()
    registry.register(_Gathered(families))
    ProcessCollector(registry=registry)
    return generate_latest(registry)


def _requests(traffic: Traffic) -> Iterator[Metric]:
    requests = Counter("cqnode_http_requests", "Requests answered.", labels=["method", "route", "status"])
    by_route: dict[tuple[str, str], list[Timings]] = defaultdict(list)
    for (route, status), timings in traffic.timings.items():
        labels = route.method if route else "*", name_of(route)
        requests.add_metric([*labels, str(status)], sum(timings.counts))
        by_route[labels].append(timings)
    yield requests

    durations = Histogram("cqnode_http_request_seconds", "Time to answer.", labels=["method", "route"])
    bounds = [*map(str, BOUNDS_SECONDS), "+Inf"]
    for labels, some in by_route.items():
        counts = accumulate(map(sum, zip(*(one.counts for one in some), strict=True)))
        durations.add_metric(labels, list(zip(bounds, counts, strict=True)), sum(one.seconds for one in some))
    yield durations
    yield Gauge("cqnode_http_requests_in_flight", "Requests under way, long-polls too.", traffic.in_flight)


def _store(store: Store, is_up: bool) -> Iterator[Metric]:
    yield Gauge("cqnode_database_up", "Whether the database answers.", is_up)
    yield Gauge("cqnode_writes_waiting", "Writes queued for the next commits.", store.writes_waiting)
    yield Counter("cqnode_commits", "Transactions committed. One holds many writes.", store.commits)
    yield Counter("cqnode_failed_commits", "Transactions that the database refused.", store.failed_commits)


def _units(index: Index) -> Metric:
    units = Gauge("cqnode_units", "Units by review status. The pending are the queue.", labels=["status"])
    for status in REVIEWABLE:
        units.add_metric([status.value], len(index.having("status", status)))
    return units


def _peers(peers: list[Peer]) -> list[Metric]:
    labels = ["peer", "peer_id"]
    up = Gauge("cqnode_peer_up", "Whether the last pull from the peer worked.", labels=labels)
    lag = Gauge("cqnode_peer_lag_seconds", "Time since a pull from the peer last worked.", labels=labels)
    received = Counter("cqnode_peer_records_received", "Records taken from the peer.", labels=labels)
    refused = Counter("cqnode_peer_records_refused", "Records refused from the peer.", labels=labels)
    for peer in peers:
        named = [peer.name, peer.id]
        up.add_metric(named, peer.last_contact_at is not None and peer.last_error is None)
        lag.add_metric(named, (now_ms() - (peer.last_contact_at or peer.paired_at)) / SECOND_MS)
        received.add_metric(named, peer.received)
        refused.add_metric(named, peer.refused)
    return [up, lag, received, refused]
