"""What Prometheus may know. Every label comes from a fixed set, so none can hold an id or a location."""

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector

_SECONDS = 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1, 5


class Metrics:
    def __init__(self) -> None:
        self.registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        self.requests = Counter("wherenext_requests", "Requests.", ["method", "route", "status"], registry=registry)
        self.request_seconds = Histogram(
            "wherenext_request_seconds", "Time to answer.", ["method", "route"], buckets=_SECONDS, registry=registry
        )
        self.checkins = Counter("wherenext_checkins", "Check-ins, new or repeated.", ["kind"], registry=registry)
        self.forgotten = Counter("wherenext_forgotten_users", "Requests to forget someone.", registry=registry)
        self.swaps = Counter("wherenext_model_swaps", "Model files taken or refused.", ["result"], registry=registry)
        self.loaded = Gauge("wherenext_model_loaded_timestamp_seconds", "When the model took over.", registry=registry)
        self.store_writable = Gauge("wherenext_store_writable", "0 if the last write failed.", registry=registry)
