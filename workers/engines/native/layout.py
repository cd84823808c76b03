"""Writes a network's weights as the C code reads them. Every width is filled up with zeros to whole vectors."""

import math
from collections.abc import Sequence
from typing import IO, Any

import numpy as np

from workers.engines.conversion import NotConvertible, check_finite, check_settings, in_8_bits
from workers.engines.members import Member
from workers.engines.native.library import KINDS, Build
from workers.engines.native.position_tables import buckets_by_distance, sinusoids

ALIGNMENT = 64
# Bounds the copies that are made of a large vocabulary's matrix.
PANELS_AT_ONCE = 64

Plan = dict[str, Any]  # of one of library.py's structures, with offsets into the written bytes for addresses


def write_network(member: Member, build: Build, sink: IO[bytes]) -> Plan:
    config = member.config
    check_settings(config, "it", {"attention": "additive", "attention_window": config.attention_window})
    return _Writer(member, build, sink).network()


def _widened(array: np.ndarray, axis: int, multiple: int, value: float = 0) -> np.ndarray:
    if not (missing := -array.shape[axis] % multiple):
        return array
    return np.pad(array, [(0, missing * (each == axis)) for each in range(array.ndim)], constant_values=value)


class _Writer:
    def __init__(self, member: Member, build: Build, sink: IO[bytes]) -> None:
        self._member, self._config, self._build, self._sink = member, member.config, build, sink
        self._left = set(member.names)
        self._period = math.gcd(self._config.heads, build.lanes)
        self._groups = self._config.heads // self._period

    def network(self) -> Plan:
        config, lanes, panel = self._config, self._build.lanes, self._build.panel
        embedding = self._take("embedding.weight", config.vocab_size, config.d_model)
        bias = self._take("output_bias", config.vocab_size) if config.output_bias else np.zeros(config.vocab_size)
        bias = _widened(bias, 0, panel, -np.inf)
        read = self._matrix(embedding, bias)
        output = read if config.tied_output else self._matrix(self._take("untied", *embedding.shape), bias)
        encoder = self._stack("encoder", config.encoder_layers, "source_positions")
        decoder = self._stack("decoder", config.decoder_layers, "target_positions")
        if self._left:
            raise NotConvertible(f"it has no place for the weight {min(self._left)}")
        keys, values = (math.ceil(size * self._period / lanes) for size in (config.key_size, config.value_size))
        matrices = [each[name] for each in decoder["sublayers"] for name in ("first", "last")]
        return {
            "embedding": read,
            "output": output,
            "encoder": encoder,
            "decoder": decoder,
            "heads": {"groups": self._groups, "period": self._period, "key_vectors": keys, "value_vectors": values},
            "d_model": config.d_model,
            "vectors": math.ceil(config.d_model / panel) * panel // lanes,
            "inner_vectors": math.ceil(config.d_ff / lanes),
            "widest_vectors": max(matrix["panels"] for matrix in matrices) * panel // lanes,
            "kept_vectors": config.decoder_layers * self._groups * (keys + values),
            "is_pre_norm": int(config.norm == "pre"),
            "subtracts_mean": int(config.norm_kind == "layer"),
            "window": config.attention_window or 0,
            "far": config.relative_distance,
            "epsilon": config.norm_epsilon,
        }

    def _stack(self, name: str, layers: int, positions: str) -> Plan:
        parts = ["self_attention", *["cross_attention"] * (name == "decoder"), "feed_forward"]
        names = [f"{name}.{number}.{part}" for number in range(layers) for part in parts]
        norms = [self._norm(f"{each}.norm") for each in names]
        *before, last = [*norms, self._norm(f"{name}_norm")] if self._config.norm == "pre" else [{}, *norms]
        sublayers = [self._sublayer(each) | {"norm": norm} for each, norm in zip(names, before, strict=True)]
        return {"sublayers": sublayers, "count": len(names), "norm": last} | self._positions(
            positions, name == "decoder"
        )

    def _positions(self, name: str, causal: bool) -> Plan:
        config = self._config
        if config.positions == "relative":
            biases = self._take(f"{name}.biases.weight", config.relative_buckets, config.heads)
            by_group = biases[buckets_by_distance(config, causal)].reshape(-1, self._groups, self._period)
            return {"biases": self._floats(np.tile(by_group, self._build.lanes // self._period))}
        if config.positions == "learned":
            table = self._take(f"{name}.table", config.max_positions, config.d_model)
        else:
            table = sinusoids(config)
        return {"positions": self._floats(_widened(table, 1, self._build.panel))}

    def _sublayer(self, name: str) -> Plan:
        kind, name, config = name.rpartition(".")[2], f"{name}.sublayer", self._config
        if kind == "feed_forward":
            halves = config.expanded_width // config.d_ff
            expand = [
                np.concatenate([_widened(half, 0, self._build.lanes) for half in np.split(array, halves)])
                for array in self._linear(f"{name}.expand", config.expanded_width, config.d_model)
            ]
            contract = self._linear(f"{name}.contract", config.d_model, config.d_ff)
            return {
                "kind": KINDS.index(config.activation),
                "first": self._matrix(*expand),
                "last": self._matrix(*contract),
            }
        weight, bias = self._linear(f"{name}.output", config.d_model, config.heads * config.value_size)
        plan: Plan = {"kind": KINDS.index(kind), "last": self._matrix(self._interleaved(weight.T).T, bias)}
        if config.attention == "additive":
            vectors = self._take(f"{name}.additive.v", config.heads, config.key_size)
            plan["additive"] = self._floats(self._interleaved(vectors.ravel()))
        if kind == "self_attention":
            return plan | {"first": self._projection(f"{name}.query_key_value", "qkv")}
        return plan | {
            "first": self._projection(f"{name}.query", "q"),
            "memory": self._projection(f"{name}.key_value", "kv"),
        }

    def _projection(self, name: str, parts: str) -> Plan:
        """The queries come out scaled."""
        config = self._config
        widths = [config.heads * (config.value_size if part == "v" else config.key_size) for part in parts]
        scale = config.key_size**-0.5 if config.attention == "scaled_dot" else 1
        arrays = []
        for array in self._linear(name, sum(widths), config.d_model):
            blocks = zip(np.split(array, np.cumsum(widths[:-1], dtype=int)), parts, strict=True)
            arrays.append(
                np.concatenate([self._interleaved(rows * scale if part == "q" else rows) for rows, part in blocks])
            )
        return self._matrix(*arrays)

    def _interleaved(self, rows: np.ndarray) -> np.ndarray:
        """[heads * size, ...] in the order that attention.h explains."""
        by_head = rows.reshape(self._groups, self._period, -1, *rows.shape[1:])
        return _widened(by_head, 2, self._build.lanes // self._period).swapaxes(1, 2).reshape(-1, *rows.shape[1:])

    def _matrix(self, weight: np.ndarray, bias: np.ndarray) -> Plan:
        build = self._build
        in_a_cell, rows = 4 if build.int8 else 1, PANELS_AT_ONCE * build.panel
        depth, scales, sums = math.ceil(weight.shape[1] / in_a_cell), [], []
        plan = {"cells": self._sink.tell(), "depth": depth, "panels": math.ceil(len(weight) / build.panel)}
        for start in range(0, len(weight), rows):
            block = _widened(_widened(weight[start : start + rows], 0, build.panel), 1, in_a_cell)
            if build.int8:
                block, factors = in_8_bits(block, build.adds_pairs_in_16_bits)
                scales.append(1 / factors)
                sums.append(block.sum(1, dtype=np.int32))
            cells = np.ascontiguousarray(block).view(np.int32)
            self._put(cells.reshape(-1, build.panel, depth).swapaxes(1, 2))
        if build.int8:
            plan |= {"scales": self._floats(np.concatenate(scales)), "sums": self._put(np.concatenate(sums))}
        return plan | {"biases": self._floats(_widened(bias, 0, build.panel))}

    def _norm(self, name: str) -> Plan:
        size = self._config.d_model
        biases = self._take(f"{name}.bias", size) if self._config.norm_kind == "layer" else np.zeros(size)
        arrays = {"gains": self._take(f"{name}.weight", size), "biases": biases}
        return {key: self._floats(_widened(array, 0, self._build.panel)) for key, array in arrays.items()}

    def _linear(self, name: str, outputs: int, inputs: int) -> Sequence[np.ndarray]:
        """Its weight and its bias."""
        bias = self._take(f"{name}.bias", outputs) if self._config.biases else np.zeros(outputs, np.float32)
        return self._take(f"{name}.weight", outputs, inputs), bias

    def _take(self, name: str, *shape: int) -> np.ndarray:
        """The C code trusts the configuration, so each shape is checked here."""
        if name not in self._left or (array := self._member.array(name)).shape != shape:
            raise NotConvertible(f"the weight {name} does not fit the model's configuration")
        self._left.remove(name)
        check_finite(array)
        return array

    def _floats(self, array: np.ndarray) -> int:
        return self._put(array.astype(np.float32))

    def _put(self, array: np.ndarray) -> int:
        offset = self._sink.tell()
        self._sink.write(array.tobytes() + bytes(-array.nbytes % ALIGNMENT))
        return offset
