from collections import Counter

import pytest

from workers.base.errors import BadInput

CATALOGUE = r"""#, fuzzy
msgid ""
msgstr ""
"Language: de_DE\n"
"Content-Type: text/plain; charset=ISO-8859-1\n"

#: main.c:1
msgctxt "menu"
msgid "Open "
"\"it\"\n"
"now"
msgstr "Öffnen"

#, c-format, fuzzy
#| msgid "Old"
msgid "Close"
msgstr "Zu"

#, fuzzy
#~ msgid "Gone"
#~ msgstr "Weg"

msgid "a file"
msgid_plural "files"
msgstr[0] "eine Datei"
msgstr[1] "Dateien"
msgid "Quit"
msgstr ""
"""
PAIRS = [('Open "it" now', "Öffnen"), ("a file", "eine Datei"), ("files", "Dateien")]


@pytest.mark.parametrize("encoding", ["latin-1", "utf-8", "utf-16"])
def test_finished_entries_are_read_and_the_others_counted(read, encoding):
    skipped = Counter()
    assert read("a.po", CATALOGUE.encode(encoding), skipped=skipped) == PAIRS
    assert skipped == {"fuzzy": 1, "untranslated": 1, "obsolete": 1}


def test_the_header_decides_the_direction(read):
    assert read("a.po", CATALOGUE, source="de", target="en") == [pair[::-1] for pair in PAIRS]
    for source, target in (("en", "fr"), ("de", "fr")):
        with pytest.raises(BadInput, match="names 'de_DE'"):
            read("a.po", CATALOGUE, source=source, target=target)


def test_a_language_with_one_plural_form(read):
    header = 'msgid ""\nmsgstr "Plural-Forms: nplurals=1; plural=0;\\n"\n'
    entry = 'msgid "cat"\nmsgid_plural "cats"\nmsgstr[0] "\\347\\214\\253"\n'
    assert read("a.po", header + entry, target="ja") == [("cat", "猫"), ("cats", "猫")]


@pytest.mark.parametrize("entry", ['msgid "b\nmsgstr "B"', 'msgstr "B"', 'msgid "b"', "words"])
def test_a_broken_entry_is_refused_with_its_line(read, entry):
    with pytest.raises(BadInput, match="line 3"):
        read("a.po", f'msgid "a"\nmsgstr "A"\n{entry}\n')
