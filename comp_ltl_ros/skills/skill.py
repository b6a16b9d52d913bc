"""Skill files: the trained networks and what they were trained for, in safetensors."""

import logging
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import safetensors
import safetensors.torch
import torch
from pydantic import BaseModel, ValidationError

from comp_ltl_ros.errors import InputError
from comp_ltl_ros.files import user_path, write_whole
from comp_ltl_ros.skills.networks import Networks, infer, new_actor, new_critics
from comp_ltl_ros.world.dynamics import Number
from comp_ltl_ros.world.robot import Robot

FORMAT = 2  # changes with the observation, the meaning of actions or the networks' shape
SHIPPED = Path(__file__).parent / "weights"
RADII = (0.1, 0.5)
SPEEDS = (0.2, 1.5)
_HOW_TO_TRAIN = "make skills with `comp-ltl train --robot ROBOT --out FILE` and pass them as --skills FILE"


class Provenance(BaseModel, frozen=True):
    """What a skill file says about itself."""

    format: int = FORMAT
    robot: Robot
    radii: tuple[float, float]
    speeds: tuple[float, float]
    command: str


@dataclass(frozen=True, eq=False)
class Skills:
    """A trained actor and its critics."""

    actor: Networks
    critics: Networks
    provenance: Provenance

    def act(self, features: np.ndarray) -> np.ndarray:
        """Return the actor's action for each row of features."""
        return np.tanh(self._run(self._layers[0], features)[0])

    def value(self, features: np.ndarray, actions: np.ndarray) -> np.ndarray:
        """Return the lesser critic's value of each action."""
        return self._run(self._layers[1], np.concatenate([features, actions], axis=1))[..., 0].min(axis=0)

    @cached_property
    def _layers(self) -> list[list[tuple[Number, Number]]]:
        both = [self.actor.layers, self.critics.layers]
        return (
            both
            if self.actor.parameters.is_cuda
            else [[(w.numpy(), b.numpy()) for w, b in one] for one in both]
        )

    def _run(self, layers: list[tuple[Number, Number]], rows: np.ndarray) -> np.ndarray:
        if self.actor.parameters.is_cuda:
            return infer(layers, torch.from_numpy(rows).to(self.actor.parameters.device)).cpu().numpy()
        return infer(layers, rows)


def provenance_for(robot: Robot, command: str) -> Provenance:
    """Return what training for this robot covers: the usual ranges, widened to hold it."""
    radii = (min(RADII[0], robot.radius), max(RADII[1], robot.radius))
    speeds = (min(SPEEDS[0], robot.max_speed), max(SPEEDS[1], robot.max_speed))
    return Provenance(robot=robot, radii=radii, speeds=speeds, command=command)


def choose_device(name: str) -> torch.device:
    """Return the device for `auto`, `cpu` or `cuda`. `auto` takes a GPU only if torch can work on it."""
    if name not in ("auto", "cpu", "cuda"):
        raise InputError(f"the device must be auto, cpu or cuda, not {name}")
    if name == "cuda" and not torch.cuda.is_available():
        raise InputError("torch finds no CUDA device; use the device cpu or auto")
    if name == "cpu" or not torch.cuda.is_available():
        return torch.device("cpu")
    try:
        probe = torch.ones(2, 2, device="cuda")
        (probe @ probe).cpu()
    except RuntimeError as error:  # this torch has no kernels for the GPU, or its memory is taken
        cause = f"torch cannot use the GPU ({str(error).splitlines()[0]})"
        if name == "cuda":
            raise InputError(f"{cause}; use the device cpu or auto") from error
        logging.getLogger(__name__).warning("%s, so the skills use the CPU", cause)
        return torch.device("cpu")
    return torch.device("cuda")


def write_tensors(file: str | Path, tensors: dict[str, torch.Tensor], provenance: Provenance) -> None:
    on_cpu = {name: tensor.cpu() for name, tensor in tensors.items()}
    write_whole(file, safetensors.torch.save(on_cpu, {"comp_ltl_ros": provenance.model_dump_json()}))


def read_tensors(file: str | Path, into: dict[str, torch.Tensor]) -> Provenance:
    """Fill the tensors from those of the same names in a file. Reading it runs no code."""
    try:
        with safetensors.safe_open(file, "pt") as content:
            provenance = Provenance.model_validate_json((content.metadata() or {}).get("comp_ltl_ros", ""))
            if provenance.format != FORMAT:
                cause = f"has format {provenance.format}, and this version reads {FORMAT}"
                raise InputError(f"the skill file {file} {cause}; make a new one with `comp-ltl train`")
            for name, tensor in into.items():
                stored = content.get_tensor(name)
                if stored.shape != tensor.shape or not stored.isfinite().all():
                    raise InputError(f"the skill file {file} is damaged in its part {name}")
                tensor.copy_(stored)
    except FileNotFoundError:
        raise InputError(f"there is no skill file {file}") from None
    except (OSError, safetensors.SafetensorError, ValidationError) as error:
        raise InputError(f"{file} is not a whole skill file as `comp-ltl train` writes it") from error
    return provenance


def save_skills(file: str | Path, skills: Skills) -> None:
    write_tensors(file, _tensors(skills.actor, skills.critics), skills.provenance)


def load_skills(robot: Robot, file: str | Path | None = None, device: str = "auto") -> Skills:
    """Return the skills in a file, or else the shipped ones, if they were trained for such a robot."""
    chosen = choose_device(device)
    actor, critics = new_actor(chosen), new_critics(chosen)
    source = user_path(file) if file else SHIPPED / f"{robot.drive}.safetensors"
    if not file and not Path(source).exists():
        raise InputError(f"no skills are shipped for the {robot.drive} drive; {_HOW_TO_TRAIN}")
    trained = read_tensors(source, _tensors(actor, critics))
    if trained.robot.drive != robot.drive:
        cause = f"the {trained.robot.drive} drive, not the {robot.drive} drive"
    elif not trained.radii[0] <= robot.radius <= trained.radii[1]:
        cause = "a radius of {:g} to {:g} m, not {:g}".format(*trained.radii, robot.radius)
    elif not trained.speeds[0] <= robot.max_speed <= trained.speeds[1]:
        cause = "a top speed of {:g} to {:g} m/s, not {:g}".format(*trained.speeds, robot.max_speed)
    else:
        return Skills(actor, critics, trained)
    subject = f"the skills in {file}" if file else "the shipped skills"
    raise InputError(f"{subject} were trained for {cause}; {_HOW_TO_TRAIN}")


def _tensors(actor: Networks, critics: Networks) -> dict[str, torch.Tensor]:
    return {"actor": actor.parameters, "critics": critics.parameters}
