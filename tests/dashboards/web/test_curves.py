import math
from types import SimpleNamespace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from orchestrator.tracking.curves import rewind_of, sampled_curve
from orchestrator.tracking.run_state import Restart, RunState
from tests.dashboards.store import log_points

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def logged(filled_store):
    """Outside Transduce's experiment, where no page lists it."""
    records = filled_store.records
    run_id = records.client.create_run("0").info.run_id
    steps = {"dense": range(1, 1204), "sparse": range(37, 20_000, 37), "short": range(3)}
    for key, each in steps.items():
        log_points(records, run_id, key, [(step, step / 2) for step in each])
    return records, run_id, steps


@settings(max_examples=20)
@given(key=st.sampled_from(["dense", "sparse", "short"]), most=st.integers(10, 600))
def test_a_thinned_curve_is_real_points_from_the_first_to_the_newest(logged, key, most):
    records, run_id, steps = logged
    curve = sampled_curve(records, run_id, key, most)
    assert min(most, len(steps[key])) / 3 <= len(curve) <= most + 1
    assert all(step in steps[key] and value == step / 2 for step, value in curve)
    assert curve == sorted(set(curve)) and (curve[0][0], curve[-1][0]) == (steps[key][0], steps[key][-1])


def test_a_step_logged_again_has_its_later_value_and_one_that_is_not_finite_is_a_gap(logged):
    records, run_id, _ = logged
    log_points(records, run_id, "loss", [(1, 9.0), (2, math.nan), (3, math.inf)], timestamp=1)
    log_points(records, run_id, "loss", [(1, 4.0)], timestamp=2)
    assert sampled_curve(records, run_id, "loss", 10) == [(1, 4.0), (2, None), (3, None)]
    assert sampled_curve(records, run_id, "absent", 10) == []


def test_a_resume_with_another_recipe_drops_the_points_that_it_went_back_on(logged):
    records, run_id, _ = logged
    log_points(records, run_id, "rewound", [(10, 9.0), (20, 8.0), (30, 7.0)], timestamp=2000)
    log_points(records, run_id, "rewound", [(15, 5.0)], timestamp=6000)
    state = RunState(restarts=[Restart(time=1, step=0, workers=1), Restart(time=5, step=10, workers=1)])
    assert rewind_of(SimpleNamespace(state=state)) is None
    rewind = rewind_of(SimpleNamespace(state=state | RunState(recipe_changed=7000)))
    assert sampled_curve(records, run_id, "rewound", 10, rewind) == [(10, 9.0), (15, 5.0)]
