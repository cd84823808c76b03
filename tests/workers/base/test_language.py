import pytest
from babel import localedata
from hypothesis import given, settings
from hypothesis import strategies as st

from workers.base.language import Language


@pytest.mark.parametrize(
    ("tags", "code", "script", "region", "locale"),
    [
        ("de DE deu ger deu_Latn de_XX", "de", "Latn", None, "de"),
        ("de-CH deu_ch de_CH.UTF-8 de-Latn-CH de-CH-1996", "de", "Latn", "CH", "de_CH"),
        ("de-x-ch de_formal", "de", "Latn", None, "de"),
        ("zh zho cmn chi zho_Hans", "zh", "Hans", None, "zh_Hans"),
        ("zh_CN cmn-Hans-CN", "zh", "Hans", "CN", "zh_Hans_CN"),
        ("zh-TW", "zh", "Hant", "TW", "zh_Hant_TW"),
        ("sr@latin sh srp_Latn", "sr", "Latn", None, "sr_Latn"),
        ("es-419", "es", "Latn", "419", "es_419"),
        ("iw heb", "he", "Hebr", None, "he"),
        ("src", "src", None, None, None),
        ("tgt", "tgt", None, None, None),
        ("und", "und", None, None, None),
        ("root", "root", None, None, None),
        ("tree", "tree", None, None, None),
    ],
)
def test_what_a_tag_says(tags, code, script, region, locale):
    for language in map(Language.of, tags.split()):
        assert (language.code, language.script, language.region) == (code, script, region)
        assert (language.locale and str(language.locale)) == locale


def test_spellings_of_one_language_are_equal():
    assert len({Language.of(tag) for tag in ("de", "DEU", "ger", "deu_Latn")}) == 1
    assert len({Language.of(tag) for tag in ("zh", "zh-Hant", "zh-CN", "yue", "src", "sc")}) == 6


@pytest.mark.parametrize(
    ("wanted", "offered", "best"),
    [
        ("en", "en-US eng de", "eng"),
        ("en", "en-US en_GB", "en-US en_GB"),
        ("en-GB", "en-US en", "en"),
        ("en-GB", "en-US", ""),
        ("en-GB", "eng_Latn", "eng_Latn"),
        ("zh", "zh-Hans zh-Hant", "zh-Hans zh-Hant"),
        ("zh-TW", "zh zh-Hans zh-Hant", "zh-Hant"),
        ("zh-Hans", "zh-TW zh-CN", "zh-CN"),
        ("zh-CN", "zh-Hant", ""),
        ("lang_a", "lang_b lang_a", "lang_a"),
    ],
)
def test_the_best_fits(wanted, offered, best):
    tags = offered.split()
    assert [tags[i] for i in Language.of(wanted).best_fits([*map(Language.of, tags), None])] == best.split()


def test_every_locale_of_babels_has_a_script():
    assert [name for name in localedata.locale_identifiers() if not Language.of(name).script] == []


@settings(derandomize=True, max_examples=200, deadline=None)
@given(st.lists(st.sampled_from(["zh", "de", "Hant", "TW", "x", "", "419", "..", "/", "ß"]) | st.text(max_size=4)))
def test_any_string_is_a_language_that_fits_itself(subtags):
    language = Language.of("-".join(subtags))
    assert language.best_fits([language]) == [0]
    assert language.locale is None or language.locale.language == language.code
