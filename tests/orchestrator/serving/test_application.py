import pytest

from orchestrator.serving.application import build
from workers.base.errors import BadInput


def test_a_config_file_needs_a_key_or_the_opt_out_and_known_arguments():
    with pytest.raises(BadInput, match=r"TRANSDUCE_API_KEY.*allow_unauthenticated: true"):
        build({"models": ["en-de"]})
    with pytest.raises(BadInput, match="max_replica is not a known key"):
        build({"models": ["en-de"], "max_replica": 3})
