import html
import re
from xml.etree import ElementTree

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from workers.translation.results import UNFINISHED_WARNING

LEAVES = ["one ", "two", " Six. ", "\n", "{a} ", "%s ", "🐈", "&amp; ", "&#160;", "<br/>", "<img/>", "<!--c-->"]
LEAVES += ["<code>x &lt; y</code>", " four five "]
NAMES = ["b", "i", "a", "span", "p", 'a href="%s"']


def element(name, content):
    return f"<{name}>{content}</{name.split()[0]}>"


PAGES = st.recursive(
    st.sampled_from(LEAVES),
    lambda inner: st.builds(element, st.sampled_from(NAMES), inner) | st.lists(inner, max_size=6).map("".join),
    max_leaves=16,
)
OUTPUTS = st.lists(st.sampled_from([*"<>&. ", "Tom", "Bob", "eins ", "zwei ", "</b>", "<script>", "{a}", "<!--"])).map(
    "".join
)


def shape(node):
    """Who is inside whom, whatever their order."""
    return node.tag, sorted(node.attrib.items()), sorted(map(shape, node))


@settings(max_examples=200)
@given(st.lists(PAGES, min_size=1, max_size=4).map("".join), OUTPUTS)
def test_whatever_the_model_writes_the_page_keeps_its_tree(scripted, page, output):
    result = scripted(lambda _: output).ask(page, format="html").text
    assert shape(ElementTree.fromstring(element("r", result))) == shape(ElementTree.fromstring(element("r", page)))
    for kept in ("{a}", "🐈", "&#160;", "<!--c-->", "<code>x &lt; y</code>"):
        assert result.count(kept) == page.count(kept)
    assert re.findall('"%s|%s', result) == re.findall('"%s|%s', page)


@settings(max_examples=150)
@given(st.lists(st.sampled_from([*LEAVES, "<b>", "</b>", "<i>", "</i>", "<p>", "</p>", "< ", "<a x='>'>"])), OUTPUTS)
def test_broken_nesting_comes_back_with_the_same_tags(scripted, parts, output):
    page, tag = "".join(parts), re.compile(r"<a x='>'>|<[/!\w][^>]*>")
    assert sorted(tag.findall(scripted(lambda _: output).ask(page, format="html").text)) == sorted(tag.findall(page))


@pytest.mark.parametrize(
    ("page", "expected"),
    [
        ("<b>red</b> car", "CAR <b>RED</b>"),
        ("a <b>red</b> <i>fast car</i> goes", "GOES <i>CAR FAST</i> <b>RED</b> A"),
        ('<p><a href="x">see <b>{it}</b> now</a> please</p>', '<p>PLEASE <a href="x">NOW <b>{it}</b> SEE</a></p>'),
        ("run <code>ls -l</code> here now", "NOW HERE <code>ls -l</code> RUN"),
        ("<b>H</b>ello world", "WORLD <b>HELLO</b>"),
        ("<a>one two</a><a>six</a>", "<a>TWO ONE</a><a>SIX</a>"),
    ],
)
def test_tags_follow_their_words(reverser, page, expected):
    assert reverser.ask(page, format="html").text == expected


def test_a_line_wrap_ends_no_sentence_but_a_block_or_break_does(scripted):
    translator = scripted()
    result = translator.ask("<p>A dog\r\n runs. Six<br>two</p>\r\n<ul><li>one<li>four</ul>", format="html")
    assert translator.engine.sources == ["A dog runs.", "Six", "two", "one", "four"]
    assert result.text == "<p>A DOG RUNS. SIX<br>TWO</p>\r\n<ul><li>ONE<li>FOUR</ul>"


@pytest.mark.parametrize(
    "kept",
    [
        "<!DOCTYPE html><!-- a <b> note -->",
        '<script>if (a<b) say("</p>one")</script>',
        "<STYLE>p > b { color: red }</STYLE >",
        "<pre>one\n  two <pre>six</pre> four</pre>",
        "<div translate=no><div>one</div> two</div>",
        "<span class='a notranslate'>one</span>",
        '<li translate="no">one<ul><li>two</ul><li>',
        "<div><code>left open</div>",
        '<img src="one > two" data-title=\'translate="no"\'>',
        '<img alt="one" translate="no"><link title="one"><input name="a" type="submit" value="one">',
    ],
)
def test_what_is_not_prose_is_left_alone(scripted, kept):
    result = scripted().ask(f"<p>before</p>{kept}<p>after</p>", format="html")
    assert (result.text, result.warnings) == (f"<p>BEFORE</p>{kept}<p>AFTER</p>", [])


@pytest.mark.parametrize("rest", ['<a href="x>one', "<!-- one > two", "<script>one", "<code>one<p>two", "<b"])
def test_what_is_never_closed_is_copied_to_the_end_and_flagged(scripted, rest):
    result = scripted().ask(f"six {rest}", format="html")
    assert (result.text, result.warnings) == (f"SIX {rest}", [UNFINISHED_WARNING])


@pytest.mark.parametrize(
    "page",
    [
        "<span>Two child</span><span>ren are playing in the </span><span>snow.</span>",
        '<span class="drop">T</span>wo children are playing in the snow.',
        "&lrm;Two chil&shy;dren are play<wbr>ing in the&nbsp;snow.",
        '<span>Two </span><span style="color:red">children</span><font> are playing</font> in the snow.',
    ],
)
def test_a_sentence_runs_across_inline_elements(literate, page):
    translator = literate()
    result = translator.ask(f"<p>{page}</p>", format="html").text
    assert translator.engine.sources == ["Two children are playing in the snow."]
    assert sorted(re.findall("<.*?>", result)) == sorted(re.findall("<.*?>", f"<p>{page}</p>"))


@pytest.mark.parametrize(
    ("page", "expected"),
    [
        ('<img src="a" alt="a dog">', '<img src="a" alt="A DOG">'),
        ("<INPUT Placeholder=name aria-label='your name'>", "<INPUT Placeholder=\"NAME\" aria-label='YOUR NAME'>"),
        ('<p>see <a href="a" title="a dog">this</a></p>', '<p>SEE <a href="a" title="A DOG">THIS</a></p>'),
        ('<meta name="Description" content="a dog">', '<meta name="Description" content="A DOG">'),
        ('<meta name="viewport" content="a dog">', '<meta name="viewport" content="a dog">'),
        ('<html lang="en-US"><p lang=en>one</p></html>', '<html lang="de"><p lang=de>ONE</p></html>'),
        ("<html><p>one</p></html>", '<html lang="de"><p>ONE</p></html>'),
        ('<p>say <i lang="fr">oui</i></p>', '<p>SAY <i lang="fr">oui</i></p>'),
    ],
)
def test_what_a_reader_sees_of_the_attributes_is_translated_and_the_language_is_set(
    scripted, exact_attention, page, expected
):
    assert scripted(lambda text: text.upper().replace("TOM", "Tom")).ask(page, format="html").text == expected


@given(st.text("\"'<>&= ax", min_size=1))
def test_the_model_cannot_leave_an_attribute(scripted, output):
    result = scripted(lambda _: output).ask("""<img alt="one" title='two'/>""", format="html").text
    values = ElementTree.fromstring(result).attrib
    assert {name: value.split() for name, value in values.items()} == dict.fromkeys(["alt", "title"], output.split())


def test_a_page_in_a_script_that_runs_from_the_right_says_so(literate):
    assert literate(target="ar").ask("<html></html>", format="html").text == '<html lang="ar" dir="rtl"></html>'


def test_the_model_reads_characters_and_the_page_keeps_its_entities(reverser):
    page = "caf&eacute; &amp; R&amp;D &euro; http://a.example/?b&amp;c"
    reverser.engine.script = str
    assert reverser.ask(page, format="html").text == page
    assert reverser.engine.sources[0].startswith("café & R&D € ")
    for spaced in ("one&nbsp;two six", "one <img> two six"):
        assert reverser.ask(spaced, format="html").text == spaced


def test_the_models_output_and_the_glossarys_terms_stay_text(scripted):
    result = scripted(lambda _: "<script>a&b</script>").ask("<p>one</p>two", format="html", glossary={"two": "<i>"})
    assert result.text == f"<p>{html.escape('<script>a&b</script>')}</p>&lt;i&gt;"


@pytest.mark.parametrize(
    "page", ["one " + "<b>" * 3000 + "two" + "</b>" * 3000 + " six", "one " + "<i></i>" * 3000 + "six"]
)
def test_depth_and_number_of_tags_are_bounded_only_by_the_texts_length(reverser, page):
    result = reverser.ask(page, format="html").text
    assert re.findall("<.*?>", result) == re.findall("<.*?>", page)


@pytest.mark.parametrize(
    "number",
    [
        *["10<sup>6</sup>", "1<sup>st</sup>", "m<sup>2</sup>", "H<sub>2</sub>O", "$19<span class=cents>99</span>"],
        *["<del>20</del><ins>15</ins>", "<span>19</span><span>99</span>"],
    ],
)
def test_a_number_whose_meaning_is_in_its_tags_stays_whole(literate, number):
    result = literate(lambda _: "Ein Mann.").ask(f"<p>A man has {number} dogs.</p>", format="html").text
    assert result.count(number) == 1
    assert re.findall(r"\d+", result) == re.findall(r"\d+", number)


@pytest.mark.parametrize("page", ["{}<span class=badge>3</span>", "<b>{}</b><i>12</i>", "<span>3</span>{}"])
def test_a_count_beside_a_label_is_no_part_of_its_word(literate, page):
    assert literate(lambda _: "Hunde").ask(page.format("Dogs"), format="html").text == page.format("Hunde")
