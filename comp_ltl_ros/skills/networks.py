"""Small ReLU networks in one flat tensor, with their gradients written out.

At these sizes autograd and a loop over parameters cost more than the arithmetic does. Products
with the narrow output layer are taken transposed, which BLAS does five times as fast.
"""

from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import Tensor

from comp_ltl_ros.skills.observation import FEATURES
from comp_ltl_ros.world.dynamics import Number

ACTIONS = 2
HIDDEN = (128, 128)

_through_relu = torch.ops.aten.threshold_backward.grad_input


class Networks:
    """`count` networks of one shape that run as a batch. Inputs and outputs are (count, rows, width)."""

    def __init__(self, sizes: tuple[int, ...], count: int, device: torch.device) -> None:
        self._shapes = [(count, rows, out) for into, out in pairwise(sizes) for rows in (into, 1)]
        self.parameters = torch.empty(sum(a * b * c for a, b, c in self._shapes), device=device)
        self.parameters.grad = torch.zeros_like(self.parameters)
        self.layers = self._split(self.parameters)
        self._gradients = self._split(self.parameters.grad)
        self._inputs: list[Tensor] = []  # of each layer, in the latest forward pass

    def randomise(self) -> None:
        for weight, bias in self.layers:
            weight.uniform_(-1, 1).mul_(weight.shape[1] ** -0.5)
            bias.zero_()

    def forward(self, rows: Tensor, count: int | None = None) -> Tensor:
        """Run the first `count` networks, or all, on the same (rows, width) input."""
        layers = self.layers if count is None else [(w[:count], b[:count]) for w, b in self.layers]
        self._inputs = [rows.expand(len(layers[0][0]), -1, -1)]
        for weight, bias in layers[:-1]:
            self._inputs.append(torch.baddbmm(bias, self._inputs[-1], weight).relu_())
        weight, bias = layers[-1]
        return torch.baddbmm(bias.mT, weight.mT, self._inputs[-1].mT).mT

    def backward(self, gradient: Tensor) -> None:
        """Set `parameters.grad` from the loss's gradient at the outputs of the latest forward pass."""
        for layer in reversed(range(len(self.layers))):
            of_weight, of_bias = self._gradients[layer]
            if layer == len(self.layers) - 1:
                of_weight.copy_(torch.bmm(gradient.mT, self._inputs[layer]).mT)
            else:
                torch.bmm(self._inputs[layer].mT, gradient, out=of_weight)
            torch.sum(gradient, 1, keepdim=True, out=of_bias)
            if layer:
                gradient = self._through(layer, gradient)

    def input_gradient(self, gradient: Tensor, columns: slice) -> Tensor:
        """Return the gradient at some input columns of the latest forward pass."""
        for layer in reversed(range(1, len(self.layers))):
            gradient = self._through(layer, gradient)
        return (self.layers[0][0][: len(gradient), columns] @ gradient.mT).mT

    def _through(self, layer: int, gradient: Tensor) -> Tensor:
        """Carry a gradient back through a layer and the ReLU before it."""
        weight = self.layers[layer][0][: len(gradient)].mT
        gradient = gradient * weight if weight.shape[1] == 1 else torch.bmm(gradient, weight)
        return _through_relu(gradient, self._inputs[layer], 0, grad_input=gradient)

    def _split(self, flat: Tensor) -> list[tuple[Tensor, Tensor]]:
        pieces = flat.split([a * b * c for a, b, c in self._shapes])
        views = [piece.view(shape) for piece, shape in zip(pieces, self._shapes, strict=True)]
        return list(zip(views[::2], views[1::2], strict=True))


def infer(layers: Sequence[tuple[Number, Number]], rows: Number) -> Number:
    """Run networks with nothing kept for learning. For a few rows, numpy does it far quicker than torch."""
    for weight, bias in layers[:-1]:
        rows = rows @ weight + bias
        rows *= rows > 0
    return rows @ layers[-1][0] + layers[-1][1]


def new_actor(device: torch.device) -> Networks:
    """Features to an action, before it is squashed by tanh."""
    return Networks((FEATURES, *HIDDEN, ACTIONS), 1, device)


def new_critics(device: torch.device) -> Networks:
    """Features and an action to minus the metres that the robot will lose against top speed."""
    return Networks((FEATURES + ACTIONS, *HIDDEN, 1), 2, device)
