"""The endpoint's Prometheus metrics. Each is a total over all replicas."""

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram

REQUESTS = "transduce_requests_total"
REQUEST_SECONDS = "transduce_request_seconds"
QUEUE_REQUESTS = "transduce_queue_requests"
QUEUE_TOKENS = "transduce_queue_tokens"
QUEUE_SECONDS = "transduce_queue_seconds"
BATCH_TEXTS = "transduce_batch_texts"
BATCH_TOKENS = "transduce_batch_tokens"
BATCH_SECONDS = "transduce_batch_seconds"
OUTPUT_TOKENS = "transduce_output_tokens_total"
REPLICAS = "transduce_replicas"
FAILED_SWAPS = "transduce_failed_swaps"

SECONDS = (0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 120)


class Metrics:
    def __init__(self) -> None:
        self.registry = CollectorRegistry()

        def histogram(name: str, meaning: str, labels: list[str], buckets: tuple[float, ...]) -> Histogram:
            return Histogram(name, meaning, labels, buckets=buckets, registry=self.registry)

        def doublings(first: int, count: int) -> tuple[float, ...]:
            return tuple(first << power for power in range(count))

        self.requests = Counter(
            REQUESTS, "Requests; status 499 means abandoned.", ["route", "status"], registry=self.registry
        )
        self.request_seconds = histogram(REQUEST_SECONDS, "From a request's arrival to its reply.", ["route"], SECONDS)
        self.queue_requests = Gauge(QUEUE_REQUESTS, "Requests waiting for a batch.", registry=self.registry)
        self.queue_tokens = Gauge(QUEUE_TOKENS, "Input tokens waiting for a batch.", registry=self.registry)
        self.queue_seconds = histogram(QUEUE_SECONDS, "A request's wait for its first batch.", [], SECONDS)
        self.batch_texts = histogram(BATCH_TEXTS, "Sentences or scored pairs in a batch.", ["model"], doublings(1, 10))
        self.batch_tokens = histogram(BATCH_TOKENS, "Input tokens in a batch.", ["model"], doublings(16, 11))
        self.batch_seconds = histogram(BATCH_SECONDS, "The model's time on a batch.", ["model"], SECONDS)
        self.output_tokens = Counter(
            OUTPUT_TOKENS, "Tokens generated; its rate is tokens a second.", ["model"], registry=self.registry
        )
        self.replicas = Gauge(REPLICAS, "Replicas that are running.", registry=self.registry)
        self.failed_swaps = Gauge(
            FAILED_SWAPS, "Aliases that point at a version which could not be served.", registry=self.registry
        )
