from collections import Counter

import pytest

from workers.base.errors import BadInput
from workers.translation.glossary_file import read_glossary

TEXTS = ["Ein Hund rennt am Strand.", "Eine Frau liest ein Buch.", "Speichern"]


def catalogue(pairs, header=""):
    entries = [("", f"Language: de\\n{header}"), *pairs]
    return "".join(f'msgid "{source}"\nmsgstr "{target}"\n' for source, target in entries)


def xliff(pairs):
    units = "".join(f"<trans-unit><source>{s}</source><target>{t}</target></trans-unit>" for s, t in pairs)
    return f"<xliff><file>{units}</file></xliff>"


def table(pairs):
    return "source,target\n" + "".join(f'"{source}","{target}"\n' for source, target in pairs)


WRITERS = {"a.po": catalogue, "a.xlf": xliff, "a.csv": table}


@pytest.mark.parametrize("name", WRITERS)
@pytest.mark.parametrize(
    "keys",
    [
        "gallery.photo_0.caption gallery.title save",
        "DOG_CAPTION WOMAN_CAPTION OK",
        "dogCaption womanCaption save",
        "dog-caption woman-caption save",
        "Gallery.Dog Gallery.Woman Menu.Save",
        "gallery/dog gallery/woman save",
        "1001 1002 1003",
        "+YJvTi a3f9c1 0Kb2zz",
    ],
)
def test_a_file_of_keys_is_refused_in_either_direction(read, name, keys):
    content = WRITERS[name](list(zip(keys.split(), TEXTS, strict=True)))
    for languages in (("en", "de"), ("de", "en")):
        with pytest.raises(BadInput, match=rf"{name} is monolingual, with keys .* line \d+ has '.*--columns"):
            read(name, content, *languages)
    assert len(read(name, content, columns=("source", "target") if name == "a.csv" else ("en", "de"))) == 3


@pytest.mark.parametrize("key", ["menu-{}", "menu:{}", "menu/{}", "Menu{}", "{}1"])
def test_keys_of_short_labels_show_by_being_joined_throughout(read, key):
    labels = {"Save": "Speichern", "Open": "Datei öffnen", "Quit": "Beenden"}
    with pytest.raises(BadInput, match="monolingual"):
        read("a.po", catalogue((key.format(name), label) for name, label in labels.items()))


def test_keys_are_named_before_later_damage(read):
    with pytest.raises(BadInput, match=r"keys .* 'menu\.save'"):
        read("a.po", catalogue([("menu.save", "Speichern")]) + 'msgid "menu.open"\n')


def test_a_header_may_say_so(read):
    with pytest.raises(BadInput, match="X-Crowdin-SourceKey"):
        read("a.po", catalogue([("Save", "Speichern")], "X-Crowdin-SourceKey: msgstr\\n"))


@pytest.mark.parametrize("name", WRITERS)
def test_keys_among_texts_are_skipped_and_counted(read, name):
    texts = [("A dog runs.", "Ein Hund rennt."), ("Open a file", "Datei öffnen")]
    keys = [("login_button", "Anmelden"), ("8bC-Xf-vdC.title", "Start")]
    counts = Counter()
    assert read(name, WRITERS[name](texts + keys), skipped=counts) == texts
    assert counts == {"key": 2}


@pytest.mark.parametrize("name", WRITERS)
def test_single_words_and_names_are_not_keys(read, name):
    pairs = [
        ("E_xit", "Beenden"),
        ("c_ut", "Text _ausschneiden"),
        ("e.g.", "z. B."),
        ("and/or", "und/oder"),
        ("e-mail", "E-Mail"),
        ("iPhone", "Telefon"),
        ("OpenOffice.org", "أوبن أوفس"),
        ("readme.txt", "liesmich.txt"),
        ("user_id", "die Spalte user_id"),
        ("Unsubscribe", "Von dieser Liste abmelden"),
    ]
    assert read(name, WRITERS[name](pairs)) == pairs


def test_a_glossary_may_translate_identifiers(write):
    assert read_glossary(write("a.tsv", "user_id\tKennung\n"), "en", "de") == {"user_id": "Kennung"}
