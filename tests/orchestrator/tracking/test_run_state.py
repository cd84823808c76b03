import math
from typing import get_args

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import ValidationError

from dashboards.reports.kind_views import VIEWS
from orchestrator.kinds.job_kinds import KINDS
from orchestrator.tracking.run_state import KindName, Restart, RunState

TEXT = st.text(max_size=30)
TIME = st.floats(0, 2e9)
CHANGES = st.fixed_dictionaries(
    {},
    optional={
        "register_as": TEXT,
        "force": st.booleans(),
        "dev_split_off": st.none() | st.booleans(),
        "seed": st.none() | st.integers(0, 3),
        "defaults": st.integers(1, 2),
        "earlier_seconds": st.none() | TIME,
        "recipe_changed": st.sampled_from([None, "yes", 1_700_000_000_000]),
        "restarts": st.lists(st.builds(Restart, time=TIME, step=st.integers(0), workers=st.integers(1)), max_size=3),
        "notices": st.lists(st.sampled_from(["One.", "[1]", "{"]), max_size=3),
        "result": st.dictionaries(TEXT, st.none() | TIME, max_size=3),
        "promotion": st.none() | st.just({"refusal": None}),
    },
)


@given(CHANGES, CHANGES)
def test_tags_written_in_turn_read_as_the_changes_applied_in_turn(first, second):
    tags = RunState(**first).as_tags() | RunState(**second).as_tags()
    expected = RunState(**first | second).model_dump()
    assert RunState.from_tags(tags).model_dump() == (RunState(**first) | RunState(**second)).model_dump() == expected


def test_tags_keep_the_form_that_the_first_release_gave_them():
    state = RunState(register_as="en-de", uploaded=True, stopped_early=False, seed=0, result={"loss": math.nan})
    assert state.as_tags() == {
        "transduce.register": "en-de",
        "transduce.uploaded": "yes",
        "transduce.stopped_early": "",
        "transduce.seed": "0",
        "transduce.result": '{"loss": NaN}',
    }


def test_a_tag_that_was_edited_into_nonsense_is_named_and_the_rest_is_read():
    tags = {"attempts": "many", "result": "{", "phase": "training", "notices": "Earlier.", "mine": "x"}
    state = RunState.from_tags({f"transduce.{key}": value for key, value in tags.items()})
    assert (state.attempts, state.result, state.phase) == (0, {}, "training")
    earlier, attempts, result = state.notices
    assert earlier == "Earlier." and "transduce.attempts" in attempts and "transduce.result" in result


@pytest.mark.parametrize("change", [{"phaze": "training"}, {"cause": "bad luck"}, {"attempts": "many"}])
def test_a_wrong_change_is_never_written(change):
    with pytest.raises(ValidationError):
        RunState(**change)


def test_every_kind_has_its_behaviour_and_its_view():
    assert set(KINDS) == set(VIEWS) == set(get_args(KindName))
