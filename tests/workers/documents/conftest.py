import pytest

from tests.workers.translation.conftest import exact_attention, literate  # noqa: F401
from workers.documents.document import Document
from workers.translation.source.segments import NAMES


def shouted(text):
    return " ".join(word if word.strip('.,!?:"()') in NAMES else word.upper() for word in text.split())


@pytest.fixture
def translate(literate, exact_attention):  # noqa: F811
    """Through the real pipeline, with an engine that writes in capitals unless it is given a script."""

    def run(content, name, script=shouted, target="de", memory=None, **options):
        translator = literate(script, target=target)
        document = Document(content.encode() if isinstance(content, str) else content, name, "en", target, **options)
        plans = [translator.plan(request) for request in document.requests]
        plans = list(map(memory.applied, plans)) if memory else plans
        written = document.write(translator.translate_plans(plans, translator.decode, 1, 32)).content
        run.seen = translator.engine.sources
        return written.decode() if isinstance(content, str) else written

    return run


@pytest.fixture
def reverse():
    return lambda text: " ".join(shouted(text).split()[::-1])
