import pytest

import workers
from tests.orchestrator.serving.local import endpoint, served
from tests.toy import untrained_model


@pytest.fixture(scope="session")
def toy_translators(tmp_path_factory):
    folder = tmp_path_factory.mktemp("served")
    return [workers.load(untrained_model(folder / str(seed), seed), "cpu", "pytorch") for seed in (0, 1)]


@pytest.fixture(scope="session")
def translator(toy_translators):
    return toy_translators[0]


@pytest.fixture(scope="module")
def local(translator):
    with endpoint({served("toy"): translator}) as client:
        yield client
