"""The device's results against the CPU's, which come in float64 from padded attention and PyTorch's optimizers."""

import platform
from collections.abc import Iterable
from contextlib import ExitStack
from importlib.metadata import version
from typing import Any

import torch
from safetensors.torch import load_file
from torch import Tensor, nn
from torch._dynamo.utils import counters

import workers
from benchmarks.gpu.bench import CHECKED, Bench, Run, first_network, objective_of
from benchmarks.interleaving import hardware
from model.kernels.packing import Packed
from model.kernels.ragged import never_pads
from model.transformer import Transformer
from workers.dataset.prepared import PreparedData
from workers.models.folder import WEIGHTS_FILE
from workers.training.plan import Delivery, Observer, TrainingPlan

CPU = torch.device("cpu")
# Relative errors allowed in the loss and in the gradient. Most of the latter is from ReLUs that rounding flips.
TOLERANCES = {"fp32": (1e-5, 5e-3), "bf16": (5e-3, 0.1)}
# A key's bias has no true gradient, and with the paper's epsilon Adam would blow its rounding error up.
STEADY_ADAM = "train.adam_epsilon=1e-4"
# Beside the weights of `base`, this is too little for a whole batch.
CRAMPED_BYTES = 4.5e9


def why_no_gpu() -> str | None:
    return None if torch.cuda.is_available() else f"PyTorch {torch.__version__} finds no GPU that it can use."


def machine(bench: Bench) -> dict[str, Any]:
    about = {"host": hardware(), "system": platform.platform(), "cuda": torch.version.cuda}
    about |= {name: version(name) for name in ("torch", "deepspeed")}
    if bench.is_small:
        return about
    card = torch.cuda.get_device_properties(bench.device)
    return about | {"gpu": card.name, "gigabytes": card.total_memory / 1e9, "capability": f"{card.major}.{card.minor}"}


def flat(tensors: Iterable[Any]) -> Tensor:
    return torch.cat([each.detach().flatten().to(CPU, torch.float64) for each in tensors])


def error(found: Tensor, expected: Tensor) -> float:
    return float((found - expected).norm() / expected.norm())


def exact_loss(run: Run, network: Transformer, step: int) -> float:
    """Leaves the step's gradient in `network`, which is in float64."""
    pairs = run.feed.batches.batch(step)
    sides = (Packed.of(side, CPU) for side in run.feed.sentences(pairs, step))
    loss = objective_of(run.plan, network.eval())(*sides) / run.feed.target_tokens(pairs)
    network.zero_grad()
    loss.backward()
    return loss.item()


def _compared(run: Run, steps: list[int], precision: str) -> dict[str, Any]:
    """At a rate of 0, so that the weights stay."""
    reference, exact, errors = first_network(run.plan).double(), {}, []
    for step in steps:
        if step not in exact:
            exact[step] = exact_loss(run, reference, step), flat(each.grad for each in reference.parameters())
        loss, gradient = exact[step]
        found = run.stepper.take(step, 0.0).loss or 0.0
        errors.append([abs(found / loss - 1), error(flat(each.grad for each in run.network.parameters()), gradient)])
    worst = torch.tensor(errors).amax(0).tolist()
    holds = {
        name: each < most for name, each, most in zip(("loss", "gradient"), worst, TOLERANCES[precision], strict=True)
    }
    return {"loss_error": worst[0], "gradient_error": worst[1], "notices": run.notices, "holds": holds}


def gradients(bench: Bench, precision: str) -> dict[str, Any]:
    run = bench.start(bench.plan("base", *CHECKED, f"train.precision={precision}", "train.compile=false"))
    result = _compared(run, [1], precision)
    if precision == "bf16":
        result["holds"]["unpadded"] = never_pads(run.plan.model, run.feed.longest, bench.device, torch.bfloat16)
    return result


def compiled(bench: Bench) -> dict[str, Any]:
    """Rounded batches through compiled layers. On a GPU, the last round only replays graphs."""
    counters.clear()
    run = bench.start(bench.plan("base", *CHECKED, "train.precision=bf16", "train.compile=true"))
    result = _compared(run, [1, 2, 3, 4, 5, 6] * (1 if bench.is_small else 3), "bf16")
    result["holds"] |= {"is_compiled": not run.notices, "no_graph_break": not counters["graph_break"]}
    return result | compilations(run)


def compilations(run: Run) -> dict[str, int]:
    """Since the counters were cleared. A network needs three."""
    replays = run.stepper.engine.passes and run.stepper.engine.passes.replays
    return {"compilations": counters["stats"]["unique_graphs"], "cuda_graphs": len(replays or ())}


def updates(bench: Bench, stage: int, optimizer: str = "adam") -> dict[str, Any]:
    keys = f"train.zero_stage={stage}", f"train.optimizer={optimizer}", "train.precision=fp32", STEADY_ADAM
    run = bench.start(bench.plan("base", *CHECKED, *keys))
    config, reference = run.plan.train, first_network(run.plan).double()
    matrices = [layer.weight for layer in reference.modules() if isinstance(layer, nn.Linear) and optimizer == "muon"]
    others = [each for each in reference.parameters() if each not in set(matrices)]
    optimizers: list[torch.optim.Optimizer] = [torch.optim.Adam(others, 1e-3, config.adam_betas, config.adam_epsilon)]
    if matrices:
        optimizers.append(torch.optim.Muon(matrices, 1e-3, weight_decay=0, adjust_lr_fn="match_rms_adamw"))
    start = flat(reference.parameters())
    for step in (1, 2):
        run.stepper.take(step, 1e-3)
        exact_loss(run, reference, step)
        for each in optimizers:
            each.step()
    found = error(flat(run.stepper.engine.weights().values()) - start, flat(reference.parameters()) - start)
    # PyTorch's Muon rounds to bfloat16.
    return {"update_error": found, "holds": {"updates": found < (0.2 if matrices else 0.03)}}


def _trained(bench: Bench, plan: TrainingPlan) -> Delivery:
    device = bench.device
    from workers.training.loop import train

    return train(plan, device, Observer())


def resume(bench: Bench) -> dict[str, Any]:
    """Whole runs, with dropout and checkpoints. A GPU's kernels add in no fixed order, so it is near but not exact."""
    keys = [*CHECKED, "model.dropout=0.1", "train.warmup=4", "train.learning_rate=3e-4", "train.average_last=1"]
    keys += STEADY_ADAM, "decode.beam=1", "decode.extra_length=0", f"train.compile={str(not bench.is_small).lower()}"
    weights = []
    for name, steps in (("broken", 4), ("broken", 8), ("straight", 8)):
        plan = bench.plan("base", *keys, f"train.steps={steps}", run=name)
        _trained(bench, plan)
        weights.append(flat(load_file((plan.model_folder / WEIGHTS_FILE).cached()).values()))
    halfway, resumed, straight = weights
    found = error(resumed - halfway, straight - halfway)
    return {"update_error": found, "holds": {"same_weights": found <= (0 if bench.is_small else 0.2)}}


def search(bench: Bench) -> dict[str, Any]:
    """Trains `quickstart`, which learns its grammar in seconds, and translates with it on the device and the CPU."""
    brief = ("train.steps=8", "train.average_last=1") if bench.is_small else ()
    plan = bench.plan("quickstart", "train.zero_stage=1", *brief, "train.validate_every=1000", run="search")
    bleu = _trained(bench, plan).metrics["dev_bleu"]
    sources = [each.source for each in plan.held_out(PreparedData.at(plan.data_folder), "dev")]
    models = (workers.load(plan.model_folder.cached(), device, "pytorch") for device in (bench.device_type, "cpu"))
    ours, theirs = ([each.text for each in model.search(sources[:200], model.decode)] for model in models)
    same = sum(a == b for a, b in zip(ours, theirs, strict=True)) / len(ours)
    # Rounding can flip a near tie.
    holds = {"same_translations": same >= 0.98} | ({} if bench.is_small else {"has_learned": bleu > 80})
    return {"dev_bleu": bleu, "share_as_on_the_cpu": same, "holds": holds}


def out_of_memory(bench: Bench) -> dict[str, Any]:
    """Only a GPU's allocator can be given a limit, so on a CPU a hook raises its error."""

    def refuse_many_rows(_: nn.Module, inputs: tuple[Tensor]) -> None:
        if len(inputs[0]) > run.plan.train.batch_tokens * 2 // 3:
            raise torch.OutOfMemoryError

    run = bench.start(bench.plan("base", "train.micro_batch_tokens=65536", timed=True))
    with ExitStack() as limits:
        if bench.is_small:
            run.network.embedding.register_forward_pre_hook(refuse_many_rows)
        else:
            torch.cuda.empty_cache()
            total = torch.cuda.get_device_properties(bench.device).total_memory
            torch.cuda.set_per_process_memory_fraction(min(1.0, (torch.cuda.memory_reserved() + CRAMPED_BYTES) / total))
            limits.callback(torch.cuda.set_per_process_memory_fraction, 1.0)
        losses = [run.stepper.take(step, 1e-4).loss for step in (1, 2, 3)]
    tokens = run.stepper.micro_batch_tokens
    holds = {"halved": tokens < run.plan.train.batch_tokens, "went_on": None not in losses}
    return {"micro_batch_tokens": tokens, "notices": run.notices, "holds": holds}
