import pytest
import torch
from torch.utils.flop_counter import FlopCounterMode

from jobs.files.job_files import load_job
from model import Transformer, TransformerConfig
from model.kernels import chunked_loss
from model.kernels.packing import Packed
from model.loss import Objective
from tests.command import transduce, transduce_json
from tests.needs import need_program
from workers.training import estimate
from workers.training.train_config import TrainConfig

SHAPE = {"vocab_size": 500, "encoder_layers": 2, "decoder_layers": 3, "d_model": 64, "d_ff": 160, "heads": 2}
LENGTH = estimate.SENTENCE_TOKENS


def batch(sentences=8):
    return Packed.of([[1] * (LENGTH - 1)] + [[1] * LENGTH] * (sentences - 1), torch.device("cpu"))


@pytest.mark.parametrize("is_bf16", [False, True])
@pytest.mark.parametrize("change", [{}, {"norm": "pre"}, {"dropout": 0.0}, {"attention": "additive"}])
def test_activations_are_what_pytorch_keeps_for_the_backward_pass(change, is_bf16):
    need_program("cc")
    config = TransformerConfig(**SHAPE | change)
    objective = Objective(Transformer(config), 1, 0.1)

    def kept(sentences):
        storages = {}

        def note(tensor):
            storages[tensor.untyped_storage().data_ptr()] = tensor.untyped_storage()
            return tensor

        with torch.autograd.graph.saved_tensors_hooks(note, lambda t: t), torch.autocast("cpu", enabled=is_bf16):
            objective(batch(sentences), batch(sentences))
        return sum(storage.nbytes() for storage in storages.values())

    # The difference leaves out the weights.
    per_token = (kept(4) - kept(2)) / (2 * LENGTH)
    assert estimate.activation_bytes(config, is_bf16, "cpu") == pytest.approx(per_token, rel=0.1)


@pytest.mark.parametrize("consistency", [0, 1])
def test_flops_are_those_that_pytorch_counts(consistency):
    config = TransformerConfig(**SHAPE)
    # PyTorch does not count its fused attention on a CPU, nor oneDNN's products, which are only of float32.
    with FlopCounterMode(display=False) as counter, torch.nn.attention.sdpa_kernel(torch.nn.attention.SDPBackend.MATH):
        Objective(Transformer(config).double(), 1, 0.1, consistency)(batch(), batch()).backward()
    estimated = estimate.step_flops(config, TrainConfig(batch_tokens=8 * LENGTH, consistency=consistency))
    assert estimated == pytest.approx(counter.get_total_flops(), rel=0.02)


def test_the_estimate_uses_the_losss_own_chunks():
    assert (estimate.CHUNK_LOGITS["cpu"], estimate.CHUNK_LOGITS["gpu"], estimate.MIN_CHUNK_ROWS) == (
        chunked_loss.CPU_CHUNK_LOGITS,
        chunked_loss.GPU_CHUNK_LOGITS,
        chunked_loss.MIN_CHUNK_ROWS,
    )


def test_each_key_moves_the_estimate_the_right_way():
    def total(device="gpu", **keys):
        train = TrainConfig(**{"workers": 4, "zero_stage": 2, "precision": "fp32"} | keys)
        return estimate.worker_memory(load_job("big").network_config(), train, device).total

    assert total(zero_stage=0) > total(zero_stage=1) > total()
    assert total() > max(total(workers=6), total(micro_batch_tokens=1024), total(precision="bf16"))
    assert total(zero_stage=0, micro_batch_tokens=4096) == total(zero_stage=0, micro_batch_tokens=4096, workers=2)
    assert total() == total(micro_batch_tokens=10**6) == total(micro_batch_tokens=25_000 // 4)


def test_a_gpu_begins_with_its_whole_share_if_that_fits():
    def passes(gigabytes, *keys):
        job = load_job("big", keys)
        return -(-25_000 // estimate.first_micro_batch_tokens(job.network_config(), job.train, gigabytes * 10**9))

    assert passes(80) == 1 < passes(24) < passes(16)
    assert passes(0) == 7 and passes(16, "train.micro_batch_tokens=25000") == 1


@pytest.mark.parametrize(
    ("keys", "on_gpu", "on_cpu"),
    [
        ({}, True, False),
        ({"steps": 500}, False, False),
        ({"steps": None, "minutes": 1}, False, False),
        ({"steps": 1, "compile": True}, True, True),
        ({"compile": False}, False, False),
        ({"zero_stage": 2, "compile": True}, False, False),
    ],
)
def test_long_runs_on_a_gpu_are_compiled(keys, on_gpu, on_cpu):
    model, train = TransformerConfig(**SHAPE), TrainConfig(**keys)
    assert [estimate.compiles(model, train, device) for device in ("gpu", "cpu")] == [on_gpu, on_cpu]


@pytest.mark.slow
def test_a_dry_run_estimates_for_each_device_that_the_job_could_get():
    result = transduce_json("train", "base", "train.gpus_per_worker=null", "--dry-run")
    assert {device: memory["precision"] for device, memory in result["memory_per_worker"].items()} == {
        "cpu": "fp32",
        "gpu": "bf16",
    }
    assert result["training_flops"] == pytest.approx(6 * 63e6 * 25_000 * 100_000, rel=0.05)
    text = transduce("train", "cpu-quick", "train.gpus_per_worker=0", "--dry-run").stdout
    assert "CPU, fp32" in text and "GPU," not in text and "FLOPs a step\n" in text
