from collections import Counter

import pytest

from workers.base.errors import BadInput
from workers.corpora.corpus_config import ReadOptions
from workers.corpora.reader import read_pairs


def tmx(*units, prologue=""):
    tus = ("".join(f'<tuv xml:lang="{tag}"><seg>{text}</seg></tuv>' for tag, text in unit.items()) for unit in units)
    return prologue + "<tmx><body>\n" + "".join(f"<tu>{tu}</tu>\n" for tu in tus) + "</body></tmx>"


def xliff(body, target="de"):
    return f'<file source-language="en-US" target-language="{target}"><body>{body}</body></file>'


def unit(source, target, attributes="", target_attributes=""):
    return (
        f"<trans-unit {attributes}><source>{source}</source><target {target_attributes}>{target}</target></trans-unit>"
    )


def test_tmx_codes_are_left_out_and_untranslated_units_counted(read):
    skipped = Counter()
    marked = 'A <bpt i="1">&lt;b><sub>note</sub></bpt><hi>big</hi><ept i="1">&lt;/b></ept><ph type="lb"/>cat'
    content = tmx({"en": marked, "de": "<![CDATA[<Katze>]]>"}, {"en": "alone", "fr": "seul"})
    assert read("a.tmx", content, skipped=skipped) == [("A big cat", "<Katze>")]
    assert skipped == {"untranslated": 1, "formatting_removed": 1, "embedded_text_removed": 1, "break_made_space": 1}


def test_an_exponent_does_not_join_its_base(read):
    raised = '<bpt i="1">&lt;sup></bpt>{}<ept i="1">&lt;/sup></ept>'.format
    content = tmx({"en": f"10{raised(6)} dogs, 1{raised('st')}", "de": f"10{raised(-6)} Hunde"})
    assert read("a.tmx", content) == [("10^6 dogs, 1st", "10^-6 Hunde")]


def test_two_varieties_need_a_choice_within_a_unit_or_across_units(read):
    us, gb = {"en-US": "color", "de": "Farbe"}, {"en-GB": "colour", "de": "Farbe"}
    for content in (tmx(us | gb), tmx(us, gb)):
        with pytest.raises(BadInput, match=r"'en-US', 'en-GB'.*--source \(data.source"):
            read("a.tmx", content)
        assert read("a.tmx", content, source="en_gb") == [("colour", "Farbe")]
        assert read("a.tmx", content, columns=("en-US", "de")) == [("color", "Farbe")]


def test_absent_languages_are_refused_with_those_present(read):
    with pytest.raises(BadInput, match="names 'en', 'fr'"):
        read("a.tmx", tmx({"en": "cat", "fr": "chat"}))
    with pytest.raises(BadInput, match="names 'en-US', 'fr'"):
        read("a.xlf", f"<xliff>{xliff(unit('cat', 'chat'), 'fr')}</xliff>")


@pytest.mark.parametrize(
    ("declared", "actual"),
    [("Shift_JIS", "shift_jis"), ("UTF-16", "utf-8"), ("ISO-8859-1", "utf-8"), ("UTF-8", "utf-16")],
)
def test_a_declared_encoding_holds_unless_the_bytes_contradict_it(read, declared, actual):
    content = tmx({"en": "cat", "de": "猫"}, prologue=f'\n<?xml version="1.0" encoding="{declared}"?>')
    assert read("a.tmx", content.encode(actual)) == [("cat", "猫")]


def test_an_outside_dtd_or_entity_is_never_loaded(read, write):
    dtd, text = write("outside.dtd", '<!ENTITY word "loaded">'), write("outside.txt", "loaded")
    with_dtd = f'<!DOCTYPE tmx SYSTEM "{dtd}">'
    assert read("a.tmx", tmx({"en": "a", "de": "b"}, prologue=with_dtd)) == [("a", "b")]
    for prologue in (
        with_dtd,
        f'<!DOCTYPE tmx [<!ENTITY word SYSTEM "{text}">]>',
        f'<!DOCTYPE tmx [<!ENTITY % word SYSTEM "{dtd}"> %word;]>',
        '<!DOCTYPE tmx [<!ENTITY word "aaaa"><!ENTITY more "&word;&word;">]>',
    ):
        with pytest.raises(BadInput, match="the entity 'word'"):
            read("a.tmx", tmx({"en": "&word;", "de": "b"}, prologue=prologue))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (tmx({"en": "a", "de": "b"})[:-8], "line 3 is not well-formed"),
        (tmx({"en": "a & b", "de": "b"}), "line 2 is not well-formed"),
        (tmx({"en": "<hi>" * 200, "de": "b"}), "limit of 100 levels"),
        ("<tmx><!-- " + "x" * 5_000_000, "limit of 4,000,000"),
        ("<html></html>", "does not begin a TMX, XLIFF or WMT"),
    ],
    ids=lambda value: value[:20],
)
def test_bad_xml_is_refused(read, content, message):
    with pytest.raises(BadInput, match=message):
        read("a.xml", content)


def test_xliff_1_skips_what_is_not_a_finished_translation(read):
    units = [
        unit('A <g id="1">cat</g><x id="2"/>', '<mrk mtype="seg">Katze</mrk>'),
        unit("b", "B", 'approved="yes"', 'state="needs-review-translation"'),
        unit("c", "C", "", 'state="needs-review-translation"'),
        unit("d", "d", "", 'state="new"'),
        "<trans-unit><source>e</source><alt-trans><target>E</target></alt-trans></trans-unit>",
        unit("g", "G H", "", 'equiv-trans="no"'),
        f'<group translate="no">{unit("f", "f")}</group>',
    ]
    skipped = Counter()
    content = f"<xliff>{xliff(''.join(units))}{xliff(unit('cat', 'chat'), 'fr')}</xliff>"
    assert read("a.xlf", content, skipped=skipped) == [("A cat", "Katze"), ("b", "B")]
    reasons = {"fuzzy": 1, "untranslated": 2, "not_translatable": 1, "not_equivalent": 1, "other_language": 1}
    assert skipped == reasons | {"formatting_removed": 1, "unknown_code_removed": 1}


def test_xliff_2_with_a_prefix_read_backwards(read):
    content = """<x:xliff xmlns:x="urn:oasis:names:tc:xliff:document:2.0" srcLang="de" trgLang="en"><x:file><x:unit>
        <x:segment><x:source><x:pc>Ka</x:pc>tze<x:ph/></x:source><x:target>c<x:cp hex="61"/>t</x:target></x:segment>
        <x:ignorable><x:source>-</x:source><x:target>-</x:target></x:ignorable>
        <x:segment state="initial"><x:source>Hund</x:source><x:target>Hund</x:target></x:segment>
    </x:unit></x:file></x:xliff>"""
    assert read("a.xlf", content) == [("cat", "Katze")]


def test_wmt_xml_with_two_references_needs_a_choice(read):
    content = """<dataset><doc><src lang="en"><seg id="1">cat</seg><seg id="2">dog</seg></src>
        <ref lang="de" translator="A"><seg id="2">Hund</seg><seg id="1">Katze</seg></ref>
        <ref lang="de" translator="B"><seg id="1">Kater</seg></ref>
        <hyp lang="de" system="mine"><seg id="1">Maus</seg></hyp></doc></dataset>"""
    with pytest.raises(BadInput, match=r"'A', 'B'\. .*--reference"):
        read("a.xml", content)
    assert read("a.xml", content, reference="A") == [("cat", "Katze"), ("dog", "Hund")]


@pytest.mark.parametrize("unrelated", ["", '<ref lang="fr" translator="A"><seg id="1">chat</seg></ref>'])
def test_wmt_xml_gives_a_systems_output_only_on_request(read, unrelated):
    content = f"""<dataset><doc><src lang="en"><seg id="1">cat</seg></src>{unrelated}
        <hyp lang="de" system="My system"><seg id="1">Maus</seg></hyp></doc></dataset>"""
    with pytest.raises(BadInput, match=r"a\.xml has no reference.*--reference 'My system'"):
        read("a.xml", content)
    assert read("a.xml", content, reference="My system") == [("cat", "Maus")]


def test_sgml_segments_are_matched_by_id(write):
    def pairs(*documents, **options):
        source = '<srcset srclang="any"><doc docid="a"><seg id="1">R&D < 3</seg></doc>\n<DOC docid=b><seg id=1>x</seg>'
        files = [write("s.sgm", source), write("r.sgm", f'<refset trglang="de">{"".join(documents)}</refset>')]
        return [pair[:2] for pair in read_pairs(files, "en", "de", ReadOptions(**options))]

    a, b = (f'<doc sysid="r" docid="{name}"><seg id="1">{text}</seg></doc>' for name, text in ("aA", "bB"))
    assert pairs(b, a) == [("R&D < 3", "A"), ("x", "B")]
    with pytest.raises(BadInput, match=r"s\.sgm, line 2: the other file lacks"):
        pairs(a)
    with pytest.raises(BadInput, match="--reference"):
        pairs(a, b, a.replace('"r"', '"second"'))
    with pytest.raises(BadInput, match="never closed"):
        pairs(a.replace("</seg>", ""), b)
