import re

import pytest
from hypothesis import given
from lxml import etree
from translate.storage import xliff, xliff2

from tests.workers.documents.answers import AWKWARD, with_word
from workers.base.errors import BadInput


def first(units, languages='source-language="en"'):
    return (
        '<xliff xmlns="urn:oasis:names:tc:xliff:document:1.2" version="1.2">'
        f'<file original="a" datatype="html" {languages}><body>{units}</body></file></xliff>'
    )


def second(units):
    root = '<xliff xmlns="urn:oasis:names:tc:xliff:document:2.0" version="2.0" srcLang="en">'
    return f'{root}<file id="f">{units}</file></xliff>'


def unit(source, rest="", attributes=""):
    return f'<trans-unit id="1"{attributes}><source>{source}</source>{rest}</trans-unit>'


def targets(written):
    return re.findall("<target[^>]*>(.*?)</target>", written, re.DOTALL)


def test_only_untranslated_units_are_filled_and_marked(translate):
    done = [
        unit("dog", "<target>Hund</target>"),
        unit("dog", '<target state="translated">dog</target>'),
        unit("dog", '<target state="new">Köter</target>'),
        unit("dog", '<target state="final"/>'),
        unit("dog", "", ' translate="no"'),
        f'<group translate="no">{unit("dog")}</group>',
    ]
    todo = [
        unit("cat", "<note>A pet</note>"),
        unit("cat", "<target/>"),
        unit("cat", '<target state="new">cat</target>'),
    ]
    written = translate(first("".join(done + todo)), "a.xlf")
    target = '<target state="needs-review-translation">CAT</target>'
    filled = [unit("cat", target + "<note>A pet</note>"), unit("cat", target), unit("cat", target)]
    assert written == first("".join(done + filled), 'source-language="en" target-language="de"')
    assert [each.isreview() for each in xliff.xlifffile.parsestring(written.encode()).units[-3:]] == [True] * 3


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ('the <g id="1">red</g> car', 'CAR <g id="1">RED</g> THE'),
        (
            'the <bpt id="1">&lt;b&gt;</bpt>red<ept id="1">&lt;/b&gt;</ept> car',
            'CAR <bpt id="1">&lt;b&gt;</bpt>RED<ept id="1">&lt;/b&gt;</ept> THE',
        ),
        ('<x id="1"/> sees cars', 'CARS SEES <x id="1"/>'),
        ('<ph id="1">%s</ph> sees <ph id="2">%d</ph> cars', 'CARS <ph id="1">%s</ph> SEES <ph id="2">%d</ph>'),
        ('red car<x id="1" ctype="lb"/>big dog', 'CAR RED<x id="1" ctype="lb"/>DOG BIG'),
        (
            '<x id="START_BOLD_TEXT"/>red<x id="CLOSE_BOLD_TEXT"/> car',
            'CAR <x id="START_BOLD_TEXT"/>RED<x id="CLOSE_BOLD_TEXT"/>',
        ),
        ('<mrk mtype="protected">red car</mrk> runs', 'RUNS <mrk mtype="protected">red car</mrk>'),
        ('&lt;b&gt;red&lt;/b&gt; <g id="1">car</g>', '<g id="1">CAR</g> &lt;b&gt;RED&lt;/b&gt;'),
    ],
)
def test_inline_codes_follow_their_words(translate, reverse, source, expected):
    assert targets(translate(first(unit(source)), "a.xlf", reverse)) == [expected]


def test_a_segmented_unit_is_filled_segment_by_segment(translate):
    marks = '<mrk mtype="seg" mid="1">{}</mrk> <mrk mtype="seg" mid="2">{}</mrk>'.format
    segmented = f"<seg-source>{marks('A dog.', 'A cat.')}</seg-source>"
    units = unit("A dog. A cat.", segmented) + unit(
        "A dog. A cat.", f"{segmented}<target>{marks('Ein Hund.', '')}</target>"
    )
    assert targets(translate(first(units), "a.xlf")) == [marks("A DOG.", "A CAT."), marks("Ein Hund.", "A CAT.")]


def test_version_2(translate, reverse):
    units = (
        '<unit id="1"><originalData><data id="d">%d</data></originalData>'
        '<segment><source><pc id="2"><ph id="1" dataRef="d"/> red cars</pc> run</source></segment>'
        '<segment state="final"><source>dog</source><target>Hund</target></segment></unit>'
        '<unit id="2" translate="no"><segment><source>cat</source></segment></unit>'
    )
    written = translate(second(units), "a.xliff", reverse)
    assert targets(written) == ['RUN <pc id="2">CARS RED <ph id="1" dataRef="d"/></pc>', "Hund"]
    assert translate.seen == ["5 red cars run"]
    read = xliff2.Xliff2File.parsestring(written.encode())
    assert read.gettargetlanguage() == "de"
    assert [each.isfuzzy() for each in read.units] == [True, False, False]


def test_languages_must_be_the_models(translate):
    for languages in ('source-language="fr"', 'source-language="en" target-language="fr"'):
        with pytest.raises(BadInput, match="-language: it is 'fr', and the model translates en to de"):
            translate(first(unit("dog"), languages), "a.xlf")
    with pytest.raises(BadInput, match="xml:lang on line 1: it is 'fr'"):
        translate(first(unit("dog", '<target xml:lang="fr">chien</target>')), "a.xlf")
    template = first(unit("dog", "<target>dog</target>"), 'source-language="en" target-language="en"')
    assert 'target-language="de"' in (written := translate(template, "a.xlf")) and targets(written) == ["DOG"]


def test_a_template_is_filled_whatever_its_state_and_may_have_an_empty_unit():
    segment = '<unit id="1"><segment state="final"><source>{0}</source><target>{0}</target></segment></unit>'.format
    template = second(segment("dog") + segment(" ")).replace('srcLang="en"', 'srcLang="en" trgLang="en"')
    assert targets(with_word(template, "a.xlf", "dog", "Hund")) == ["Hund", " "]


def test_no_entity_is_loaded(translate, tmp_path):
    (tmp_path / "private").write_text("password")
    doctype = f'<!DOCTYPE xliff [<!ENTITY e SYSTEM "{(tmp_path / "private").as_uri()}">]>'
    assert targets(translate(doctype + first(unit("a dog &e; runs")), "a.xlf")) == ["A DOG &e; RUNS"]


@given(AWKWARD)
def test_any_translation_stays_text(text):
    written = with_word(first(unit("dog") + unit('dog<g id="1">dog</g>')), "a.xlf", "dog", text)
    assert [list(each.itertext()) for each in etree.fromstring(written).iter("{*}target")] == [[text], [text, text]]
