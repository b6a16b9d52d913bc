"""Keeps a node on the planner's arena through closings and reloads."""

from collections.abc import Callable

from comp_ltl_interfaces import msg
from comp_ltl_interfaces.srv import PrepareSite
from comp_ltl_ros.errors import InputError
from comp_ltl_ros.nodes.arena_node import ArenaNode
from comp_ltl_ros.nodes.goals import Workers, serve, spawn
from comp_ltl_ros.nodes.messages import LATCHED, from_closing, to_site
from comp_ltl_ros.record.site import Site, site_of

Switch = Callable[[], None]


class SiteFollower:
    """`prepare` does the slow work for another site, on a thread of its own, and changes nothing.

    It returns the function that makes the change, which is called on the node's thread.
    """

    def __init__(self, node: ArenaNode, prepare: Callable[[Site], Switch]) -> None:
        self._node, self._prepare, self._workers = node, prepare, Workers(node, 1)
        self._wanted = msg.Site()
        self._prepared: tuple[Site, Switch] | None = None
        node.create_subscription(msg.Site, "site", self._on_site, LATCHED)
        serve(node, PrepareSite, f"{node.role}/prepare_site", self._get_ready)

    async def take_up(self, wanted: msg.Site) -> None:
        self._wanted = wanted
        if wanted != to_site(self._node.site):
            site, switch = await self._workers.run(lambda: self._ready_for(wanted))
            if wanted == self._wanted != to_site(self._node.site):
                self._node.site, self._prepared = site, None
                switch()

    def _on_site(self, wanted: msg.Site) -> None:
        log = self._node.get_logger()
        spawn(self._node, lambda: self.take_up(wanted), lambda error: log.error(str(error)))

    async def _get_ready(self, request: PrepareSite.Request) -> None:
        await self._workers.run(lambda: self._ready_for(request.site))

    def _ready_for(self, wanted: msg.Site) -> tuple[Site, Switch]:
        if (prepared := self._prepared) and to_site(prepared[0]) == wanted:
            return prepared
        node, file = self._node, self._node.site.file
        if file.digest != wanted.file and (file := node.read_arena()).digest != wanted.file:
            remedy = "give both the same file, and run `comp-ltl reload`"
            raise InputError(f"the planner and the {node.role} differ in their arena; {remedy}")
        site = site_of(file, map(from_closing, wanted.closings))
        prepared = self._prepared = site, self._prepare(site)
        return prepared
