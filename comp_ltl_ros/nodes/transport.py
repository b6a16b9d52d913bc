"""Sets up Fast DDS so that no other process, alive or killed, can make this one wait.

A process that is killed while it holds a lock in shared memory freezes all that write to it, for seconds.
A blocking socket does the same when a link stalls.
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
PROFILE_VARIABLES = ("FASTRTPS_DEFAULT_PROFILES_FILE", "FASTDDS_DEFAULT_PROFILES_FILE")  # of versions 2 and 3
FOLDER_PROFILES = ("DEFAULT_FASTRTPS_PROFILES.xml", "DEFAULT_FASTDDS_PROFILES.xml")
BUFFER = 4_000_000  # bytes, or as many as Linux allows; its default overflows during discovery

# The range LOCALHOST always brings shared memory. This is its discovery without: named peers, no multicast.
PROFILE = """<profiles xmlns="http://www.eprosima.com">
  <transport_descriptors><transport_descriptor>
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
  </rtps></participant>
</profiles>"""
PEER = "<locator><udpv4><address>{}</address></udpv4></locator>"
# A newcomer often misses the answer to its greeting, and must then wait for the next announcement.
LOOPBACK_PERIOD, NETWORK_PERIOD = "<sec>0</sec><nanosec>500000000</nanosec>", "<sec>3</sec>"


@contextmanager
def udp_only() -> Iterator[None]:
    """Start ROS and make the process's first node within this. Transports that the user has chosen stay."""
    os.environ.setdefault(TRANSPORTS, f"UDPv4?sockets_size={BUFFER}&non_blocking=true")
    peers = _named_peers()
    if not peers or _has_own_profile() or "fastrtps" not in get_rmw_implementation_identifier():
        yield
        return
    locators = "".join(map(PEER.format, peers))
    period = LOOPBACK_PERIOD if len(peers) == 1 else NETWORK_PERIOD
    with NamedTemporaryFile("w", suffix=".xml") as profile:
        print(PROFILE.format(buffer=BUFFER, peers=locators, period=period), file=profile, flush=True)
        os.environ.pop("ROS_LOCALHOST_ONLY", None)
        os.environ.update(dict.fromkeys(PROFILE_VARIABLES, profile.name))
        # With NONE, a Fast DDS that passes over the profile fails to start, instead of multicasting.
        os.environ.update({RANGE: "SYSTEM_DEFAULT", TRANSPORTS: "NONE"})
        yield


def shares_memory(process: int | str = "self") -> bool:
    return "/dev/shm/fast" in Path(f"/proc/{process}/maps").read_text(errors="replace")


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


def _has_own_profile() -> bool:
    return any(map(os.environ.get, PROFILE_VARIABLES)) or any(map(os.path.exists, FOLDER_PROFILES))
