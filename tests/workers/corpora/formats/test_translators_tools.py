"""Model-written files, shaped as each tool saves its own."""

from collections import Counter
from html import escape
from random import Random

import pytest

from workers.corpora.formats.xml_controls import made_legal
from workers.text.protected import protected_texts

TRADOS = 'xmlns:sdl="http://sdl.com/FileTypes/SdlXliff/1.0"'


def xliff(body, root="", header=""):
    languages = 'source-language="en-US" target-language="de-DE"'
    return f"<xliff {root}><file {languages}><header>{header}</header><body>{body}</body></file></xliff>"


def unit(source, target, attributes="", more=""):
    return f"<trans-unit {attributes}><source>{source}</source><target>{target}</target>{more}</trans-unit>"


def segmented(source, target, more=""):
    return unit("stale", target, more=f"<seg-source>{source}</seg-source>{more}")


def seg(mid, text=""):
    return f'<mrk mtype="seg" mid="{mid}">{text}</mrk>'


def tmx(source, target, tool="x"):
    variants = f'<tuv lang="en"><seg>{source}</seg></tuv><tuv lang="de"><seg>{target}</seg></tuv>'
    return f'<tmx><header creationtool="{tool}"/><body><tu>{variants}</tu></body></tmx>'


def ph(markup, attributes=""):
    return f"<ph {attributes}>{escape(markup)}</ph>"


@pytest.fixture
def counted(read):
    def counted(content):
        counts = Counter()
        return read("a.xml", content, skipped=counts), dict(counts)

    return counted


def test_segments_are_paired_by_id_and_the_untranslated_counted(counted):
    source = f'<g id="1">{seg(1, "One.")} {seg(2, "Two.")}</g> {seg(3, "Three.")} {seg(4, "Four.")} Figure'
    target = f'{seg(3, "Drei.")} {seg(2)} <g id="1">{seg(1, "Ei")}</g>{seg(1, "ns.")}'
    assert counted(xliff(segmented(source, target))) == (
        [("One.", "Eins."), ("Three.", "Drei.")],
        {"untranslated": 2, "outside_segment": 1},
    )


def test_sides_that_are_divided_differently_are_paired_whole_or_not_at_all(counted):
    source = f"{seg(1, 'One.')} {seg(2, 'Two.')}"
    units = [
        segmented(source, "Eins und zwei."),
        segmented(source, f"{seg(1, 'Eins,')} {seg(2, 'dann')} {seg(3, 'zwei.')}"),
        unit("One. Two.", f"{seg(1, 'Eins.')} {seg(2)}"),
    ]
    pairs = [("One. Two.", "Eins und zwei."), ("One. Two.", "Eins, dann zwei.")]
    assert counted(xliff("".join(units))) == (pairs, {"untranslated": 1})


@pytest.mark.parametrize(
    ("deleted", "added"),
    [
        ('mtype="x-sdl-deleted"', 'mtype="x-sdl-added"'),
        ('mtype="x-sdl-feedback-deleted"', 'mtype="x-sdl-feedback-added"'),
        ('mtype="x-mq-tc" mq:tctype="del"', 'mtype="x-mq-tc" mq:tctype="ins"'),
        ('mtype="x-deletion"', 'mtype="x-insertion"'),
        ('type="tool:del"', 'type="tool:ins"'),
    ],
)
def test_tracked_changes_are_accepted_on_both_sides(counted, deleted, added):
    source = f"A <mrk {deleted}>tall <ph>%s</ph></mrk> man sits."
    target = f"Ein Mann s<mrk {deleted}>teh</mrk><mrk {added}>itz<mrk {deleted}>es</mrk></mrk>t."
    units = segmented(seg(1, source), seg(1, target)) + unit("Gone", f"<mrk {deleted}>Weg</mrk>")
    counts = {"tracked_deletion_removed": 1, "untranslated": 1}
    assert counted(xliff(units)) == ([("A man sits.", "Ein Mann sitzt.")], counts)


def test_trados_keeps_states_and_codes_apart_from_the_text(counted):
    markup = {"1": "<br/>", "2": "&reg;", "3": '<bookmarkstart name="a"/>', "4": '<xref href="b"/>'}
    tags = "".join(f'<tag id="{key}">{ph(text)}</tag>' for key, text in markup.items())
    states = {
        "1": 'conf="ApprovedSignOff"',
        "2 a": 'conf="Draft" origin="mt"',
        "3": 'conf="RejectedTranslation"',
        "4": 'origin="source"',
    }
    definitions = "".join(f'<sdl:seg id="{key}" {state}/>' for key, state in states.items())
    source = 'Acme<x id="2"/> <x id="1"/> uses <x id="3"/> <x id="locked1" xid="lockTU_a"/>, see <x id="4"/>.'
    target = 'Acme<x id="2"/><x id="1"/>nutzt <x id="locked2" xid="lockTU_b"/>, siehe <x id="4"/>.'
    others = seg("2_x0020_a", "b") + seg(3, "c") + seg(4, "d")
    body = segmented(seg(1, source) + others, seg(1, target) + others, f"<sdl:seg-defs>{definitions}</sdl:seg-defs>")
    pairs, counts = counted(xliff(body, TRADOS, f"<tag-defs>{tags}</tag-defs>"))
    assert pairs == [("Acme® uses {1}, see {2}.", "Acme® nutzt {1}, siehe {2}.")]
    assert (counts["unconfirmed"], counts["untranslated"]) == (2, 1)


def test_memoq(counted):
    tab, name = ph('<mq:ch val="\t" />'), ph('<mq:rxt displaytext="n" val="%s" />')
    history = "<mq:historical-unit><source>Old</source><target>Alt</target></mq:historical-unit>"
    source, target = f"<bpt>{{}}</bpt>Name<ept>{{}}</ept>{tab}{name}", f"Name:{tab}{name}"
    body = unit(source, target, 'mq:status="ManuallyConfirmed"', history) + unit("a", "b", 'mq:status="PreTranslated"')
    pairs, counts = counted(xliff(body))
    assert (pairs, counts["unconfirmed"]) == ([("Name %s", "Name: %s")], 1)


def test_phrase_spells_its_codes_in_the_text(counted):
    marks = {"1": "<br/>", "2": "{count}"}
    metadata = "".join(f'<m:mark id="{key}"><m:content>{escape(m)}</m:content></m:mark>' for key, m in marks.items())
    source, target = "{b>Save<b} {1} {2} {3>files<3}.{j}Ask {4}.", "{2} {3>Dateien<3}{1}{b>sichern<b}.{j}Frag {4}."
    body = unit(escape(source), escape(target), 'm:confirmed="1"', metadata) + unit("a", "b", 'm:confirmed="0"')
    pairs, counts = counted(xliff(body, 'xmlns:m="http://www.memsource.com/mxlf/2.0"'))
    assert pairs == [("Save {count} files. Ask {1}.", "{count} Dateien sichern. Frag {1}.")]
    assert counts["unconfirmed"] == 1


def test_omegat_does_too_but_only_in_its_own_files(counted):
    source, target = "<f0>Dogs</f0><br1/>Cats of <x2/>.<t3/>", "Hunde <br1/> Katzen von <x2/>."
    assert counted(tmx(escape(source), escape(target), "OmegaT"))[0] == [("Dogs Cats of {1}.", "Hunde Katzen von {1}.")]
    assert counted(tmx(escape(source), escape(target))) == ([(source, target)], {})


def test_xliff_2_looks_its_codes_up(counted):
    markup = {"a": "${name}", "b": "&lt;br&gt;", "c": "&#39;", "d": "<li>"}
    data = "".join(f'<data id="{key}">{escape(text)}</data>' for key, text in markup.items())
    content = f"""<xliff srcLang="en" trgLang="de"><file><unit><originalData>{data}</originalData>
        <segment><source><ph id="1" dataRef="a"/><ph id="2" dataRef="c"/>s dog<ph id="3" dataRef="b"/>runs</source>
        <target><ph id="1" dataRef="a"/>s Hund<pc id="4" dataRefStart="d">rennt</pc></target></segment>
        <segment><source><ph id="0" equiv="INTERPOLATION" disp="{{{{ n }}}}"/> of <ph id="1" equiv="ICU"/></source>
        <target><ph id="1" equiv="ICU"/>:<cp hex="B"/><ph id="0" equiv="INTERPOLATION"/></target></segment>
        <segment><source>Untranslated</source></segment></unit></file></xliff>"""
    pairs, counts = counted(content)
    assert pairs == [("${name}'s dog runs", "${name}s Hund rennt"), ("{{ n }} of {1}", "{1}: {{ n }}")]
    assert counts["untranslated"] == 1


BREAKS = ["<tab/>", "<w:r><w:br/></w:r>", "<BR>", "</p><p>", "<text:line-break/>", "\\n", "\\tab ", "&nbsp;", "<br3/>"]
FORMATTING = ["<b>", "</x>", "{\\b ", "**", '<a href="x">', "<w:bookmarkStart/>", "<!-- c -->", "<text:span a='b'>"]


@pytest.mark.parametrize("code", [*map(ph, BREAKS), '<x ctype="lb"/>', '<x id="LINE_BREAK"/>', "<br/>"])
def test_a_break_is_one_space(counted, code):
    assert counted(tmx(f"Dogs{code}Cats", f"Hunde {code} Katzen{code}")) == (
        [("Dogs Cats", "Hunde Katzen")],
        {"break_made_space": 1},
    )


@pytest.mark.parametrize(
    "code", [*map(ph, FORMATTING), '<x id="START_TAG_SPAN"/>', '<ph id="7" x="&lt;b>">{7}</ph>', '<ph type="fnote"/>']
)
def test_formatting_leaves_nothing(counted, code):
    assert counted(tmx(f"A {code} dog", f"Ein Hu{code}nd")) == ([("A dog", "Ein Hund")], {"formatting_removed": 1})


@pytest.mark.parametrize(
    ("source", "target", "expected"),
    [
        # The target repeats a code and does not describe it.
        ('Hi <x id="A" equiv-text="{{ a }}"/>', '<x id="A"/>, hallo <x id="A"/>', "Hi {{ a }}|{{ a }}, hallo {{ a }}"),
        # Each side numbers its codes afresh.
        ('<ph x="1">%s</ph> in <ph x="2">%d</ph>', '<ph x="1">%d</ph>: <ph x="2">%s</ph>', "%s in %d|%d: %s"),
        ('<x id="PH" equiv-text="this.width"/>px', '<x id="PH"/> Pixel', "{1}px|{1} Pixel"),
        ('Sent <x id="ICU" equiv-text="{n, plural, other {...}}"/>', '<x id="ICU"/> weg', "Sent {1}|{1} weg"),
        ("<ph>{0}</ph> dogs", "{0} Hunde", "{0} dogs|{0} Hunde"),
        # One code holds formatting and what it encloses.
        (f"By {ph('<b>%s</b>')}.", f"Von {ph('<i>%s</i>')}.", "By %s.|Von %s."),
        (f"Try {ph('<b>Acme</b>')} now", f"Teste {ph('<b>Acme</b>')}", "Try {1} now|Teste {1}"),
        # Of these only the place tells anything.
        ('<x id="1"/> and <x id="2"/>, {1}', '<x id="2"/> und <x id="1"/>, {1}', "{2} and {3}, {1}|{3} und {2}, {1}"),
        ('Has <x id="1"/> dogs', '有<x id="1"/>只狗', "Has {1} dogs|有{1}只狗"),
        ('Press <x id="1"/>Save<x id="2"/> now', '请按<x id="1"/>保存<x id="2"/>键', "Press Save now|请按保存键"),
        ('<ph x="1">{1}</ph>"Why?"<x id="2"/>', '<ph x="1">{1}</ph>¿Qué?<x id="2"/>', '"Why?"|¿Qué?'),
        ('Name:<x id="1"/>Bob', 'Name<x id="1"/>Bob', "Name: Bob|Name Bob"),
    ],
)
def test_a_code_for_words_is_the_same_placeholder_on_both_sides(counted, source, target, expected):
    [pair], _ = counted(xliff(unit(source, target)))
    assert "|".join(pair) == expected
    assert set(protected_texts(pair[0])) == set(protected_texts(pair[1]))


def test_a_pair_with_a_placeholder_on_one_side_is_skipped(counted):
    body = unit("<ph>%d</ph> dog", "Ein Hund") + unit("<ph>{a}</ph> ran", "<ph>{b}</ph> lief") + unit("a", "b")
    body += unit("Page one", 'Seite <x id="1"/> von 9')
    assert counted(xliff(body)) == ([("a", "b")], {"unmatched_placeholder": 3})


def test_random_segments_keep_their_words_and_agree_in_their_placeholders(counted):
    random, units, expected = Random(0), [], []
    for _ in range(100):
        values = [random.choice([f'<x id="{n}"/>', ph(f"%{n}$s"), ph("<img/>", f'id="{n}"')]) for n in (1, 2, 3)]
        sides = [random.sample([*words, *values], 6) for words in (("a", "bb", "ccc"), ("x", "yy", "zzz"))]
        expected.append([[word for word in side if word.isalpha()] for side in sides])
        gaps = [" ", ' <bx id="9"/>', f"{ph('</b>')} ", ' <x ctype="lb"/> ', ' <mrk mtype="x-sdl-deleted">no</mrk> ']
        units.append(unit(*("".join(word + random.choice(gaps) for word in side) for side in sides)))
    for pair, words in zip(counted(xliff("".join(units)))[0], expected, strict=True):
        assert [[word for word in side.split(" ") if not protected_texts(word)] for side in pair] == words
        assert sorted(protected_texts(pair[0])) == sorted(protected_texts(pair[1]))
        assert len(protected_texts(pair[0])) == 3


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        ("red&#xB;hat", "red hat"),
        ("red \x0b hat", "red hat"),
        ("red&#12;&#x000c;hat\x00.", "red hat."),
        ("red&#x1;hat&#xFFFF;", "red hat"),
        ("e&#x1E;mail soft&#x1F;ware", "e-mail software"),
        ("<![CDATA[red\x08hat]]>", "red hat"),
    ],
)
def test_a_character_that_xml_forbids_is_mended(counted, written, meant):
    for content in (tmx(written, "Hut", tool="a&#x2;"), xliff(unit(written, "Hut"))):
        assert counted(content) == ([(meant, "Hut")], {"control_character_replaced": 1})


def test_controls_after_the_last_tag_are_no_part_of_the_text(counted):
    assert counted(tmx("hat", "Hut") + "\r\n\x1a") == ([("hat", "Hut")], {})


def test_other_references_keep_their_meaning(counted):
    assert counted(tmx("&#60;&#xD83D;&#xDC08;&#38;#xB;", "a&#9;b &amp;#xB;")) == ([("<🐈&#xB;", "a\tb &#xB;")], {})


def test_a_reference_may_be_cut_by_the_end_of_a_read():
    text = "<a>one&#xB;two &#xD83D;&#xDC08;</a>"
    assert {"".join(made_legal([text[:cut], text[cut:]])) for cut in range(len(text))} == {"".join(made_legal([text]))}
