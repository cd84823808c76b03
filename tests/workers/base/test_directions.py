import pytest
from hypothesis import given
from hypothesis import strategies as st

from model.config import Cue
from workers.base.directions import UNSTATED, Direction, DirectionGroup, Directions
from workers.base.errors import BadInput

TAGS = st.sampled_from(["en", "de-AT", "pt_BR", "zh-Hant", "zh-hans", "sr-Latn-RS", "es-419", "EN", "src", "en-us"])
MANY = Directions(
    (
        DirectionGroup(
            sources={"en": (1,), "de": (2,), "zh-Hant": (3,)}, targets={"en": Cue((), (1,)), "de": Cue((9,), (2,))}
        ),
    )
)


@given(TAGS, TAGS)
def test_a_direction_reads_back_as_it_was_written(source, target):
    assert Direction.parse(str(Direction(source, target))).means(Direction(source, target))


@pytest.mark.parametrize(
    ("text", "sides"), [("en-pt-BR", ("en", "pt-BR")), ("en-US-zh-Hant", ("en-US", "zh-Hant")), ("EN-DE", ("EN", "DE"))]
)
def test_regions_need_no_underscore(text, sides):
    assert Direction.parse(text) == sides


@pytest.mark.parametrize("text", ["en", "en-", "en-us-de", "en de", "en-de-fr"])
def test_what_is_unclear_is_no_direction(text):
    with pytest.raises(ValueError, match="is not a direction"):
        Direction.parse(text)


def test_only_a_side_that_leaves_a_choice_must_be_given():
    assert MANY.pick("eng", None) == ("en", "de") and MANY.pick("zh-TW", "de-CH") == ("zh-Hant", "de")
    assert MANY.cue(Direction("zh-TW", "de")) == Cue((3, 9), (2,))
    with pytest.raises(BadInput, match=r"Choose with --source \(source= in"):
        MANY.pick(None, "de")
    with pytest.raises(BadInput, match="does not translate from en to en"):
        MANY.pick("en", "en")


def test_a_language_that_the_model_does_not_state_is_the_users():
    directions = Directions.of(UNSTATED, "en")
    assert directions.pick("fi", None) == ("fi", "en") and str(directions) == "any language to en"
    assert not directions.fitting("fi", "de")


def test_of_near_languages_the_spelled_one_or_the_usual_script_is_meant():
    tags = ["aka_Latn", "twi_Latn", "zh-Hans", "zh-Hant", "fa", "fa-AF"]
    directions = Directions.cued({Direction("en", tag): Cue((token,)) for token, tag in enumerate(tags)})
    asked = ["aka_Latn", "twi_Latn", "zh", "zho_Hant", "pes_Arab", "prs_Arab"]
    assert [directions.pick("en", tag).target for tag in asked] == tags
    with pytest.raises(BadInput, match="These fit: en-aka_Latn, en-twi_Latn"):
        directions.pick("en", "ak")
