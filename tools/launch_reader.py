"""Starts a launch file of comp_ltl_ros where `ros2 launch` is not installed.

It reads only the tags that those files use, and refuses any other.
"""

import ctypes
import os
import re
import signal
import subprocess
import sys
import time
from dataclasses import dataclass, field, replace
from pathlib import Path
from xml.etree import ElementTree

import yaml
from ament_index_python import PackageNotFoundError, get_package_prefix, get_package_share_directory

PR_SET_PDEATHSIG = 1
GRACE = 10.0  # seconds that the nodes get to shut down
WORD = r"(?:\$\(.*?\)|\S)+"  # a space inside a substitution does not end it
SUBSTITUTION = r"\$\(((?:\$\(.*?\)|[^)])*)\)"  # it may hold others, one level deep


class LaunchError(Exception):
    pass


@dataclass
class Scope:
    """What a tag inherits. A group works on a copy."""

    values: dict[str, str]
    environment: dict[str, str]
    namespace: tuple[str, ...] = ()
    options: tuple[str, ...] = ()  # ROS arguments for every node
    declared: dict[str, str] = field(default_factory=dict)  # shared by all scopes

    def expand(self, text: str) -> str:
        def substitute(match: re.Match[str]) -> str:
            match re.findall(WORD, match[1]):
                case ["var", name]:
                    return self.values[name]
                case ["env", name, default]:
                    return self.environment.get(name, default)
                case ["not-equals", one, other]:
                    return str(self.expand(one) != self.expand(other)).lower()
                case ["find-pkg-share", package]:
                    return str(get_package_share_directory(package))
            raise LaunchError(f"cannot read the substitution {match[0]}")

        return re.sub(SUBSTITUTION, substitute, text)


@dataclass(frozen=True)
class Command:
    name: str
    arguments: list[str]
    environment: dict[str, str]


def split_arguments(words: list[str]) -> dict[str, str]:
    if malformed := [word for word in words if ":=" not in word]:
        raise LaunchError(f"write arguments as NAME:=VALUE, not {malformed[0]}")
    return dict(word.split(":=", 1) for word in words)


def read_launch(words: list[str]) -> list[Command]:
    """Return the nodes to start for a command line of the form FILE [ARG:=VALUE ...]."""
    folder = Path(get_package_share_directory("comp_ltl_ros"), "launch")
    if not words or not (folder / words[0]).is_file():
        raise LaunchError(f"name one of {', '.join(sorted(path.name for path in folder.iterdir()))}")
    given = split_arguments(words[1:])
    scope = Scope(dict(given), dict(os.environ))
    commands = _read(ElementTree.parse(folder / words[0]).getroot(), scope)
    if unknown := given.keys() - scope.declared.keys():
        known = "".join(f"\n  {name}: {description}" for name, description in scope.declared.items())
        raise LaunchError(f"{words[0]} has no argument {min(unknown)}; it has{known}")
    return commands


def _read(parent: ElementTree.Element, scope: Scope) -> list[Command]:
    commands = []
    for tag in parent:
        if not _truth(scope.expand(tag.get("if", "true"))):
            continue
        given = {key: scope.expand(value) for key, value in tag.attrib.items()}
        match tag.tag:
            case "arg":
                name = given["name"]
                scope.declared.setdefault(name, given["description"])
                if name not in scope.values and "default" not in given:
                    raise LaunchError(f"{name}:= is required. {given['description']}")
                scope.values.setdefault(name, given.get("default", ""))
            case "set_env":
                scope.environment[given["name"]] = given["value"]
            case "push_ros_namespace":
                scope.namespace += tuple(filter(None, given["namespace"].split("/")))
            case "set_parameter":
                scope.options += _parameter(given["name"], given["value"], "bool")
            case "set_remap":
                scope.options += ("-r", f"{given['from']}:={given['to']}")
            case "group":
                inner = replace(scope, values=dict(scope.values), environment=dict(scope.environment))
                commands += _read(tag, inner)
            case "include":
                scope.values |= {arg.attrib["name"]: scope.expand(arg.attrib["value"]) for arg in tag}
                commands += _read(ElementTree.parse(given["file"]).getroot(), scope)
            case "node":
                commands.append(_node(tag, scope))
            case other:
                raise LaunchError(f"cannot read the tag <{other}>")
    return commands


def _node(tag: ElementTree.Element, scope: Scope) -> Command:
    package, name = tag.attrib["pkg"], tag.attrib["exec"]
    try:
        program = Path(get_package_prefix(package), "lib", package, name)
    except PackageNotFoundError:
        raise LaunchError(f"the package {package} is not installed in this environment") from None
    arguments = [str(program), *map(scope.expand, re.findall(WORD, tag.get("args", "")))]
    arguments += ["--ros-args", "-r", "__ns:=/" + "/".join(scope.namespace), *scope.options]
    for parameter in tag:
        given = {key: scope.expand(value) for key, value in parameter.attrib.items()}
        if "from" not in given:
            arguments += _parameter(given["name"], given["value"], given["type"])
        elif Path(given["from"]).is_file():
            arguments += ["--params-file", given["from"]]
        else:
            raise LaunchError(f"there is no parameter file {given['from']}")
    return Command(name, arguments, scope.environment)


def _parameter(name: str, text: str, kind: str) -> tuple[str, str]:
    try:
        value = text if kind == "str" else float(text) if kind == "float" else _truth(text)
    except ValueError:
        raise LaunchError(f"{name} must be a number, not {text}") from None
    style = '"' if kind == "str" else None
    written = yaml.safe_dump(value, default_style=style, width=sys.maxsize, allow_unicode=True)
    return "-p", f"{name}:={written.splitlines()[0]}"


def _truth(text: str) -> bool:
    if text.lower() not in ("true", "false", "1", "0"):
        raise LaunchError(f"expected true or false, not {text}")
    return text.lower() in ("true", "1")


def start(command: Command, output: int | None = None) -> subprocess.Popen:
    """Start a node that is told to end when this process does."""
    prctl = ctypes.CDLL(None).prctl
    return subprocess.Popen(
        command.arguments,
        env=command.environment,
        stdin=subprocess.DEVNULL,
        stdout=output,
        stderr=output,
        preexec_fn=lambda: prctl(PR_SET_PDEATHSIG, signal.SIGTERM),
    )


def shut_down(processes: list[subprocess.Popen]) -> None:
    for process in processes:
        process.terminate()
    deadline = time.monotonic() + GRACE
    for process in processes:
        try:
            process.wait(max(deadline - time.monotonic(), 0))
        except subprocess.TimeoutExpired:
            process.kill()
            process.wait()


def main() -> int:
    try:
        commands = read_launch(sys.argv[1:])
    except LaunchError as error:
        print(f"launch: {error}", file=sys.stderr)
        return 2
    stop: list[int] = []
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda number, _frame: stop.append(number))
    running = {start(command): command.name for command in commands}
    for process, name in running.items():
        print(f"launch: {name} has pid {process.pid}", file=sys.stderr)
    status = 0
    # The others outlive a node that dies, so that it can be restarted. Bad input ends them all.
    while running and not stop and status != 2:
        time.sleep(0.1)
        for process in [process for process in running if process.poll() is not None]:
            print(f"launch: {running.pop(process)} ended with status {process.returncode}", file=sys.stderr)
            status = max(status, 2 if process.returncode == 2 else int(process.returncode != 0))
    shut_down(list(running))
    return status


if __name__ == "__main__":
    sys.exit(main())
