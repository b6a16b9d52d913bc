"""Small ReLU networks in one flat tensor, with their gradients written out.

At these sizes autograd and a loop over parameters cost more than the arithmetic does. Products
with the narrow output layer are taken transposed, which BLAS does five times as fast.

Every weight is tied to a twin, so that what is learned for a left turn holds for a right turn as well.
"""

from collections.abc import Sequence
from functools import cached_property
from itertools import chain, pairwise
from typing import NamedTuple

import torch
from torch import Tensor

from comp_ltl_ros.skills.observation import FEATURES, MIRRORED_ORDER, MIRRORED_SIGNS
from comp_ltl_ros.world.dynamics import Number

ACTIONS = 2
HIDDEN = (128, 128)

_through_relu = torch.ops.aten.threshold_backward.grad_input


class Units(NamedTuple):
    """A layer's units: which one each stands for in a mirrored world, and with which sign."""

    order: list[int]
    signs: list[int]


_HIDDEN_UNITS = [Units([*reversed(range(width))], [1] * width) for width in HIDDEN]
_ACTION_SIGNS = [1, -1]  # forward, and sideways or turning


class Networks:
    """`count` networks of one shape that run as a batch. Inputs and outputs are (count, rows, width)."""

    def __init__(self, units: Sequence[Units], count: int, device: torch.device) -> None:
        sizes = [len(layer.order) for layer in units]
        self._shapes = [(count, rows, out) for into, out in pairwise(sizes) for rows in (into, 1)]
        self.parameters = torch.empty(sum(a * b * c for a, b, c in self._shapes), device=device)
        self.parameters.grad = torch.zeros_like(self.parameters)
        self.layers = self._split(self.parameters)
        self._gradients = self._split(self.parameters.grad)
        self._inputs: list[Tensor] = []  # of each layer, in the latest forward pass
        self._buffers: dict[tuple[str, int, int], Tensor] = {}
        self._units = units

    def randomise(self) -> None:
        for weight, bias in self.layers:
            weight.uniform_(-1, 1).mul_(weight.shape[1] ** -0.5)
            bias.zero_()
        self._tie(self.parameters).mul_(0.5**0.5)

    def forward(self, rows: Tensor) -> Tensor:
        """Run each network on its own rows, or all on the same (rows, width) input."""
        self._inputs = [rows.expand(len(self.layers[0][0]), -1, -1)]
        for layer, (weight, bias) in enumerate(self.layers[:-1], 1):
            hidden = self._buffer("inputs", layer, rows.shape[-2])
            self._inputs.append(torch.baddbmm(bias, self._inputs[-1], weight, out=hidden).relu_())
        weight, bias = self.layers[-1]
        return torch.baddbmm(bias.mT, weight.mT, self._inputs[-1].mT).mT

    def backward(self, gradient: Tensor) -> None:
        """Set `parameters.grad` from the loss's gradient at the outputs of the latest forward pass.

        Twins both get the sum of their gradients.
        """
        for layer in reversed(range(len(self.layers))):
            of_weight, of_bias = self._gradients[layer]
            if layer == len(self.layers) - 1:
                of_weight.copy_(torch.bmm(gradient.mT, self._inputs[layer]).mT)
            else:
                torch.bmm(self._inputs[layer].mT, gradient, out=of_weight)
            torch.sum(gradient, 1, keepdim=True, out=of_bias)
            if layer:
                gradient = self._through(layer, gradient)
        assert self.parameters.grad is not None
        self._tie(self.parameters.grad)

    def input_gradient(self, gradient: Tensor, columns: slice) -> Tensor:
        """Return the gradient at some input columns of the latest forward pass."""
        for layer in reversed(range(1, len(self.layers))):
            gradient = self._through(layer, gradient)
        return (self.layers[0][0][:, columns] @ gradient.mT).mT

    def _through(self, layer: int, gradient: Tensor) -> Tensor:
        """Carry a gradient back through a layer and the ReLU before it."""
        weight = self.layers[layer][0].mT
        product = torch.mul if weight.shape[1] == 1 else torch.bmm
        gradient = product(gradient, weight, out=self._buffer("gradient", layer, gradient.shape[1]))
        return _through_relu(gradient, self._inputs[layer], 0, grad_input=gradient)

    def _buffer(self, purpose: str, layer: int, rows: int) -> Tensor:
        """Return a tensor shaped like a layer's inputs. It is kept, since fresh memory costs page faults."""
        if (key := (purpose, layer, rows)) not in self._buffers:
            count, width, _ = self.layers[layer][0].shape
            self._buffers[key] = self.parameters.new_empty(count, rows, width)
        return self._buffers[key]

    def _tie(self, flat: Tensor) -> Tensor:
        twins, signs = self._ties
        return flat.addcmul_(flat.index_select(0, twins), signs)

    @cached_property
    def _ties(self) -> tuple[Tensor, Tensor]:
        """Each parameter's twin, and the sign between the two. Only training needs them."""
        twins = torch.arange(len(self.parameters), dtype=torch.int32, device=self.parameters.device)
        signs = torch.ones_like(self.parameters)
        sides = [(rows, out) for into, out in pairwise(self._units) for rows in (into, Units([0], [1]))]
        pieces = zip(chain(*self._split(twins)), chain(*self._split(signs)), sides, strict=True)
        for twin, sign, (rows, columns) in pieces:
            twin.copy_(twin[:, rows.order][..., columns.order])
            sign.copy_(torch.outer(torch.tensor(rows.signs), torch.tensor(columns.signs)))
        return twins, signs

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
    inputs = Units(MIRRORED_ORDER, MIRRORED_SIGNS)
    return Networks([inputs, *_HIDDEN_UNITS, Units([*range(ACTIONS)], _ACTION_SIGNS)], 1, device)


def new_critics(device: torch.device) -> Networks:
    """Features and an action to minus the metres that the robot will lose against top speed."""
    inputs = Units([*MIRRORED_ORDER, *range(FEATURES, FEATURES + ACTIONS)], MIRRORED_SIGNS + _ACTION_SIGNS)
    return Networks([inputs, *_HIDDEN_UNITS, Units([0], [1])], 2, device)
