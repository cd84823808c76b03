"""What a job will take, from its configuration alone: memory for each worker, and FLOPs. Imports no PyTorch."""

from dataclasses import asdict, dataclass
from typing import Literal

from model.config import TransformerConfig
from workers.training.train_config import TrainConfig

Device = Literal["cpu", "gpu"]

# Sentences are taken to have this many tokens on each side. The length matters only to attention's small share.
SENTENCE_TOKENS = 32
# Python with its libraries; a CUDA context with its workspaces.
RUNTIME_BYTES = {"cpu": 500_000_000, "gpu": 1_000_000_000}
# On a CPU, ZeRO's collectives copy whole flat buffers, and a job's heap is never given back. Fitted by
# benchmarks/memory.py on two workers, in multiples of the weights' size.
CPU_ZERO_COPIES = 2.5
# These repeat model/kernels/chunked_loss.py, which is slow to import. A test keeps them equal.
CHUNK_LOGITS = {"cpu": 2**20, "gpu": 2**27}
MIN_CHUNK_ROWS = 512
# Of ZeRO's collectives. DeepSpeed's default of 5e8 is allocated afresh in each step, slowing small models by a third.
BUCKET_ELEMENTS = {"cpu": 5_000_000, "gpu": 50_000_000}
# A CPU is no faster with more. A GPU's limit keeps a micro-batch within the 65,535 sentences that attention takes.
MICRO_BATCH_TOKENS = {"cpu": 4096, "gpu": 65_536}
# FlashAttention's backward pass keeps 128 rows for each sentence, and short ones have about 8 tokens.
FLASH_ROWS_PER_TOKEN = 1 + 128 // 8
# Of a GPU's memory. The rest is for what the estimate misses.
USABLE_SHARE = 0.8
# A shorter run would hardly win back the time that compiling takes.
MIN_STEPS_TO_COMPILE = 2000
MIN_SECONDS_TO_COMPILE = 300
# One compiled layer serves all, and takes their weights to be aligned alike.
WIDTH_MULTIPLE = 8


@dataclass(frozen=True)
class WorkerMemory:
    """Bytes at the peak of a step: the GPU's for a GPU worker, and otherwise the host's."""

    weights: int
    gradients: int
    optimizer: int
    activations: int
    buffers: int
    runtime: int

    @property
    def total(self) -> int:
        return sum(asdict(self).values())


def possible_devices(train: TrainConfig) -> list[Device]:
    """Unless the job says, the cluster decides."""
    if train.gpus_per_worker is None:
        return ["cpu", "gpu"]
    return ["gpu" if train.gpus_per_worker else "cpu"]


def precision_on(train: TrainConfig, device: Device) -> str:
    return {"cpu": "fp32", "gpu": "bf16"}[device] if train.precision in ("auto", "fastest") else train.precision


def compiles(model: TransformerConfig, train: TrainConfig, device: Device) -> bool:
    """As far as the job decides. Attention must also have its kernel."""
    if train.zero_stage > 1 or model.d_model % WIDTH_MULTIPLE or model.d_ff % WIDTH_MULTIPLE:
        return False
    is_long = train.progress(MIN_STEPS_TO_COMPILE, MIN_SECONDS_TO_COMPILE) <= 1
    return device == "gpu" and is_long if train.compile == "auto" else train.compile


def micro_batch_tokens(train: TrainConfig, device: Device) -> int:
    return max(1, min(train.micro_batch_tokens or MICRO_BATCH_TOKENS[device], train.batch_tokens // train.workers))


def first_micro_batch_tokens(model: TransformerConfig, train: TrainConfig, gpu_bytes: int | None) -> int:
    """The limit that a run begins with. Unless the job sets one, a GPU's is halved until the estimate fits."""
    tokens = train.micro_batch_tokens or MICRO_BATCH_TOKENS["gpu" if gpu_bytes else "cpu"]
    while gpu_bytes and not train.micro_batch_tokens and tokens > MICRO_BATCH_TOKENS["cpu"]:
        tried = train.model_copy(update={"micro_batch_tokens": tokens})
        if worker_memory(model, tried, "gpu").total <= USABLE_SHARE * gpu_bytes:
            break
        tokens //= 2
    return tokens


def worker_memory(model: TransformerConfig, train: TrainConfig, device: Device) -> WorkerMemory:
    """Weights, gradients and Adam's state are fp32 at either precision; bf16 adds a copy of the weights."""
    whole = 4 * model.parameter_count
    shard, stage = whole // train.workers, train.zero_stage
    is_bf16, tokens = precision_on(train, device) == "bf16", train.passes * micro_batch_tokens(train, device)
    logit_rows = min(tokens, max(MIN_CHUNK_ROWS, CHUNK_LOGITS[device] // model.vocab_size))
    # A chunk's logits and log-probabilities, and the shared matrix's gradient from the loss and from each look-up.
    loss = 4 * model.vocab_size * (2 * logit_rows + 2 * model.d_model)
    sharding = 2 * 4 * BUCKET_ELEMENTS[device] + (int(CPU_ZERO_COPIES * whole) if device == "cpu" else 0)
    flash = 4 * FLASH_ROWS_PER_TOKEN * tokens * model.heads * model.key_size if device == "gpu" and is_bf16 else 0
    # Recorded passes keep their memory, beside that of a pass on a new shape.
    copies = 2 if device == "gpu" and compiles(model, train, device) and not train.activation_checkpointing else 1
    return WorkerMemory(
        # Stage 3 keeps what it has gathered until the backward pass is done with it.
        weights=whole + (shard if stage == 3 else 0) + (whole // 2 if is_bf16 else 0),
        gradients=(2 * whole, whole + shard, 2 * shard, 2 * shard)[stage],
        # Two moments, and under ZeRO a master copy of the shard.
        optimizer=3 * shard if stage else 2 * whole,
        activations=copies * tokens * activation_bytes(model, is_bf16, device, train.activation_checkpointing),
        buffers=loss + flash + (sharding if stage else 0),
        runtime=RUNTIME_BYTES[device],
    )


def activation_bytes(model: TransformerConfig, is_bf16: bool, device: Device, recomputed: bool = False) -> int:
    """What the backward pass needs of one source token and one target token."""
    d, number = model.d_model, 2 if is_bf16 else 4
    keys, values = model.heads * model.key_size, model.heads * model.value_size
    mask = int(model.dropout > 0 and device == "gpu")  # a CPU draws it again
    # Each sub-layer keeps its input, its dropout mask, and the sum that is normalised, which is always fp32.
    residual = d * (number + mask + 4)
    # Queries, keys and values, and the attended values. Where attention pads, it keeps those twice.
    is_plain = model.attention != "additive" and not model.attention_dropout and keys == values
    is_plain = is_plain and model.positions != "relative"
    pads = not (is_plain and (is_bf16 if device == "gpu" else model.attention_window is None))
    attending = 4 if device == "cpu" and pads else number  # a CPU's padded attention is in fp32 at either precision
    attention = residual + attending * (2 * keys + values + pads * values) + number * values
    if model.attention == "additive":
        attention += attending * SENTENCE_TOKENS * (keys + model.heads)
    feed_forward = residual + number * model.expanded_width
    layers = model.encoder_layers * (attention + feed_forward) + model.decoder_layers * (2 * attention + feed_forward)
    if recomputed:  # each layer's input, the source's keys and values, and one whole layer at a time
        inputs = 4 * d * (model.encoder_layers + model.decoder_layers)
        layers = inputs + number * (keys + values) * model.decoder_layers + 2 * attention + feed_forward
    return layers + 2 * d * (mask + 4)


def checkpoint_bytes(model: TransformerConfig) -> int:
    """The weights and both moments, which the first worker also holds in the host's memory while it saves them."""
    return 3 * 4 * model.parameter_count


def step_flops(model: TransformerConfig, train: TrainConfig) -> float:
    sentences = train.passes * train.batch_tokens / SENTENCE_TOKENS
    return model.training_flops(SENTENCE_TOKENS, SENTENCE_TOKENS) * sentences
