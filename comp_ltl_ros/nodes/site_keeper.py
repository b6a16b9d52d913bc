"""The planner's side of closings and reloads: it takes all nodes to another arena, or none."""

from collections.abc import Callable
from typing import Any

from comp_ltl_interfaces import msg
from comp_ltl_interfaces.srv import CloseRegion, OpenRegion, PrepareSite, Reload
from comp_ltl_ros.errors import Code, InputError, MissionError
from comp_ltl_ros.mission.carrying import moved_to
from comp_ltl_ros.nodes.arena_node import ArenaNode
from comp_ltl_ros.nodes.goals import Workers, serve, until
from comp_ltl_ros.nodes.messages import LATCHED, error_of, from_closing, to_site
from comp_ltl_ros.nodes.mission_host import MissionHost, Move
from comp_ltl_ros.record.site import Site, site_of

SILENCE = 5.0  # seconds that a node may take to be found, or to take up what it has prepared
PREPARING_TIME = 120.0


class SiteKeeper:
    """The robot is halted as soon as a change is known to be valid, until every node has it."""

    def __init__(self, node: ArenaNode, host: MissionHost) -> None:
        self._node, self._host, self._workers = node, host, Workers(node, 1)
        self._busy = False
        self._preparers = {
            name: node.create_client(PrepareSite, f"{name}/prepare_site")
            for name in ("region_labeler", "policy_executor")
        }
        self._sites = node.create_publisher(msg.Site, "site", LATCHED)
        self._sites.publish(to_site(node.site))
        serve(node, CloseRegion, "close_region", self._close)
        serve(node, OpenRegion, "open_region", self._open)
        serve(node, Reload, "reload", lambda _request: self._change(self._reloaded, "the arena was reloaded"))

    async def _close(self, request: CloseRegion.Request) -> None:
        closing = from_closing(request.closing)
        await self._change(lambda site: site.closed(closing), f"{closing.name} was closed")

    async def _open(self, request: OpenRegion.Request) -> None:
        await self._change(lambda site: site.opened(request.name), f"{request.name} was opened")

    def _reloaded(self, before: Site) -> Site:
        site = site_of(self._node.read_arena(), before.closings)
        if lost := [closing.name for closing in before.closings if closing not in site.closings]:
            raise InputError(f"the closing {', '.join(lost)} does not fit the edited arena; open it first")
        return site

    async def _change(self, edit: Callable[[Site], Site], cause: str) -> None:
        node = self._node
        while self._busy:
            await until(node, lambda: not self._busy)
        self._busy = True
        try:
            site = await self._workers.run(lambda: edit(node.site))
            if to_site(site) != to_site(node.site):
                self._host.check_fit(site.arena)
                with self._host.suspended():
                    await self._move_to(site, cause)
                node.get_logger().info(cause)
        finally:
            self._busy = False
            self._sites.publish(to_site(node.site))

    async def _move_to(self, site: Site, cause: str) -> None:
        node, host, runner = self._node, self._host, self._host.runner
        planner = await self._workers.run(lambda: host.planner.on(node.build_roadmap(site.arena)))
        mission = await self._workers.run(
            lambda: moved_to(runner.mission, planner.roadmap) if runner else None
        )
        for name in self._preparers:
            await self._prepare(name, site)
        await until(node, lambda: not (host.runner and host.feed.fault()), SILENCE)
        if host.runner and (fault := host.feed.fault()):
            raise fault
        host.check_fit(site.arena)
        host.expect(Move(site, planner, mission, cause))
        self._sites.publish(to_site(site))
        if not await until(node, lambda: node.site is site, SILENCE):
            raise MissionError("the region_labeler node did not take up the arena", Code.NODE_LOST)

    async def _prepare(self, name: str, site: Site) -> None:
        """Raise a node's objection to a site. One that is down gets the site when it is back."""
        client = self._preparers[name]

        def is_down() -> bool:
            return self._host.is_down(name)

        await until(self._node, lambda: client.service_is_ready() or is_down(), SILENCE)
        call: Any = client.call_async(PrepareSite.Request(site=to_site(site)))
        in_time = await until(self._node, lambda: call.done() or is_down(), PREPARING_TIME)
        client.remove_pending_request(call)
        if not in_time:
            raise MissionError(f"the {name} node did not get ready for the arena", Code.NODE_LOST)
        if call.done() and (error := error_of(call.result())):
            raise error
