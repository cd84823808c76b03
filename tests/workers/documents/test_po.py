import gettext
import io
import subprocess

import pytest
from hypothesis import given

from tests.needs import need_program
from tests.workers.documents.answers import AWKWARD, with_word
from workers.base.errors import BadInput

TEMPLATE = r"""# Copyright
#, fuzzy
msgid ""
msgstr ""
"Project-Id-Version: zoo 1\n"
"Language: \n"
"Content-Type: text/plain; charset=CHARSET\n"
"Plural-Forms: nplurals=INTEGER; plural=EXPRESSION;\n"

#. For the keeper
#: zoo.c:12
#, c-format
msgctxt "menu"
msgid "The \"dog\" sees %s and %d cats.\n"
msgstr ""

#, c-format
msgid "One dog"
msgid_plural "%d dogs"
msgstr[0] ""
msgstr[1] ""

#, c-format
msgid "%d cat"
msgid_plural "%d cats"
msgstr[0] ""
msgstr[1] ""
"""
BEGUN = r"""msgid ""
msgstr ""
"Language: de_AT\n"
"Content-Type: text/plain; charset=UTF-8\n"
"Plural-Forms: nplurals=2; plural=(n != 1);\n"

# Checked
msgid "dog"
msgstr "Hund"

#, fuzzy
#| msgid "cats"
msgid "cat"
msgstr "Katzen"

msgid "a man"
msgid_plural "the men"
msgstr[0] "ein Mann"
msgstr[1] ""

#~ msgid "bird"
#~ msgstr ""
"""


def compiled(catalogue):
    command = [need_program("msgfmt"), "--check", "--use-fuzzy", "--output-file=-", "-"]
    done = subprocess.run(command, input=catalogue.encode(), capture_output=True)
    assert done.returncode == 0, done.stderr.decode()
    return gettext.GNUTranslations(io.BytesIO(done.stdout))


@pytest.mark.parametrize(
    ("language", "forms", "dogs", "cats"),
    [
        ("de", 2, ["ONE DOG", "%d DOGS", "%d DOGS"], ["%d CAT", "%d CATS", "%d CATS"]),
        ("ru", 3, ["%d DOGS", "%d DOGS", "%d DOGS"], ["%d CAT", "%d CATS", "%d CAT"]),
        ("ja", 1, ["%d DOGS"] * 3, ["%d CATS"] * 3),
        ("ar", 6, ["ONE DOG", "%d DOGS", "%d DOGS"], ["%d CAT", "%d CATS", "%d CATS"]),
    ],
)
def test_a_template_gets_the_target_languages_plural_forms(translate, language, forms, dogs, cats):
    written = translate(TEMPLATE, "zoo.pot", target=language)
    catalogue = compiled(written)
    assert catalogue.info()["language"] == language
    assert written.count("msgstr[") == 2 * forms
    assert [catalogue.ngettext("One dog", "", n) for n in (1, 2, 21)] == dogs
    assert [catalogue.ngettext("%d cat", "", n) for n in (1, 2, 21)] == cats


def test_the_model_reads_a_number_that_takes_each_form(translate):
    translate(TEMPLATE, "zoo.pot", target="ru")
    assert [text for text in translate.seen if text.endswith("dogs")] == ["21 dogs", "4 dogs", "5 dogs"]


def test_comments_contexts_and_the_order_of_conversions_stay(translate, reverse):
    written = translate(TEMPLATE, "zoo.pot", reverse)
    assert '#. For the keeper\n#: zoo.c:12\n#, c-format, fuzzy\nmsgctxt "menu"\n' in written
    message = compiled(written).pgettext("menu", 'The "dog" sees %s and %d cats.\n')
    assert "%s AND %d SEES" in message and message.endswith("\n")


def test_only_what_is_missing_is_filled(translate):
    expected = BEGUN.replace('msgid "a man"', '#, fuzzy\nmsgid "a man"').replace('[1] ""', '[1] "THE MEN"')
    assert translate(BEGUN, "de.po") == expected == translate(expected, "de.po")


def test_another_languages_catalogue_is_refused(translate):
    with pytest.raises(BadInput, match="Language: it is 'de_AT', and the model translates en to fr"):
        translate(BEGUN, "de.po", target="fr")
    with pytest.raises(BadInput, match="Plural-Forms"):
        translate(TEMPLATE, "zoo.pot", target="qaa")


def test_a_legacy_charset_becomes_utf_8(translate):
    legacy = BEGUN.replace("UTF-8", "ISO-8859-1").replace("Hund", "Köter").encode("latin-1")
    assert compiled(translate(legacy, "de.po").decode()).gettext("dog") == "Köter"


@pytest.mark.parametrize(
    ("label", "translation", "expected"),
    [
        ("Save _As", "Speichern als", "Speichern _als"),
        ("E&xit", "Ende", "&Ende"),
        ("_Open", "開く", "開く(_O)"),
        ("The AT&T dog", "Der AT&T Hund", "Der AT&T Hund"),
    ],
)
def test_an_accelerator_moves_to_the_translation(label, translation, expected):
    word = label.replace("_", "").replace("E&", "E")
    assert compiled(with_word(f'msgid "{label}"\nmsgstr ""\n', "a.po", word, translation)).gettext(label) == expected


@given(AWKWARD)
def test_any_translation_stays_text(text):
    assert compiled(with_word('msgid "dog"\nmsgstr ""\n', "a.po", "dog", text)).gettext("dog") == text


def test_a_name_is_no_accelerator_and_a_line_may_hold_two_strings():
    written = with_word('msgid "The _id" " of a dog"\nmsgstr ""\n', "a.po", "dog", "Hund")
    assert "_id" in compiled(written).gettext("The _id of a dog").lower() and '\\"' not in written
