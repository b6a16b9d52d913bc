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

# A reader learns of a lost message from the writer's next heartbeat.
PROFILES = """<profiles xmlns="http://www.eprosima.com">
  <data_writer profile_name="quick_to_resend" is_default_profile="true">
    <times><{heartbeat}><sec>0</sec><nanosec>100000000</nanosec></{heartbeat}></times>
  </data_writer>
  {discovery}
</profiles>"""
# The range LOCALHOST always brings shared memory. This is its discovery without: named peers, no multicast.
DISCOVERY = """<transport_descriptors><transport_descriptor>
    <transport_id>udp</transport_id><type>UDPv4</type><maxInitialPeersRange>32</maxInitialPeersRange>
    <sendBufferSize>{buffer}</sendBufferSize><receiveBufferSize>{buffer}</receiveBufferSize>
    <non_blocking_send>true</non_blocking_send>
  </transport_descriptor></transport_descriptors>
  <participant profile_name="named_peers_over_udp" is_default_profile="true"><rtps>
    <userTransports><transport_id>udp</transport_id></userTransports>
    <useBuiltinTransports>false</useBuiltinTransports>
    <builtin>
      <metatrafficUnicastLocatorList><locator/></metatrafficUnicastLocatorList>
      <initialPeersList>{peers}</initialPeersList>
      <discovery_config><leaseAnnouncement>{period}</leaseAnnouncement></discovery_config>
    </builtin>
  </rtps></participant>"""
PEER = "<locator><udpv4><address>{}</address></udpv4></locator>"
# A newcomer on the same host often misses the answer to its greeting, and waits for the next announcement.
LOOPBACK_PERIOD, NETWORK_PERIOD = "<sec>0</sec><nanosec>500000000</nanosec>", "<sec>3</sec>"


@contextmanager
def robust_transport() -> Iterator[None]:
    """Start ROS and make the process's first node within this. A user's own profile or transports stay."""
    os.environ.setdefault(TRANSPORTS, f"UDPv4?sockets_size={BUFFER}&non_blocking=true")
    with NamedTemporaryFile("w", suffix=".xml") as file:
        if (version := _fast_dds_version()) and not _has_own_profile():
            profiles = PROFILES.format(heartbeat=VERSIONS[version], discovery=_take_over_discovery())
            print(profiles, file=file, flush=True)
            os.environ[f"{version}_DEFAULT_PROFILES_FILE"] = file.name
        yield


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


def _take_over_discovery() -> str:
    """If ROS would confine discovery, have it leave that to the profiles that this returns."""
    if not (peers := _named_peers()):
        return ""
    os.environ.pop("ROS_LOCALHOST_ONLY", None)
    # With NONE, a Fast DDS that passes over the profiles fails to start, instead of multicasting.
    os.environ.update({RANGE: "SYSTEM_DEFAULT", TRANSPORTS: "NONE"})
    period = LOOPBACK_PERIOD if len(peers) == 1 else NETWORK_PERIOD
    return DISCOVERY.format(buffer=BUFFER, peers="".join(map(PEER.format, peers)), period=period)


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
