"""Serves StructLTL's Warehouse and its checkpoint to `benchmarks.warehouse`, in a Python that can run them.

Each line of input is a JSON list of a method's name and its arguments, and each line of output its result.
"""

import json
import sys
from pathlib import Path

import equinox
import hydra
import jax
import jaxltl
import numpy as np
from jaxltl.deep_ltl.eval import preprocessing
from jaxltl.environments.wrappers.time_limit_wrapper import TimeLimitWrapper
from jaxltl.environments.wrappers.vectorize_wrapper import VectorizeWrapper
from jaxltl.eval.eval import EvalResetOptions, Evaluator
from jaxltl.eval.utils import load_batched_models
from jaxltl.ltl.hoa import HOAParser

CHECKOUT = Path(jaxltl.__file__).parents[2]


class Warehouse:
    """Each of the checkpoint's training seeds has layouts of its own, which are drawn from its number."""

    def load(self, automata, layouts):
        """Take each formula's automaton in HOA, in place of Rabinizer's. Return the number of seeds."""
        preprocessing.ltl2ldba = lambda text, names: HOAParser(text, automata[text], names).parse_hoa()
        with hydra.initialize_config_dir(str(CHECKOUT / "conf"), version_base="1.3"):
            config = hydra.compose(overrides=["+experiment=struct_ltl/warehouse", "+eval.finite=true"])
        env, self._params = jaxltl.make(config.env.name)
        self._env = hydra.utils.call(config.alg.wrap_env, TimeLimitWrapper(env), config, training=False)
        self._tasks = hydra.utils.call(config.alg.preprocess_formulas, list(automata), self._env)
        file = CHECKOUT / "pretrained_models" / config.env.name / "struct_ltl.eqx"
        models, seeds = load_batched_models(config, env, self._params, key=jax.random.key(0), path=file)
        self._agents = hydra.utils.instantiate(config.alg.agent, models)
        self._evaluator = Evaluator(layouts, discount=1.0, return_trajs=True)
        self._batched, self._step = VectorizeWrapper(self._env), jax.jit(self._step_to_numbers)
        return seeds

    def checkpoint(self, seed, formula):
        """Return each layout's start, success and steps, and the number of violations."""
        agent, task, key = _pick(self._agents, seed), _pick(self._tasks, formula), jax.random.key(seed)
        won, _, steps, violations, paths = self._evaluator.eval(
            agent, False, self._batched, self._params, task, key
        )
        return {
            "starts": paths.position[:, 0].tolist(),
            "won": (won > 0).tolist(),
            "steps": steps.tolist(),
            "violations": int(violations),
        }

    def reset(self, seed, formula, layout):
        """Begin an episode on a layout that `checkpoint` draws too, and describe it."""
        key = jax.random.split(jax.random.split(jax.random.key(seed))[1], self._evaluator.num_episodes)[
            layout
        ]
        options = EvalResetOptions(task=_pick(self._tasks, formula))
        self._state, _ = self._env.reset(key, None, self._params, options)
        state = self._state.unwrapped()
        return vars(self._params) | {
            "pose": [*state.position.tolist(), float(state.angle)],
            "vase": state.vase_positions.tolist(),
            "crate": state.crate_positions.tolist(),
        }

    def step(self, force, turn, action):
        """Return the pose and velocity, what is carried, and the ending if the episode is over."""
        self._state, numbers = self._step(self._state, np.array([force, turn], np.float32), np.int32(action))
        *state, vase, crate, reward, truncated, terminated = np.asarray(numbers).tolist()
        ending = "success" if reward else "timeout" if truncated else "violation" if terminated else None
        return {"state": state, "vase": vase >= 0, "crate": crate >= 0, "ending": ending}

    def _step_to_numbers(self, before, motion, action):
        result = self._env.step(jax.random.key(0), before, ((motion, action), np.int32(0)), self._params)
        state = result.state.unwrapped()
        carried = state.carrying_vase_idx, state.carrying_crate_idx
        outcome = result.reward, result.truncated, result.terminated
        return result.state, jax.numpy.hstack(
            [state.position, state.angle, state.velocity, *carried, *outcome]
        )


def _pick(batch, index):
    return jax.tree.map(lambda leaf: leaf[index] if equinox.is_array(leaf) else leaf, batch)


if __name__ == "__main__":
    warehouse = Warehouse()
    for line in sys.stdin:
        method, *arguments = json.loads(line)
        print(json.dumps(getattr(warehouse, method)(*arguments)), flush=True)
