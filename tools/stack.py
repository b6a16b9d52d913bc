"""A launch file's nodes as child processes, with a ROS domain and a record of their own."""

import os
import socket
import subprocess
import tempfile
from dataclasses import replace
from typing import IO, Self

from tools.launch_reader import read_launch, shut_down, start

DOMAINS = range(60, 101)  # higher ones can collide with the ports that Linux hands out


class Stack:
    """Use it in a `with` block, which ends every process. Without a `domain` it takes a free one."""

    def __init__(
        self, file: str, arguments: dict[str, object], *, domain: int | None = None, log: IO | None = None
    ) -> None:
        self._claim = socket.socket(socket.AF_UNIX)
        self.domain = self._free_domain() if domain is None else domain
        self._output = None if log is None else log.fileno()
        self.home = tempfile.TemporaryDirectory(prefix="comp_ltl_")  # so that no earlier record is found
        own = {"ROS_DOMAIN_ID": str(self.domain), "ROS_HOME": self.home.name}
        self.environment = os.environ | own
        self.commands = {
            command.name: replace(command, environment=command.environment | own)
            for command in read_launch([file, *(f"{name}:={value}" for name, value in arguments.items())])
        }
        self.processes: dict[str, subprocess.Popen] = {}

    def __enter__(self) -> Self:
        for name in self.commands:
            self.start(name)
        return self

    def __exit__(self, *_exception: object) -> None:
        shut_down(list(self.processes.values()))
        self._claim.close()
        self.home.cleanup()

    def start(self, name: str) -> None:
        self.processes[name] = start(self.commands[name], self._output)

    def _free_domain(self) -> int:
        """Claim a domain that no other stack has, with a name that Linux frees when this process ends."""
        for domain in DOMAINS:
            if str(domain) == os.environ.get("ROS_DOMAIN_ID"):  # a real robot may be on it
                continue
            try:
                self._claim.bind(f"\0comp_ltl_domain_{domain}")
            except OSError:
                continue
            return domain
        raise RuntimeError("too many stacks are running")
