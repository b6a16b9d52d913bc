"""TD3 (Fujimoto, van Hoof and Meger, 2018) with returns over a few steps. All of it stays on the device."""

from functools import partial
from typing import Any

import torch
from torch import Tensor
from torch.optim.adam import adam

from comp_ltl_ros.skills.networks import ACTIONS, new_actor, new_critics
from comp_ltl_ros.skills.observation import FEATURES
from comp_ltl_ros.training.environment import DISCOUNT

BATCH = 256
RETURN_STEPS = 3
TARGET_RATE = 0.02
TARGET_NOISE = 0.05
SATURATION_COST = 5e-4  # keeps the actor where tanh still has a slope

_COLUMNS = [
    FEATURES + ACTIONS,
    1,
    1,
    FEATURES,
]  # of a replay row: what was done, return, discount, what followed


class Replay:
    """A ring of transitions, filled by many robots in step."""

    def __init__(self, robots: int, steps: int, device: torch.device) -> None:
        self._rows = torch.zeros(steps, robots, sum(_COLUMNS), device=device)
        self._open = torch.zeros(RETURN_STEPS, robots, sum(_COLUMNS[:3]), device=device)  # oldest first
        self._added = torch.full((1,), 1 - RETURN_STEPS, device=device)

    def add(
        self, features: Tensor, actions: Tensor, rewards: Tensor, ended: Tensor, following: Tensor
    ) -> None:
        """Take one step of every robot. It can be sampled once its return is complete."""
        fresh = torch.cat(
            [features, actions, torch.zeros_like(actions[:, :1]), torch.ones_like(actions[:, :1])], 1
        )
        self._open.copy_(torch.cat([self._open[1:], fresh[None]]))
        self._open[..., -2] += self._open[..., -1] * rewards
        self._open[..., -1] *= DISCOUNT * ~ended
        slot = self._added.clamp(min=0) % len(self._rows)
        self._rows.index_copy_(0, slot, torch.cat([self._open[0], following], 1)[None])
        self._added += 1

    def sample(self, count: int) -> Tensor:
        filled = self._added.clamp(max=len(self._rows)) * self._rows.shape[1]
        chosen = torch.randint(2**62, (count,), device=filled.device) % filled
        return self._rows.flatten(0, 1).index_select(0, chosen)


class Adam:
    """Torch's fused Adam on one flat tensor, without the bookkeeping of an Optimizer."""

    def __init__(self, parameters: Tensor, learning_rate: Tensor) -> None:
        self.moments = parameters.new_zeros(2, len(parameters))
        self.steps = parameters.new_zeros(())
        assert parameters.grad is not None
        first, second = self.moments
        rates: dict[str, Any] = {"beta1": 0.9, "beta2": 0.999, "weight_decay": 0.0, "eps": 1e-8}
        fused = partial(adam, fused=True, amsgrad=False, maximize=False, lr=learning_rate, **rates)
        self.step = partial(fused, [parameters], [parameters.grad], [first], [second], [], [self.steps])


class TD3:
    """An actor, twin critics, their targets and their optimisers."""

    def __init__(self, device: torch.device) -> None:
        self.actor, self._target_actor = new_actor(device), new_actor(device)
        self.critics, self._target_critics = new_critics(device), new_critics(device)
        self.learning_rate = torch.tensor(1e-3, device=device)
        self._pairs = ((self.actor, self._target_actor), (self.critics, self._target_critics))
        for learned, target in self._pairs:
            learned.randomise()
            target.parameters.copy_(learned.parameters)
        self._actor_adam = Adam(self.actor.parameters, self.learning_rate)
        self._critic_adam = Adam(self.critics.parameters, self.learning_rate)

    def tensors(self) -> dict[str, Tensor]:
        """Return all that changes as it learns. Copy into these tensors to resume."""
        return {
            "actor": self.actor.parameters,
            "critics": self.critics.parameters,
            "target_actor": self._target_actor.parameters,
            "target_critics": self._target_critics.parameters,
            "actor_moments": self._actor_adam.moments,
            "actor_steps": self._actor_adam.steps,
            "critic_moments": self._critic_adam.moments,
            "critic_steps": self._critic_adam.steps,
        }

    def act(self, features: Tensor) -> Tensor:
        return self.actor.forward(features)[0].tanh_()

    def update_twice(self, replay: Replay, caution: float = 1.0) -> None:
        """Update the critics on two batches, and the actor and the targets once.

        With less `caution`, rare crashes weigh less against fine gains, and actions go nearer their limits.
        """
        done, returns, discounts, following = replay.sample(2 * BATCH).split(_COLUMNS, 1)

        # Smoothed target policy, and the lesser of the two target critics. Both batches share the targets.
        actions = self._target_actor.forward(following)[0].tanh_()
        actions += TARGET_NOISE * torch.randn_like(actions).clamp_(-2.5, 2.5)
        values = self._target_critics.forward(torch.cat([following, actions.clamp_(-1, 1)], 1)).amin(0)
        targets = torch.addcmul(returns, discounts, values)

        # Huber loss of both critics, linear beyond `caution` metres.
        for inputs, target in zip(done.contiguous().chunk(2), targets.chunk(2), strict=True):
            self.critics.backward(
                (self.critics.forward(inputs) - target).clamp_(-caution, caution).div_(BATCH)
            )
            self._critic_adam.step()

        # The actor climbs each critic on half of a batch, which evens out their errors at no cost.
        features = done[:BATCH, :FEATURES].contiguous()
        raw = self.actor.forward(features)
        actions = raw.tanh()
        values = self.critics.forward(torch.cat([features, actions[0]], 1).view(2, BATCH // 2, -1))
        slope = self.critics.input_gradient(torch.ones_like(values), slice(FEATURES, None)).flatten(0, 1)
        self.actor.backward((caution * SATURATION_COST * raw - slope * (1 - actions * actions)).div_(BATCH))
        self._actor_adam.step()

        for learned, lagging in self._pairs:
            lagging.parameters.lerp_(learned.parameters, TARGET_RATE)
