import json

import pytest
import yaml
from hypothesis import given
from lxml import etree
from translate.storage import aresource, properties

from tests.workers.documents.answers import AWKWARD, with_word


def capitals(template):
    """A source and its translation, from a text that has its words between guillemets."""
    parts = template.replace("»", "«").split("«")
    return "".join(parts), "".join(part.upper() if index % 2 else part for index, part in enumerate(parts))


@pytest.mark.parametrize(
    ("name", "template"),
    [
        (
            "en.json",
            '{"dog" : "«a dog sees» {{name}}",\n\t"n": [1.50, 1e3, null, true, "«a cat»", ""],\n'
            ' "dog": {"url": "https:\\/\\/example.org", "b": "«see» $t(common.dog) «and» @:a.b"},\n'
            ' "c": "<p>«a dog» &amp; <code>cat</code></p>", "d": "{n, plural, one {# «dog»} other {# «dogs»}}"}',
        ),
        ("messages.json", '{"a": {"message": "«a dog for» $WHO$", "placeholders": {"who": {"content": "a man"}}}}'),
        ("en.json", '{"error": {"message": "«a dog»", "description": "«a cat»"}}'),
        ("app.arb", '{"a": "«a dog»", "@a": {"description": "a cat", "placeholders": {"n": {"type": "int"}}}}'),
        (
            "a.yaml",
            "# a dog\nbase: &base\n  plain: «a dog sees» %{name}  # a cat\n  'a key': &pet '«a cat»'\n"
            "other:\n  <<: *base\n  pet: *pet\n  flags: [no, 1.0, ~, 2020-01-01, :year, «a dog»]\n"
            "  secret: !vault dog\n"
            '  quoted: "«a dog»"\n  literal: |- # kept\n    «A dog.»\n\n    «A cat.»\n\n'
            "  folded: >\n    «A dog.»\n\n    «A cat.»\n"
            "---\n- «a man»\n",
        ),
        (
            "strings.xml",
            '<?xml version="1.0" encoding="utf-8"?>\n<!-- a dog -->\n'
            '<resources xmlns:xliff="urn:oasis:names:tc:xliff:document:1.2">\n'
            '  <string name="a" translatable="false">a dog</string>\n  <string name="b">@string/a-dog</string>\n'
            '  <string name="c">«The dog»\\\'«s» <b>«red»</b> «ball» &amp; %1$s.\\n«A cat.»</string>\n'
            '  <string name="d">«See» <xliff:g id="n" example="5">the %d</xliff:g> «dogs»</string>\n'
            '  <string name="e"><![CDATA[«See» <a href="x">«the dog»</a>]]></string>\n'
            '  <string-array name="f"><item>«a cat»</item></string-array>\n  <color name="g">red</color>\n'
            '  <plurals name="h"><item quantity="one">%d «dog»</item>'
            '<item quantity="other">%d «dogs»</item></plurals>\n'
            "</resources>\n",
        ),
        (
            "Localizable.strings",
            '/* "a" = "dog"; */\n"a dog" = "«a» \\"«dog»\\" «sees» %@";\n// a cat\nkey="«A cat.»\\n«A dog.»" ;\n',
        ),
    ],
    ids=lambda value: value if len(value) < 20 else "",
)
def test_only_the_words_change(translate, name, template):
    source, expected = capitals(template)
    assert translate(source, name) == expected
    assert translate(source, name, str) == source


def test_a_file_that_names_its_language_names_the_target(translate):
    assert translate("en:\n  en: dog\n", "en.yml") == "de:\n  en: DOG\n"
    assert translate("en: dog\nfr: cat\n", "names.yml") == "en: DOG\nfr: CAT\n"
    assert translate('{"@@locale": "en"}', "app.arb", target="pt-BR") == '{"@@locale": "pt_BR"}'


def test_a_yaml_block_may_begin_with_a_tab():
    assert with_word("a: |\n  \tdog\n", "a.yml", "dog", "Hund") == "a: |\n  \tHund\n"


def test_an_xcode_variable_stays_whole(translate):
    assert "$(PRODUCT_NAME)" in translate(
        '"a" = "$(PRODUCT_NAME) sees the dog";', "InfoPlist.strings", lambda _: "Lauf"
    )


def test_escapes_are_read_as_the_platform_reads_them(translate):
    assert translate('"a" = "caf\\U00e9 \\UD83D\\UDC15";\n"dog";', "a.strings") == '"a" = "CAFÉ 🐕";\n"dog" = "DOG";'
    string = '<resources><string name="a">{}</string></resources>'.format
    assert translate(string('\n  "it\'s a "  caf\\u00e9\\u0020\n'), "a.xml") == string("IT\\'S A CAFÉ\\u0020")


@given(AWKWARD)
def test_any_translation_stays_text_in_json_and_yaml(text):
    assert json.loads(with_word('{"dog": "dog"}', "a.json", "dog", text)) == {"dog": text}
    source = "a: dog\nb: 'dog'\nc: [dog, {k: dog}]\nd: |\n  dog\n  x\ne: >- # c\n  dog\n\nf:\n- &x dog\n- *x\n"
    expected = {"a": text, "b": text, "c": [text, {"k": text}], "d": f"{text}\nx\n", "e": text, "f": [text, text]}
    assert yaml.safe_load(with_word(source, "a.yml", "dog", text)) == expected


@given(AWKWARD)
def test_any_translation_stays_text_for_android_and_apple(text):
    written = with_word('<resources><string name="a">dog</string></resources>', "a.xml", "dog", text)
    [element] = etree.fromstring(written)
    assert not len(element) and element.text[0] not in "@?"
    if not {"<", "&", ">"} & set(text):  # the toolkit gives those as XML
        assert aresource.AndroidResourceFile.parsestring(written.encode()).units[0].target == text
    written = with_word('"a" = "dog";\n', "a.strings", "dog", text)
    assert json.loads(written.removeprefix('"a" = ').removesuffix(";\n")) == text
    assert [unit.name for unit in properties.stringsutf8file.parsestring(written.encode()).units] == ["a"]
