from functools import cache
from types import SimpleNamespace

import pytest

import workers
from tests.public_models import FAMILIES, tiny_model


@pytest.fixture(scope="session")
def tiny(tmp_path_factory):
    @cache
    def of(family):
        folder = tmp_path_factory.mktemp("public") / family
        model, tokenizer = tiny_model(family, folder)
        ours = workers.load(folder, "cpu", source="en", target="de")
        return SimpleNamespace(family=family, folder=folder, model=model, tokenizer=tokenizer, ours=ours)

    return of


@pytest.fixture(params=FAMILIES)
def public(request, tiny):
    return tiny(request.param)
