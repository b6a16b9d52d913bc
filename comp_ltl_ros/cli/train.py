"""`comp-ltl train`: train skills for a robot."""

import argparse
import io
import shlex
import time
from pathlib import Path
from typing import TYPE_CHECKING

from comp_ltl_ros.cli import options
from comp_ltl_ros.cli.report import Report
from comp_ltl_ros.errors import Code, InputError, MissionError

if TYPE_CHECKING:
    from comp_ltl_ros.training.trainer import Score

UPDATES = 56_000
MAX_UPDATES = 100_000_000
UPDATES_PER_LEG = 8  # sets how many legs are built to train on
LEG_COUNTS = (50, 20_000)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add(parser, "--robot", "--seed", "--device")
    parser.add_argument(
        "--out", metavar="FILE", type=options.output_file, required=True, help="the skill file to write"
    )
    parser.add_argument(
        "--updates", metavar="N", type=options.count, default=UPDATES, help=f"TD3 updates (default {UPDATES})"
    )
    parser.add_argument(
        "--plot",
        metavar="FILE",
        type=options.file_ending_in(*options.PICTURE_FORMATS),
        help="the learning curve to write (default: the skill file's name with .png added)",
    )


def execute(args: argparse.Namespace, report: Report) -> None:
    from tqdm import tqdm

    from comp_ltl_ros.skills.skill import choose_device, provenance_for, save_skills
    from comp_ltl_ros.training.run import TrainingRun, training_settings
    from comp_ltl_ros.training.worlds import build_worlds
    from comp_ltl_ros.world.robot import load_robot

    if not 0 < args.updates <= MAX_UPDATES:
        raise InputError(f"--updates must be between 1 and {MAX_UPDATES:,}")
    began, checkpoint = time.perf_counter(), Path(f"{args.out}.resume")
    robot, out = shlex.quote(Path(args.robot).name), shlex.quote(args.out.name)
    command = f"comp-ltl train --robot {robot} --seed {args.seed} --updates {args.updates} --out {out}"
    provenance = provenance_for(load_robot(args.robot), command)
    legs = min(max(args.updates // UPDATES_PER_LEG, LEG_COUNTS[0]), LEG_COUNTS[1])
    with training_settings():
        lessons = TrainingRun(provenance, args.updates, args.seed, checkpoint, choose_device(args.device))
        report.add(resumed_at=lessons.done)
        try:
            with tqdm(
                desc="building worlds", total=args.updates, initial=lessons.done, unit=" updates"
            ) as bar:
                for score in lessons.run(build_worlds(legs, provenance.radii, 2 * args.seed)):
                    bar.set_description(f"{score.arrived:.1%} of legs arrive", refresh=False)
                    bar.update(lessons.done - bar.n)
        except KeyboardInterrupt:
            kept = f"the same command goes on from update {lessons.done}"
            raise MissionError(f"interrupted; {kept}", Code.CANCELLED) from None
        save_skills(args.out, lessons.skills)
        final = lessons.examine(build_worlds(legs // 5, provenance.radii, 2 * args.seed + 1))
    curve = args.plot or Path(f"{args.out}.png")
    _plot_curve(curve, lessons.curve)
    checkpoint.unlink()
    report.add(
        file=str(args.out), curve=str(curve), evaluation=final._asdict(), seconds=time.perf_counter() - began
    )
    report.say(
        f"on {final.legs} legs in new arenas, with no guard: {final.arrived:.2%} arrive, "
        f"{final.crashed:.2%} crash or nearly, {final.stalled:.2%} stall"
    )
    report.conclude(f"wrote {args.out} and {curve}")


def _plot_curve(file: Path, curve: list[tuple[int, "Score"]]) -> None:
    from matplotlib.figure import Figure

    from comp_ltl_ros.files import write_whole

    figure = Figure(figsize=(7, 5), layout="constrained")
    failures, rewards = figure.subplots(2, sharex=True)
    updates = [done for done, _ in curve]
    failures.plot(updates, [100 * score.crashed for _, score in curve], ".-", label="crashed or nearly")
    failures.plot(updates, [100 * score.stalled for _, score in curve], ".-", label="stalled")
    failures.set_yscale("symlog", linthresh=1)
    failures.set(ylabel="% of legs, while exploring", ylim=(0, 100))
    failures.legend(frameon=False)
    rewards.plot(updates, [score.reward for _, score in curve], ".-")
    rewards.set(xlabel="updates", ylabel="mean reward of a step (m)")
    figure.savefig(picture := io.BytesIO(), format=file.suffix[1:].lower())
    write_whole(file, picture.getvalue())
