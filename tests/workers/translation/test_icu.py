import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from workers.base.errors import BadInput
from workers.text.icu import MAX_DEPTH

LEAVES = st.sampled_from(["a dog", "She has {name} here.", "", "It''s red", "{size, number} hats"])


def choices(inner):
    plural = st.builds("{{n, plural, offset:1 =0 {{{}}} one {{{}}} other {{# dogs {}}}}}".format, inner, inner, inner)
    select = st.builds("{{who, select, female {{{}}} other {{{}}}}}".format, inner, inner)
    return st.builds(str.format, st.sampled_from(["{}", "Look at {} now."]), plural | select)


def frame(message):
    """An independent reading: each argument with its selectors and what they hold, in any order."""
    tokens = iter(re.findall(r"[{}]|[^{}]+", message))

    def text(counts=False):
        found = []
        while (token := next(tokens, "}")) != "}":
            assert "'" not in token.replace("''", "")
            found += [argument(counts)] if token == "{" else ["#"] * token.count("#") * counts
        return sorted(map(str, found))

    def argument(counts):
        parts = []
        while (token := next(tokens)) != "}":
            parts.append(text(counts or "plural" in parts[0]) if token == "{" else token)
        return parts

    whole = text()
    assert next(tokens, None) is None
    return whole


def shout(text):
    return re.sub(r"\b(?!Tom|Bob)\w+", lambda word: word[0].upper(), text)


@pytest.mark.parametrize(
    ("message", "expected"),
    [
        ("{n, plural, one {# dog} other {# dogs}}", "{n, plural, one {# DOG} other {# DOGS}}"),
        (
            "{who, select, female {{n, plural, one {She has a dog.} other {She has # dogs.}}} other {No dog.}}",
            "{who, select, female {{n, plural, one {SHE HAS A DOG.} other {SHE HAS # DOGS.}}} other {NO DOG.}}",
        ),
        ("I see {n, plural, one {a hat} other {hats}} here.", "I SEE {n, plural, one {A HAT} other {HATS}} HERE."),
        ("{n, plural,\n  one {a hat}\n  other {# hats}\n}", "{n, plural,\n  one {A HAT}\n  other {# HATS}\n}"),
        ("{n, plural, other {Type '{' for {name}}}", "{n, plural, other {TYPE '{' FOR {name}}}"),
    ],
)
def test_the_words_are_translated_and_the_frame_is_copied(literate, message, expected):
    assert literate(shout).ask(message).text == expected


@given(choices(st.recursive(LEAVES, choices, max_leaves=5)), st.lists(st.sampled_from([*"{}#' 5", "Tom", "Hund "])))
def test_whatever_the_model_writes_the_message_stays_valid(literate, message, output):
    assert frame(literate(lambda _: "".join(output)).ask(message).text) == frame(message.replace("''", ""))


def test_the_singular_branch_is_read_with_a_one(literate):
    translator = literate()
    translator.ask("{n, plural, one {He has # dog.} other {He has # dogs.}}")
    assert translator.engine.sources[0] == "He has 1 dog."


def test_any_depth_up_to_the_limit(literate):
    def nested(depth, words):
        return "{a, select, other {" * depth + words + "}}" * depth

    assert literate(shout).ask(nested(MAX_DEPTH, "a dog")).text == nested(MAX_DEPTH, "A DOG")
    with pytest.raises(BadInput, match="nested deeper"):
        literate().ask(nested(MAX_DEPTH + 1, "a dog"))


def test_a_message_with_quoted_braces_is_translated(scripted, exact_attention):
    result = scripted().ask("{n, plural, other {dogs with '{'name'}'}}").text
    assert ("DOGS WITH" in result, result.count("'{'"), result.count("'}'")) == (True, 1, 1)
