"""The Grafana dashboard against what a running endpoint really exposes."""

import json
import re
from importlib.resources import files

import promql_parser
import pytest
from prometheus_client.parser import text_string_to_metric_families

import workers
from tests.orchestrator.serving.local import endpoint, metric, served, soon
from tests.toy import untrained_model

BOARD = json.loads((files("dashboards") / "grafana" / "endpoint.json").read_text())
TARGETS = [target for panel in BOARD["panels"] for target in panel["targets"]]
# Prometheus adds it when it scrapes.
SCRAPED = "job"


@pytest.fixture(scope="module")
def exposed(tmp_path_factory):
    """The labels of each metric's samples."""
    translator = workers.load(untrained_model(tmp_path_factory.mktemp("grafana") / "model"), "cpu", "pytorch")
    with endpoint({served("toy"): translator}) as client:
        client.post("/translate", json={"q": "one two"}).raise_for_status()
        soon(lambda: metric(client, "transduce_requests_total", route="/translate"))
        families = list(text_string_to_metric_families(client.get("/metrics").text))
    found = {}
    for sample in (sample for family in families for sample in family.samples):
        found.setdefault(sample.name, []).append(sample.labels)
    return found


def selectors(node):
    if isinstance(node, promql_parser.VectorSelector):
        yield node
    children = [getattr(node, name, None) for name in ("expr", "lhs", "rhs", "vector_selector")]
    for child in filter(None, [*children, *getattr(node, "args", [])]):
        yield from selectors(child)


def test_each_metric_and_label_that_it_names_exists(exposed):
    for target in TARGETS:
        query = target["expr"].replace("$__rate_interval", "1m")
        found = list(selectors(promql_parser.parse(query)))
        assert len(found) == query.count("transduce_") > 0
        grouped = {label for labels in re.findall(r"by \((.*?)\)", query) for label in labels.split(", ")}
        assert set(re.findall(r"{{(\w+)}}", target.get("legendFormat", ""))) <= grouped
        for selector in found:
            matchers = [matcher for matcher in selector.matchers.matchers if matcher.name != SCRAPED]
            named = grouped | {matcher.name for matcher in matchers}
            exact = {each.name: each.value for each in matchers if each.op == promql_parser.MatchOp.Equal}
            assert any(named <= set(labels) and exact.items() <= labels.items() for labels in exposed[selector.name])
    assert set(re.findall(r"transduce_\w+", json.dumps(BOARD))) <= set(exposed)


def test_each_metric_of_the_endpoint_is_on_a_panel(exposed):
    def families(names):
        return {re.sub("_(bucket|sum|count|total|created)$", "", name) for name in names}

    assert families(re.findall(r"transduce_\w+", json.dumps(TARGETS))) == families(exposed)
