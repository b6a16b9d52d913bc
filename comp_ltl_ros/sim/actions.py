"""A simulator's server of actions, which does nothing but wait."""

from collections.abc import Callable

from comp_ltl_ros.mission.progress import Intent
from comp_ltl_ros.mission.state import Acted, Outcome
from comp_ltl_ros.sim.builtin import Simulator
from comp_ltl_ros.world.arena import Arena
from comp_ltl_ros.world.cells import Letter

Perform = Callable[[str, Letter], bool]  # says whether an action succeeds, given its name and the labels


class TimedActions:
    """Answers a request once the action's `seconds` are over. Without `perform`, every action succeeds."""

    def __init__(self, arena: Arena, simulator: Simulator, perform: Perform | None = None) -> None:
        self.request: Intent | None = None  # the one that is being served
        self._actions = {action.name: action for action in arena.actions}
        self._simulator, self._perform = simulator, perform

    def ask(self, intent: Intent) -> None:
        self.request = intent

    def answer(self) -> tuple[str, Acted] | None:
        """Return the action that ends now, if one does, and how."""
        if (intent := self.request) is None:
            return None
        action = self._actions[intent.action]
        if self._simulator.time < intent.time + action.seconds - 1e-9:
            return None
        self.request = None
        if self._perform and not self._perform(action.name, intent.labels):
            return action.name, Acted(Outcome.FAILED)
        if action.recharge:
            self._simulator.battery = 1.0
        return action.name, Acted(Outcome.DONE)
