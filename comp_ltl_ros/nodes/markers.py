"""What RViz shows: the arena and the plan."""

import numpy as np
import shapely
from geometry_msgs.msg import PoseStamped, Vector3
from nav_msgs.msg import Path
from std_msgs.msg import ColorRGBA, Header
from visualization_msgs.msg import Marker, MarkerArray

from comp_ltl_ros.nodes.arena_node import ArenaNode
from comp_ltl_ros.nodes.messages import LATCHED, to_points, to_pose
from comp_ltl_ros.planning.plan import Plan
from comp_ltl_ros.world.arena import Arena
from comp_ltl_ros.world.palette import Colour, region_colours
from comp_ltl_ros.world.shapes import outline_segments, polygons

INK, PREFIX_COLOUR, CYCLE_COLOUR = (0.1, 0.1, 0.1), (0.0, 0.45, 0.9), (0.9, 0.45, 0.0)
LINE_WIDTH, TEXT_HEIGHT = 0.04, 0.25


def arena_markers(arena: Arena) -> MarkerArray:
    """Return the walls and the regions, in place of any that were shown before."""
    walls = _marker(arena.frame, "walls", 0, Marker.LINE_LIST, INK, LINE_WIDTH)
    walls.points = to_points(outline_segments(polygons(arena.floor))[0].reshape(-1, 2))
    markers = [Marker(action=Marker.DELETEALL), walls]
    for index, (region, colour) in enumerate(zip(arena.regions, region_colours(arena), strict=True)):
        if region.area.is_empty:
            continue
        patch = _marker(arena.frame, "regions", index, Marker.TRIANGLE_LIST, colour, 1.0, opacity=0.6)
        triangles = shapely.orient_polygons(shapely.constrained_delaunay_triangles(region.area))
        patch.points = to_points(shapely.get_coordinates(triangles).reshape(-1, 4, 2)[:, :3].reshape(-1, 2))
        title = _marker(arena.frame, "titles", index, Marker.TEXT_VIEW_FACING, INK, TEXT_HEIGHT)
        title.text, title.pose = region.title, to_pose(*region.area.point_on_surface().coords[0])
        title.pose.position.z = TEXT_HEIGHT
        markers += [patch, title]
    return MarkerArray(markers=markers)


class PlanDisplay:
    """Latches the plan being driven, as a path on `plan` and leg by leg on `plan_markers`."""

    def __init__(self, node: ArenaNode) -> None:
        self._node = node
        self._path = node.create_publisher(Path, "plan", LATCHED)
        self._markers = node.create_publisher(MarkerArray, "plan_markers", LATCHED)

    def show(self, plan: Plan) -> None:
        frame = self._node.arena.frame
        header = Header(stamp=self._node.get_clock().now().to_msg(), frame_id=frame)
        markers = [Marker(action=Marker.DELETEALL)]
        for index, leg in enumerate(plan.legs):
            colour = PREFIX_COLOUR if index < len(plan.prefix) else CYCLE_COLOUR
            markers.append(_marker(frame, "legs", index, Marker.LINE_STRIP, colour, LINE_WIDTH))
            markers[-1].points = to_points(leg.route, z=0.02)
        points = np.concatenate([np.empty((0, 2)), *(leg.route for leg in plan.legs)]).tolist()
        poses = [PoseStamped(header=header, pose=to_pose(*point)) for point in points]
        self._path.publish(Path(header=header, poses=poses))
        self._markers.publish(MarkerArray(markers=markers))


def _marker(
    frame: str, group: str, index: int, kind: int, colour: Colour, size: float, opacity: float = 1.0
) -> Marker:
    red, green, blue = colour
    return Marker(
        header=Header(frame_id=frame),
        ns=group,
        id=index,
        type=kind,
        scale=Vector3(x=size, y=size, z=size),
        color=ColorRGBA(r=red, g=green, b=blue, a=opacity),
    )
