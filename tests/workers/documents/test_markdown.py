import html

import pytest
from hypothesis import given, settings
from markdown_it import MarkdownIt

from tests.workers.documents.answers import AWKWARD, with_word
from tests.workers.documents.test_locale_files import capitals

render = MarkdownIt().enable(["table", "strikethrough"]).render

PAGE = """---
title: a dog
---
# «The café» {#cafe}

«The» **«red»** _«dog»_ «sees» `a cat` «and» [«the man»](http://a.org/man "a title").[^1]
«It costs» 5 \\* 3 &copy; <https://a.org> «or» https://a.org/a_b_c~d «and» {{ site_name }}.

> [!NOTE]
> «The dog runs to the»
> «red car.»\\
> «A cat.»

1. [x] ![«a dog»](dog.png) «A» <kbd>Ctrl</kbd> «key» <script>dog()</script>
   - «A» [«cat»][pet]

| «Name» | «Use» |
|:-----|----:|
| `a\\|b` | «dog» \\| «cat» |

```python
print("a dog")
```

    a cat

!!! note
    «A dog runs.»

<p align="center">«A cat»</p>

---
«A man»

---

[pet]: http://a.org/cat
[^1]: «A dog.»
"""


def test_only_the_prose_changes(translate):
    source, expected = capitals(PAGE)
    assert translate(source, "a.md") == expected
    assert translate(source, "a.md", str) == source


@pytest.mark.parametrize(
    "kept",
    [
        "---\n\nlayout: dog\n---",
        "{% highlight py %}\nprint(dog)\n\n# dog\n\n<p>dog</p>\n\n{% endhighlight %}",
        "{{< highlight go >}}\nfunc dog()\n{{< /highlight >}}",
        "!!! example\n    ```py\n    import dog\n\n    dog()\n    ```",
    ],
)
def test_a_site_generators_code_and_front_matter_stay(kept):
    assert with_word(f"{kept}\n\ndog\n", "a.md", "dog", "Hund") == f"{kept}\n\nHund\n"


def test_prose_after_a_rule_or_an_unclosed_highlight_is_translated():
    page = "---\n\nA dog\n\n---\n\n{% highlight py %}\ndog\n"
    assert with_word(page, "a.md", "dog", "Hund") == page.replace("dog", "Hund")


def test_emphasis_and_links_follow_their_words_across_lines(translate, reverse):
    written = translate("- the *red* dog\n  sees [cars]\n\n[cars]: /cars\n", "a.md", reverse)
    assert translate.seen == ["the red dog sees cars"]
    assert render(written).split() == [
        "<ul>",
        "<li><a",
        'href="/cars">CARS</a>',
        "SEES",
        "DOG",
        "<em>RED</em>",
        "THE</li>",
        "</ul>",
    ]


def test_a_short_translation_does_not_split_its_paragraph(translate):
    assert translate("> The dog\n> runs to\n> the car\n\n`x`\n", "a.md", lambda _: "Lauf") == "> Lauf\n\n`x`\n"


@pytest.mark.parametrize(
    "page",
    [
        "dog",
        "# dog",
        "- a\n  dog b",
        "a **dog**s",
        "dog[a](b)dog",
        "[a dog b](c)",
        "|a|\n|-|\n|dog|",
        "`a` dog\n\n[x]: b",
    ],
)
@settings(max_examples=40)
@given(text=AWKWARD)
def test_any_translation_stays_text(page, text):
    written, expected = render(with_word(page, "a.md", "dog", text)), render(page).replace("dog", html.escape(text))
    assert written.split() == expected.replace("&#x27;", "'").split()
