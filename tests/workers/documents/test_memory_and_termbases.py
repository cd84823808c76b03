import pytest

from tests.workers.documents.test_subtitles import srt
from workers.base.errors import BadInput
from workers.translation.glossary_file import read_glossary
from workers.translation.memory import Memory
from workers.translation.requests import TextRequest

MEMORY = Memory(
    [
        ("The dog runs.", "Der Hund geht."),
        ("The dog runs.", "Der Hund rennt & bellt."),
        ("One mile. Two dogs.", "Zwei Hunde auf 1,6 km."),
        ("See the red car.", "Sieh das red Auto."),
        ("%s has %d dogs", "%2$d Hunde hat %1$s"),
        ("%s has %d cats", "%d Katzen hat %s"),
        ("A <b>big</b> cat", "Eine <b>große</b> Katze"),
    ]
)


@pytest.mark.parametrize(
    ("name", "source", "expected", "seen"),
    [
        ("a.txt", "A cat. The  dog runs. the dog runs.", "A CAT. Der Hund rennt & bellt. THE DOG RUNS.", 2),
        ("a.txt", " One mile. Two dogs.\n", " Zwei Hunde auf 1,6 km.\n", 0),
        ("a.html", "<p><b>The dog runs.</b></p>", "<p><b>Der Hund rennt &amp; bellt.</b></p>", 0),
        ("a.md", "See the [red](a) car.", "Sieh das [red](a) Auto.", 0),
        ("a.json", '["%s has %d dogs", "%s has %d cats"]', '["%2$d Hunde hat %1$s", "%s HAS %d CATS"]', 1),
        ("a.json", '["A <b>big</b> cat"]', '["Eine <b>große</b> Katze"]', 0),
        ("a.srt", srt("The dog", "runs."), srt("Der Hund rennt", "& bellt."), 0),
    ],
    ids=["sentence", "passage", "escaped", "among tags", "placeholders", "own tags", "dealt back"],
)
def test_an_exact_match_takes_the_models_place(translate, name, source, expected, seen):
    assert translate(source, name, memory=MEMORY) == expected
    assert len(translate.seen) == seen


def test_a_match_goes_before_the_glossary(translate):
    written = translate("The dog runs. A dog sits.", "a.txt", memory=MEMORY, glossary={"dog": "Köter"})
    assert written == "Der Hund rennt & bellt. A Köter SITS."


TBX_2 = """<?xml version="1.0"?><!DOCTYPE martif SYSTEM "TBXcoreStructV02.dtd"><martif type="TBX"><text><body>
<termEntry><langSet xml:lang="en-US"><tig><term>dog</term></tig>
<ntig><termGrp><term>hound</term></termGrp></ntig></langSet>
<langSet xml:lang="fr"><tig><term>chien</term></tig></langSet><langSet xml:lang="de">
<tig><term>Köter</term><termNote type="administrativeStatus">deprecatedTerm-admn-sts</termNote></tig>
<tig><term>Wauwau</term></tig>
<tig><term>Hund</term><termNote type="administrativeStatus">preferredTerm-admn-sts</termNote></tig>
</langSet></termEntry><termEntry><langSet xml:lang="en-US"><tig><term>cat</term></tig></langSet></termEntry>
</body></text></martif>"""
TBX_3 = """<tbx xmlns="urn:iso:std:iso:30042:ed-2" style="dca"><text><body><conceptEntry id="1">
<langSec xml:lang="en"><termSec><term>dog</term></termSec><termSec><term>hound</term></termSec></langSec>
<langSec xml:lang="de"><termSec><term>Hund</term></termSec></langSec></conceptEntry></body></text></tbx>"""


@pytest.mark.parametrize("content", [TBX_2.encode(), TBX_3.encode("utf-16")], ids=["2", "3"])
def test_a_termbase_gives_each_term_its_preferred_translation(tmp_path, content):
    (path := tmp_path / "terms.TBX").write_bytes(content)
    assert dict(read_glossary(path, "en", "de")) == {"dog": "Hund", "hound": "Hund"}
    with pytest.raises(BadInput, match="no term in both 'en' and 'es'; it names 'de', 'en"):
        read_glossary(path, "en", "es")


@pytest.mark.parametrize(("target", "left"), [("de", 0), ("ru", 1)])
def test_one_plural_does_not_stand_for_several(literate, target, left):
    plan = literate(target=target).plan(TextRequest("%d dogs", count="3"))
    assert len(Memory([("%d dogs", "%d sobak")]).applied(plan).segments) == left
