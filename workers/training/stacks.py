"""A network's weights as a few large tensors, one for each shape. This is what DeepSpeed sees at stages 0 and 1.

DeepSpeed does several operations for each parameter in each step, which take longer than a GPU needs for them. And
the network's own parameters then have no hooks, so a pass involves no other rank. It can be recorded, or fail, alone.
"""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn

# Stacks lie end to end. Those whose size would leave the next one unaligned come last.
ALIGNMENT = 8


class Stacks(nn.Module):
    def __init__(self, groups: Sequence[Sequence[nn.Parameter]]) -> None:
        """The groups are the optimizer's."""
        super().__init__()
        self._members: dict[nn.Parameter, list[nn.Parameter]] = {}
        self.groups = [[self._stacked(alike) for alike in _by_shape(group)] for group in groups]
        self.stacks = nn.ParameterList(self._members)
        self.gradient = self.stacks[0].new_zeros(sum(stack.numel() for stack in self.stacks))
        parts = self.gradient.split([stack.numel() for stack in self.stacks])
        self._gradients = [part.view_as(stack) for part, stack in zip(parts, self.stacks, strict=True)]
        self.link()

    def _stacked(self, alike: list[nn.Parameter]) -> nn.Parameter:
        stack = nn.Parameter(torch.stack([member.detach() for member in alike]))
        self._members[stack] = alike
        return stack

    def places(self) -> dict[nn.Parameter, tuple[nn.Parameter, int]]:
        """Each of the network's parameters, with its stack and its index there."""
        return {each: (stack, index) for stack, alike in self._members.items() for index, each in enumerate(alike)}

    def link(self) -> None:
        """Makes the network's weights and gradients views of ours. Call it again once DeepSpeed has moved them."""
        for (stack, alike), gradients in zip(self._members.items(), self._gradients, strict=True):
            for member, weight, gradient in zip(alike, stack.data, gradients, strict=True):
                member.data, member.grad = weight, gradient

    def forward(self) -> Tensor:
        """A number whose backward pass gives the stacks the gradient that the network has gathered."""
        return _HandOver.apply(self._gradients, *self.stacks)


def _by_shape(parameters: Sequence[nn.Parameter]) -> list[list[nn.Parameter]]:
    by_shape = defaultdict(list)
    for parameter in parameters:
        by_shape[parameter.shape].append(parameter)
    return sorted(by_shape.values(), key=lambda alike: alike[0].numel() % ALIGNMENT > 0)


class _HandOver(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, gradients: list[Tensor], *stacks: Tensor) -> Tensor:
        ctx.gradients = gradients
        return stacks[0].new_zeros(())

    @staticmethod
    def backward(ctx: Any, _: Tensor) -> tuple[Tensor | None, ...]:
        # Autograd keeps a tensor that nothing else refers to, where it would copy another.
        return None, *(gradient.detach() for gradient in ctx.gradients)
