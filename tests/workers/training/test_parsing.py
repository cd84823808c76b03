import pytest

import workers
from orchestrator.spec.job import job_from
from tests.training import plan_of, train_on_rank
from tests.trees import parsing_job


@pytest.mark.slow
@pytest.mark.parametrize(
    # A step of stage 3 costs much the same at any size.
    "train",
    [{"zero_stage": 2}, {"zero_stage": 3, "optimizer": "adam", "steps": 70, "batch_tokens": 1000}],
)
def test_a_sharded_parser_learns_a_tiny_grammar(ranks, tmp_path, train):
    plan = plan_of(job_from(parsing_job(tmp_path, **train)), tmp_path)
    delivery, _ = ranks(2).run(train_on_rank, plan)
    assert delivery.metrics["dev_f1"] > 90
    tree = workers.load(plan.model_folder.path, "cpu").translate("the dog sees the old cat.")
    assert tree == "(TOP (S (NP (XX the) (XX dog)) (VP (XX sees) (NP (XX the) (XX old) (XX cat))) (XX .)))"
