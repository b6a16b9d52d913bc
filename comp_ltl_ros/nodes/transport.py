"""Sets up Fast DDS so that a dead process or a bad link cannot hold this one up.

By default each of these costs seconds: a lock that a killed process leaves in shared memory, a blocking
socket on a stalled link, and a lost packet.
"""

import os
import socket
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import NamedTemporaryFile

from rclpy.utilities import get_rmw_implementation_identifier

from comp_ltl_ros.errors import InputError

RANGE, TRANSPORTS = "ROS_AUTOMATIC_DISCOVERY_RANGE", "FASTDDS_BUILTIN_TRANSPORTS"
BUFFER = 4_000_000  # bytes, or as many as Linux allows; a stalled link fills it, and then nothing is sent
# Fast DDS 2 and 3: the name of their library, variable and file, and their tag for the heartbeats' period.
VERSIONS = {"FASTRTPS": "heartbeatPeriod", "FASTDDS": "heartbeat_period"}
OUR_TRANSPORTS = f"UDPv4?sockets_size={BUFFER}&non_blocking=true"
VARIABLES = (RANGE, TRANSPORTS, "ROS_LOCALHOST_ONLY", *(f"{name}_DEFAULT_PROFILES_FILE" for name in VERSIONS))

# A reader learns of a lost message from the writer's next heartbeat.
PROFILES = """<profiles xmlns="http://www.eprosima.com">
  <data_writer profile_name="quick_to_resend" is_default_profile="true">
    <times><{heartbeat}><sec>0</sec><nanosec>100000000</nanosec></{heartbeat}></times>
  </data_writer>
  {participant}
</profiles>"""
PARTICIPANT = """<transport_descriptors>{descriptors}</transport_descriptors>
  <participant profile_name="over_udp" is_default_profile="true"><rtps>
    <userTransports>{names}</userTransports>
    <useBuiltinTransports>false</useBuiltinTransports>
    {discovery}
  </rtps></participant>"""
UDP = """<transport_descriptor>
    <transport_id>{name}</transport_id><type>UDPv4</type><maxInitialPeersRange>32</maxInitialPeersRange>
    <sendBufferSize>{buffer}</sendBufferSize><receiveBufferSize>{buffer}</receiveBufferSize>
    <non_blocking_send>true</non_blocking_send>{interfaces}
  </transport_descriptor>"""
# A transport sends to everyone through one socket, which a stalled link fills. What goes to this host, such
# as the commands, also leaves through a socket that can reach no link. Only the first one receives.
INTERFACES = {"any": "", "loopback": "<interfaceWhiteList><address>127.0.0.1</address></interfaceWhiteList>"}
# The range LOCALHOST always brings shared memory. This is its discovery without: named peers, no multicast.
DISCOVERY = """<builtin>
      <metatrafficUnicastLocatorList><locator/></metatrafficUnicastLocatorList>
      <initialPeersList>{peers}</initialPeersList>
      <discovery_config><leaseAnnouncement>{period}</leaseAnnouncement></discovery_config>
    </builtin>"""
PEER = "<locator><udpv4><address>{}</address></udpv4></locator>"
# A newcomer on the same host often misses the answer to its greeting, and waits for the next announcement.
LOOPBACK_PERIOD, NETWORK_PERIOD = "<sec>0</sec><nanosec>500000000</nanosec>", "<sec>3</sec>"


@contextmanager
def robust_transport() -> Iterator[None]:
    """Start ROS and make the process's first node within this. A user's own profile or transports stay.

    The environment is changed only within the block.
    """
    before = {name: os.environ.get(name) for name in VARIABLES}
    try:
        os.environ.setdefault(TRANSPORTS, OUR_TRANSPORTS)
        with NamedTemporaryFile("w", suffix=".xml") as file:
            if (version := _fast_dds_version()) and not _has_own_profile():
                profiles = PROFILES.format(heartbeat=VERSIONS[version], participant=_participant())
                print(profiles, file=file, flush=True)
                os.environ[f"{version}_DEFAULT_PROFILES_FILE"] = file.name
            yield
    finally:
        for name, value in before.items():
            if value is None:
                os.environ.pop(name, None)
            else:
                os.environ[name] = value


def shares_memory(process: int | str = "self") -> bool:
    return _has_mapped("/dev/shm/fast", process)


def _has_mapped(name: str, process: int | str = "self") -> bool:
    return name.encode() in Path(f"/proc/{process}/maps").read_bytes()


def _fast_dds_version() -> str | None:
    if "fastrtps" not in get_rmw_implementation_identifier():  # which loads the middleware
        return None
    return next((version for version in VERSIONS if _has_mapped(f"/lib{version.lower()}.so")), None)


def _has_own_profile() -> bool:
    return any(
        os.environ.get(f"{version}_DEFAULT_PROFILES_FILE") or Path(f"DEFAULT_{version}_PROFILES.xml").exists()
        for version in VERSIONS
    )


def _participant() -> str:
    """Return the profile of the transports and the discovery, or nothing if the user has chosen those."""
    if peers := _named_peers():
        names, discovery = list(INTERFACES) if peers[1:] else ["any"], _take_over_discovery(peers)
    elif os.environ[TRANSPORTS] == OUR_TRANSPORTS and os.environ.get(RANGE) != "OFF":
        names, discovery = list(INTERFACES), ""
    else:
        return ""
    return PARTICIPANT.format(
        descriptors="".join(
            UDP.format(name=name, buffer=BUFFER, interfaces=INTERFACES[name]) for name in names
        ),
        names="".join(f"<transport_id>{name}</transport_id>" for name in names),
        discovery=discovery,
    )


def _take_over_discovery(peers: list[str]) -> str:
    """Have ROS leave the confining of discovery to the part of a profile that this returns."""
    os.environ.pop("ROS_LOCALHOST_ONLY", None)
    # With NONE, a Fast DDS that passes over the profiles fails to start, instead of multicasting.
    os.environ.update({RANGE: "SYSTEM_DEFAULT", TRANSPORTS: "NONE"})
    period = LOOPBACK_PERIOD if len(peers) == 1 else NETWORK_PERIOD
    return DISCOVERY.format(peers="".join(map(PEER.format, peers)), period=period)


def _named_peers() -> list[str]:
    """Return the addresses to which ROS would confine discovery, or none if it would not."""
    if os.environ.get("ROS_LOCALHOST_ONLY") == "1":
        return ["127.0.0.1"]
    if os.environ.get(RANGE, "") in ("", "OFF", "SUBNET", "SYSTEM_DEFAULT"):  # all else means LOCALHOST
        return []
    names = os.environ.get("ROS_STATIC_PEERS", "")
    try:
        return ["127.0.0.1", *(socket.gethostbyname(name) for name in names.split(";") if name)]
    except (OSError, UnicodeError) as error:
        raise InputError(f"a host of ROS_STATIC_PEERS={names} cannot be found: {error}") from None
