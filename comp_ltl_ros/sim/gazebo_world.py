"""Writes an arena and a robot as one self-contained SDF world."""

import json
import math
from collections.abc import Iterable
from dataclasses import asdict
from xml.etree.ElementTree import Element, SubElement, indent, tostring

import shapely

from comp_ltl_ros.sim.base import SCAN_PERIOD, check_drive
from comp_ltl_ros.sim.builtin import LASER_BEAMS, LASER_RANGE
from comp_ltl_ros.sim.gazebo_names import SCAN_TOPIC, WHEELS_TOPIC
from comp_ltl_ros.world.arena import Arena, Pose, Region
from comp_ltl_ros.world.palette import Colour, region_colours
from comp_ltl_ros.world.robot import Robot
from comp_ltl_ros.world.shapes import Area, polygons

STEP = 0.005  # seconds of physics
WALL_THICKNESS = 0.2
MARKER_SIZE = 0.5
WHEEL_RADIUS, WHEEL_SEPARATION = 0.3, 1.35  # in robot radii
FLOOR_COLOUR, WALL_COLOUR, ROBOT_COLOUR = (0.62, 0.62, 0.6), (0.3, 0.3, 0.33), (0.9, 0.3, 0.1)


def world_sdf(
    arena: Arena, robot: Robot, start: Pose, *, laser: bool = False, speed: float = 1.0, delay: float = 0.0
) -> str:
    """Return the world. A laser needs a Gazebo that can render.

    `speed` is the real-time factor, and `delay` the simulated seconds before a command takes effect.
    """
    check_drive(robot)
    root = Element("sdf", version="1.9")
    world = SubElement(root, "world", name="arena")
    _add(world, "physics", {"max_step_size": STEP, "real_time_factor": speed}, name="physics", type="ignored")
    for file, name in [
        ("physics", "Physics"),
        ("user-commands", "UserCommands"),
        ("scene-broadcaster", "SceneBroadcaster"),
    ]:
        _add_system(world, file, name, {})
    if laser:
        _add_system(world, "sensors", "Sensors", {"render_engine": "ogre2"})
    _add(world, "scene", {"ambient": (0.6, 0.6, 0.6, 1), "background": (0.9, 0.92, 0.95, 1), "grid": "false"})
    sun = {
        "cast_shadows": "true",
        "visualize": "false",
        "diffuse": (0.8, 0.8, 0.8, 1),
        "direction": (-0.3, 0.2, -0.9),
    }
    _add(world, "light", sun, name="sun", type="directional")

    wall_height = 2 * robot.radius + 0.2
    _add_floor_and_walls(world, arena, wall_height)
    for index, (region, colour) in enumerate(zip(arena.regions, region_colours(arena), strict=True)):
        _add_region(world, arena, index, region, colour, wall_height)
    _add_robot(world, robot, start, laser, delay)
    indent(root)
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{tostring(root, encoding="unicode")}\n'


def _add(parent: Element, tag: str, content: object = None, **attributes: str) -> Element:
    """Add an element. A dict becomes its children, a list repeats it, and a tuple is a row of numbers."""
    element = SubElement(parent, tag, attributes)
    if isinstance(content, dict):
        for child_tag, value in content.items():
            for item in value if isinstance(value, list) else [value]:
                _add(element, child_tag, item)
    elif isinstance(content, tuple):
        element.text = " ".join(f"{number:.10g}" for number in content)
    elif content is not None:
        element.text = str(content)
    return element


def _add_system(parent: Element, file: str, name: str, settings: dict) -> None:
    _add(parent, "plugin", settings, filename=f"gz-sim-{file}-system", name=f"gz::sim::systems::{name}")


def _add_part(
    link: Element,
    name: str,
    geometry: dict,
    position: Iterable[float] = (0, 0, 0),
    *,
    colour: Colour | None = None,
    friction: float | None = None,
) -> None:
    """Add a shape that is seen if it has a colour, and solid if it has a friction."""
    shape = {"pose": (*position, 0, 0, 0), "geometry": geometry}
    if colour is not None:
        material = {"ambient": (*colour, 1), "diffuse": (*colour, 1)}
        _add(link, "visual", shape | {"material": material}, name=f"{name}_visual")
    if friction is not None:
        surface = {"friction": {"ode": {"mu": friction, "mu2": friction}}}
        _add(link, "collision", shape | {"surface": surface}, name=f"{name}_collision")


def _static_link(world: Element, name: str) -> Element:
    return _add(_add(world, "model", {"static": "true"}, name=name), "link", name="link")


def _prism(polygon: Area, height: float) -> dict:
    rings = shapely.get_rings(polygon)
    return {"polyline": [{"height": height, "point": list(ring.coords)} for ring in rings]}


def _add_floor_and_walls(world: Element, arena: Arena, height: float) -> None:
    block = shapely.box(*arena.bounds).buffer(WALL_THICKNESS, join_style="mitre")
    left, bottom, right, top = block.bounds
    slab = {"box": {"size": (right - left, top - bottom, 0.2)}}
    centre = ((left + right) / 2, (bottom + top) / 2, -0.1)
    _add_part(_static_link(world, "floor"), "floor", slab, centre, colour=FLOOR_COLOUR, friction=2)
    # Gazebo cannot raise rings that touch in a corner, as a map's cells do. Growing them joins those.
    solids = block.difference(arena.floor).buffer(0.001, join_style="mitre")
    walls = _static_link(world, "walls")
    for index, solid in enumerate(polygons(solids)):
        _add_part(walls, f"wall_{index}", _prism(solid, height), colour=WALL_COLOUR, friction=0)


def _add_region(
    world: Element, arena: Arena, index: int, region: Region, colour: Colour, above: float
) -> None:
    pieces = polygons(region.area.intersection(arena.floor).buffer(-0.001, join_style="mitre"))
    if not pieces:
        return
    # Gazebo gives meaning to some signs in a name, and a user's name may hold any.
    title = "".join(sign if sign.isascii() and sign.isalnum() else "_" for sign in region.title)
    link = _static_link(world, f"region_{index}_{title}")
    layer = 0.002 + 0.0002 * (index % 20)  # so that overlapping patches do not flicker
    for number, piece in enumerate(pieces):
        _add_part(link, f"patch_{number}", _prism(piece, layer), colour=colour)
    centre, edge = shapely.maximum_inscribed_circle(max(pieces, key=shapely.area)).coords
    size = min(MARKER_SIZE, math.dist(centre, edge))
    markers = {"sphere": {"radius": size / 2}, "box": {"size": (size, size, size)}}
    for shape in sorted(markers.keys() & region.propositions):
        # It floats, so that the robot passes beneath it and the laser does not see it.
        _add_part(link, shape, {shape: markers[shape]}, (*centre, above + size / 2), colour=colour)


def _add_robot(world: Element, robot: Robot, start: Pose, laser: bool, delay: float) -> None:
    x, y, yaw = start
    model = _add(world, "model", {"pose": (x, y, 0, 0, 0, yaw)}, name="robot")
    radius = robot.radius
    if robot.drive == "force":
        body = _moving_link(model, "body", (0, 0, radius), mass=1, radius=radius)
        # Without friction it slides, so that a newton moves it as in the built-in simulator.
        _add_part(body, "ball", {"sphere": {"radius": radius}}, colour=ROBOT_COLOUR, friction=0)
        body_height = radius
    else:
        body, body_height = _add_wheeled_body(model, radius), WHEEL_RADIUS * radius
        _add_system(model, "diff-drive", "DiffDrive", _diff_drive(robot))
    if laser:
        sweep = {
            "samples": LASER_BEAMS,
            "min_angle": -math.pi,
            "max_angle": math.pi - math.tau / LASER_BEAMS,
        }
        sensor = {
            "pose": (0, 0, 2 * radius + 0.05 - body_height, 0, 0, 0),
            "topic": SCAN_TOPIC,
            "update_rate": 1 / SCAN_PERIOD,
            "lidar": {"scan": {"horizontal": sweep}, "range": {"min": radius / 4, "max": LASER_RANGE}},
        }
        _add(body, "sensor", sensor, name="laser", type="gpu_lidar")
    drive = {
        "module_name": "comp_ltl_ros.sim.gazebo_plugin",
        "robot": json.dumps(asdict(robot)),
        "delay": delay,
    }
    _add_system(model, "python-system-loader", "PythonSystemLoader", drive)


def _diff_drive(robot: Robot) -> dict:
    """Return the settings of Gazebo's DiffDrive system."""
    limits = {
        "linear_velocity": robot.max_speed,
        "linear_acceleration": robot.max_acceleration,
        "angular_velocity": robot.max_turn_rate,
        "angular_acceleration": robot.max_turn_acceleration,
    }
    return {
        "topic": WHEELS_TOPIC,
        "left_joint": "left",
        "right_joint": "right",
        "wheel_radius": WHEEL_RADIUS * robot.radius,
        "wheel_separation": WHEEL_SEPARATION * robot.radius,
        **{f"max_{name}": limit for name, limit in limits.items()},
        **{f"min_{name}": -limit for name, limit in limits.items()},
    }


def _moving_link(model: Element, name: str, position: tuple, *, mass: float, radius: float) -> Element:
    inertia = dict.fromkeys(("ixx", "iyy", "izz"), 0.4 * mass * radius**2)
    content = {"pose": (*position, 0, 0, 0), "inertial": {"mass": mass, "inertia": inertia}}
    return _add(model, "link", content, name=name)


def _add_wheeled_body(model: Element, radius: float) -> Element:
    """Add a drum on two driven wheels and two casters, all within the robot's radius."""
    wheel = WHEEL_RADIUS * radius
    body = _moving_link(model, "body", (0, 0, wheel), mass=5, radius=radius)
    drum = {"cylinder": {"radius": radius, "length": radius}}
    _add_part(body, "drum", drum, (0, 0, radius / 2 - wheel / 2), colour=ROBOT_COLOUR, friction=0)
    nose = {"box": {"size": (0.7 * radius, 0.2 * radius, 0.05 * radius)}}
    _add_part(body, "nose", nose, (0.55 * radius, 0, radius - wheel / 2), colour=WALL_COLOUR)
    for name, side in [("front", 1), ("rear", -1)]:
        # Just clear of the floor, so that the wheels carry the weight.
        position = (0.75 * side * radius, 0.0, -wheel / 2 + 0.001 * radius)
        _add_part(body, name, {"sphere": {"radius": wheel / 2}}, position, friction=0)
    for joint, side in [("left", 1), ("right", -1)]:
        position = (0.0, side * WHEEL_SEPARATION * radius / 2, wheel)
        link = _moving_link(model, f"{joint}_wheel", position, mass=0.5, radius=wheel)
        _add_part(link, "tyre", {"sphere": {"radius": wheel}}, colour=WALL_COLOUR, friction=2)
        hinge = {"parent": "body", "child": f"{joint}_wheel", "axis": {"xyz": (0, 1, 0)}}
        _add(model, "joint", hinge, name=joint, type="revolute")
    return body
