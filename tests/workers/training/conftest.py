from functools import partial

import pytest

from tests.training import toy_plan


@pytest.fixture
def plan(tmp_path):
    return partial(toy_plan, tmp_path)
