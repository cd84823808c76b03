import pytest


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("**Is the dog red?**", "**Hund?**"),
        ("_Is the dog red?_", "_Hund?_"),
        ('("A dog runs.")', '("Hund.")'),
        ("“A dog runs. A man sits.”", "„Hund. Hund.“"),
        ("Your name *", "Hund *"),
        ("| Dogs | Red cars |", "| Hund | Hund |"),
        (r"A dog runs.\nA man sits\n\nDogs:\t%d\n", r"Hund.\nHund\n\nHund:\t%d\n"),
    ],
)
def test_marks_around_and_between_sentences_are_copied(literate, text, expected):
    assert literate(lambda _: "Hund.").ask(text).text == expected


@pytest.mark.parametrize("text", ['"Run" and "sit"', "(a dog) and (a man)", 'The car is 5"', "It is 5 · 3 dogs."])
def test_marks_that_belong_to_the_sentence_reach_the_model(literate, text):
    translator = literate()
    translator.ask(text)
    assert [len(source.rstrip(".")) for source in translator.engine.sources] == [len(text.rstrip("."))]
