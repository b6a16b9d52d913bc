"""Observations, TD3, skill files and `comp-ltl train`."""

import json
import pickle
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
import torch

from comp_ltl_ros.cli.main import main
from comp_ltl_ros.errors import InputError
from comp_ltl_ros.skills.networks import ACTIONS, infer, new_critics
from comp_ltl_ros.skills.observation import DRIVES, FEATURES, MIRRORED_ORDER, MIRRORED_SIGNS, Situation
from comp_ltl_ros.skills.skill import SHIPPED, choose_device, load_skills, save_skills
from comp_ltl_ros.training import run as training_run
from comp_ltl_ros.training import trainer as training
from comp_ltl_ros.training.environment import DISCOUNT, CompiledObserver, Environment
from comp_ltl_ros.training.observe_torch import TorchObserver
from comp_ltl_ros.training.td3 import TD3, Replay
from comp_ltl_ros.training.worlds import build_worlds
from comp_ltl_ros.world.robot import PRESETS, Robot

BALL, CPU = PRESETS["ball"], torch.device("cpu")
needs_cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="no CUDA device")
both_devices = pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=needs_cuda)])


@pytest.fixture(scope="module")
def worlds():
    return build_worlds(300, (0.1, 0.5), seed=5)


@pytest.fixture(autouse=True)
def _seeded():
    torch.manual_seed(0)
    torch.set_num_threads(1)


def after_random_steps(worlds, drive):
    environment = Environment(worlds, Robot(drive, mass_offset=0.02 * (drive == "thrust")), 200, CPU)
    for _ in range(15):
        environment.step(torch.rand(200, ACTIONS) * 2 - 1)
    return environment.situation()


@both_devices
@pytest.mark.parametrize("drive", DRIVES)
def test_the_tensor_observer_equals_the_compiled_one(worlds, drive, device):
    compiled, tensors = CompiledObserver(), TorchObserver(torch.device(device))
    now = after_random_steps(worlds, drive)
    moved = Situation(*now[:2], *(tensor.to(device) for tensor in now[2:]))
    assert now.entered.any()
    for expected, found in zip(compiled.observe(now), tensors.observe(moved), strict=True):
        torch.testing.assert_close(found.cpu(), expected, atol=2e-3, rtol=0)
    arguments = now.samples, now.state + 0.03, now.nearest, (now.nearest - 5).clamp(min=0), now.goal
    assert torch.equal(tensors.track(*(a.to(device) for a in arguments)).cpu(), compiled.track(*arguments))


@pytest.mark.parametrize("drive", DRIVES)
def test_a_mirrored_world_gets_the_mirrored_action_and_the_same_value(worlds, drive):
    with torch.inference_mode():
        training.Trainer(learner := TD3(CPU), worlds, Robot(drive)).train(20, progress=0.0)
    now = after_random_steps(worlds, drive)
    mirrored = now._replace(
        state=now.state * torch.tensor([1, -1, -1, 1, -1, -1])[:, None],
        samples=now.samples * torch.tensor([1, -1])[:, None],
        edges=now.edges * torch.tensor([1, -1, 1, -1])[:, None],
    )
    actions, values = [], []
    for situation in (now, mirrored):
        features = CompiledObserver().observe(situation).features
        actions.append(learner.act(features))
        values.append(learner.critics.forward(torch.cat([features, actions[-1]], 1)))
    assert actions[0][:, 1].std() > 0.01
    torch.testing.assert_close(actions[1], actions[0] * torch.tensor([1, -1]), atol=1e-4, rtol=0)
    torch.testing.assert_close(*values, atol=1e-4, rtol=0)


def test_a_round_of_training_never_reads_from_the_device(worlds, monkeypatch):
    """Meta tensors hold no data, so whatever a CUDA graph cannot capture for that reason raises."""
    meta, trainer = torch.device("meta"), training.Trainer(TD3(CPU), worlds, Robot("differential"))
    environment = trainer._environment
    for part in (trainer, environment, trainer._replay, trainer._tally):
        vars(part).update({name: v.to(meta) for name, v in vars(part).items() if isinstance(v, torch.Tensor)})
    environment._worlds = environment._worlds._make(tensor.to(meta) for tensor in environment._worlds)
    environment._observer, trainer._learner = TorchObserver(meta), TD3(meta)
    for optimiser in (trainer._learner._actor_adam, trainer._learner._critic_adam):
        monkeypatch.setattr(optimiser, "step", lambda: None)  # torch's fused Adam takes no meta tensors
    trainer._plain_round()
    assert environment.features.shape == (training.ROBOTS, FEATURES)


def test_the_written_out_gradients_equal_autograd():
    critics, rows, slope = new_critics(CPU), torch.randn(7, FEATURES + ACTIONS), torch.randn(2, 7, 1)
    critics.randomise()
    layers = [
        (weight.clone().requires_grad_(), bias.clone().requires_grad_()) for weight, bias in critics.layers
    ]

    def run(values):
        for index, (weight, bias) in enumerate(layers):
            values = (values.relu() if index else values) @ weight + bias
        values.backward(slope)
        return values

    values = run(inputs := rows.clone().requires_grad_())
    # Tied weights learn as if each row had come mirrored as well.
    run(rows[:, [*MIRRORED_ORDER, -2, -1]] * torch.tensor([*MIRRORED_SIGNS, 1, -1]))

    torch.testing.assert_close(critics.forward(rows), values)
    torch.testing.assert_close(infer(critics.layers, rows), values)
    critics.backward(slope)
    torch.testing.assert_close(
        critics.parameters.grad, torch.cat([p.grad.flatten() for pair in layers for p in pair])
    )
    found = critics.input_gradient(slope, slice(FEATURES, None)).sum(0)
    torch.testing.assert_close(found, inputs.grad[:, FEATURES:])


def test_returns_span_three_steps_and_stop_at_the_end_of_an_episode():
    replay = Replay(1, 10, CPU)
    for step, ended in enumerate([False, False, False, True, False]):
        features, reward = torch.full((1, FEATURES), float(step)), torch.tensor([10.0**step])
        replay.add(features, torch.zeros(1, ACTIONS), reward, torch.tensor([ended]), features + 1)
    rows = replay.sample(100).unique(dim=0)[:, [0, FEATURES + ACTIONS, FEATURES + ACTIONS + 1, -1]]
    first = 1 + 10 * DISCOUNT + 100 * DISCOUNT**2
    expected = [[0, first, DISCOUNT**3, 3], [1, 10 * first, 0, 4], [2, 100 + 1000 * DISCOUNT, 0, 5]]
    assert np.allclose(rows, expected)


@both_devices
def test_td3_learns(worlds, device):
    with torch.inference_mode():
        learner = TD3(torch.device(device))
        before = training.evaluate(learner, worlds, BALL, steps=80)
        training.Trainer(learner, worlds, BALL).train(1600, progress=0.0)
        after = training.evaluate(learner, worlds, BALL, steps=80)
    assert before.arrived < 0.5
    assert after.arrived > 0.8


@needs_cuda
def test_skills_act_alike_on_cuda():
    features = np.random.default_rng(0).uniform(-1, 1, (8, FEATURES)).astype(np.float32)
    on_cpu, on_cuda = load_skills(BALL, device="cpu"), load_skills(BALL, device="cuda")
    actions = on_cpu.act(features)
    assert np.allclose(on_cuda.act(features), actions, atol=1e-3)
    assert np.allclose(on_cuda.value(features, actions), on_cpu.value(features, actions), atol=1e-3)


def test_a_gpu_that_torch_has_no_kernels_for_is_passed_over(monkeypatch, caplog):
    def refuse(*_sizes, device):
        raise RuntimeError("CUDA error: no kernel image is available for execution on the device")

    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch, "ones", refuse)
    assert choose_device("auto") == CPU
    assert "no kernel image" in caplog.text
    with pytest.raises(InputError, match="no kernel image"):
        choose_device("cuda")


def test_the_training_loop_needs_no_ros_spot_or_gazebo():
    script = "import sys, comp_ltl_ros.training.run; print({'rclpy', 'spot', 'gz'} & set(sys.modules))"
    assert (
        subprocess.check_output([sys.executable, "-c", script], cwd=SHIPPED.parents[2], text=True)
        == "set()\n"
    )


def test_train_is_seeded_and_resumes_after_an_interrupt(tmp_path, capsys, monkeypatch):
    monkeypatch.setattr(training_run, "STAGE", 10)
    monkeypatch.setattr(training, "WARM_UP", 2)
    robot, out = tmp_path / "big.yaml", tmp_path / "big.safetensors"
    robot.write_text("drive: differential\nradius: 0.6\nmax_speed: 2.0\n")

    def train(*extra):
        main(
            [
                "train",
                "--robot",
                str(robot),
                "--out",
                str(out),
                "--updates",
                "30",
                "--device",
                "cpu",
                "--json",
                *extra,
            ]
        )
        return json.loads(capsys.readouterr().out)

    assert train()["evaluation"]["legs"] > 0
    whole = out.read_bytes()
    assert train()["resumed_at"] == 0
    assert out.read_bytes() == whole

    def interrupted(self, updates, progress, train=training.Trainer.train):
        if progress > 0.5:
            raise KeyboardInterrupt
        return train(self, updates, progress)

    with monkeypatch.context() as patch:
        patch.setattr(training.Trainer, "train", interrupted)
        assert "from update 20" in train()["message"]
    assert out.read_bytes() == whole
    assert "other settings" in train("--seed", "1")["message"]
    assert train()["resumed_at"] == 20
    assert {file.name for file in tmp_path.iterdir()} == {
        "big.yaml",
        "big.safetensors",
        "big.safetensors.png",
    }
    assert load_skills(Robot("differential", 0.6, 2.0), out).provenance.robot.radius == 0.6


@pytest.mark.parametrize("name", PRESETS)
def test_shipped_skills_say_how_they_were_made(name):
    robot = PRESETS[name]
    provenance = load_skills(robot).provenance
    assert provenance.robot == robot
    assert provenance.command.startswith(f"comp-ltl train --robot {name} ")
    assert (SHIPPED / f"{robot.drive}.safetensors").stat().st_size < 1_000_000


@pytest.mark.parametrize(
    ("robot", "file", "cause"),
    [
        (replace(BALL, radius=0.6), None, "radius of 0.1 to 0.5"),
        (replace(BALL, max_speed=2), None, "top speed of 0.2 to 1.5"),
        (Robot("thrust"), None, "no skills are shipped"),
        (BALL, SHIPPED / "differential.safetensors", "not the force drive"),
    ],
)
def test_a_robot_that_the_skills_were_not_trained_for_is_told_to_train(robot, file, cause):
    with pytest.raises(InputError, match=f"{cause}.*comp-ltl train"):
        load_skills(robot, file)


class Payload:
    def __init__(self, path):
        self._path = path

    def __reduce__(self):
        return open, (str(self._path), "w")


def test_bad_skill_files_are_refused_and_run_no_code(tmp_path):
    file, skills = tmp_path / "skills", load_skills(BALL)
    for content in (
        b"",
        (SHIPPED / "force.safetensors").read_bytes()[:5000],
        pickle.dumps(Payload(tmp_path / "ran")),
    ):
        file.write_bytes(content)
        with pytest.raises(InputError, match="not a whole skill file"):
            load_skills(BALL, file)
    assert not (tmp_path / "ran").exists()
    save_skills(file, replace(skills, provenance=skills.provenance.model_copy(update={"format": 99})))
    with pytest.raises(InputError, match="format 99"):
        load_skills(BALL, file)
    skills.actor.parameters[3] = torch.nan
    save_skills(file, skills)
    with pytest.raises(InputError, match="damaged"):
        load_skills(BALL, file)
