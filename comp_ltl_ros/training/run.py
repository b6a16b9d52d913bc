"""A whole training run: seeded, in stages, and saved after each so that it can be resumed."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import torch

from comp_ltl_ros.errors import InputError
from comp_ltl_ros.skills.scaling import scaling_for
from comp_ltl_ros.skills.skill import Provenance, Skills, read_tensors, write_tensors
from comp_ltl_ros.training.environment import Worlds
from comp_ltl_ros.training.td3 import TD3
from comp_ltl_ros.training.trainer import UPDATES_PER_ROUND, Score, Trainer, evaluate

STAGE = 1000  # updates
EVALUATION_STEPS = 300
MAX_THREADS = 2  # one for each critic; the batches are too small to share out further


@contextmanager
def training_settings() -> Iterator[None]:
    """Set torch up for small batches whose gradients are written out."""
    threads = torch.get_num_threads()
    torch.set_num_threads(min(threads, MAX_THREADS))
    torch.set_flush_denormal(True)
    try:
        with torch.inference_mode():
            yield
    finally:
        torch.set_num_threads(threads)
        torch.set_flush_denormal(False)


class TrainingRun:
    """Trains for `updates` updates, going on from the `checkpoint` file if that exists."""

    def __init__(
        self, provenance: Provenance, updates: int, seed: int, checkpoint: Path, device: torch.device
    ) -> None:
        self._provenance, self._updates, self._seed, self._checkpoint = provenance, updates, seed, checkpoint
        self._robot = scaling_for(provenance.robot).scaled
        torch.manual_seed(seed)
        self._learner = TD3(device)
        # One row for each stage: the updates made by its end, and its score.
        self._curve = torch.zeros(-(-updates // STAGE), 1 + len(Score._fields), dtype=torch.float64)
        self._tensors = {**self._learner.tensors(), "curve": self._curve}
        if checkpoint.exists() and read_tensors(checkpoint, {}) != provenance:
            raise InputError(
                f"{checkpoint} is from a run with other settings; delete it, or choose another --out"
            )
        if checkpoint.exists():
            read_tensors(checkpoint, self._tensors)

    @property
    def curve(self) -> list[tuple[int, Score]]:
        """The updates made by the end of each stage so far, and the score while exploring in it."""
        return [(int(done), Score(int(legs), *rest)) for done, legs, *rest in self._curve.tolist() if done]

    @property
    def done(self) -> int:
        return int(self._curve[:, 0].max())

    @property
    def skills(self) -> Skills:
        return Skills(self._learner.actor, self._learner.critics, self._provenance)

    def run(self, worlds: Worlds) -> Iterator[Score]:
        """Train the stages that are left, and yield the score of each once it is saved."""
        torch.manual_seed(self._seed + self.done)
        trainer = Trainer(self._learner, worlds, self._robot)
        for stage in range(len(self.curve), len(self._curve)):
            updates = min(STAGE, self._updates - self.done)
            score = trainer.train(max(updates, UPDATES_PER_ROUND), self.done / self._updates)
            self._curve[stage] = torch.tensor([self.done + updates, *score], dtype=torch.float64)
            write_tensors(self._checkpoint, self._tensors, self._provenance)
            yield score

    def examine(self, worlds: Worlds) -> Score:
        """Drive the robot itself, without exploration or guard."""
        return evaluate(self._learner, worlds, self._robot, min(EVALUATION_STEPS, self._updates))
