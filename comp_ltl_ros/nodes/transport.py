"""Keeps a node off Fast DDS's shared memory.

A process that is killed while it holds a lock there freezes those that write to it, for seconds.
"""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from tempfile import NamedTemporaryFile

from rclpy.utilities import get_rmw_implementation_identifier

RANGE = "ROS_AUTOMATIC_DISCOVERY_RANGE"
PROFILE_FILE = "FASTRTPS_DEFAULT_PROFILES_FILE"
OWN_SETUP = (PROFILE_FILE, "FASTDDS_DEFAULT_PROFILES_FILE", "ROS_STATIC_PEERS", "ROS_DISCOVERY_SERVER")

# The range LOCALHOST always brings shared memory. This is its discovery without: no multicast, one peer.
LOCALHOST_OVER_UDP = """<profiles xmlns="http://www.eprosima.com">
  <transport_descriptors><transport_descriptor>
    <transport_id>udp</transport_id><type>UDPv4</type><maxInitialPeersRange>32</maxInitialPeersRange>
  </transport_descriptor></transport_descriptors>
  <participant profile_name="localhost_over_udp" is_default_profile="true"><rtps>
    <userTransports><transport_id>udp</transport_id></userTransports>
    <useBuiltinTransports>false</useBuiltinTransports>
    <builtin>
      <metatrafficUnicastLocatorList><locator/></metatrafficUnicastLocatorList>
      <initialPeersList><locator><udpv4><address>127.0.0.1</address></udpv4></locator></initialPeersList>
    </builtin>
  </rtps></participant>
</profiles>"""


@contextmanager
def without_shared_memory() -> Iterator[None]:
    """Start ROS and make the node within this. A user's own DDS set-up is left as it is."""
    os.environ.setdefault("FASTDDS_BUILTIN_TRANSPORTS", "UDPv4")
    plain = "fastrtps" in get_rmw_implementation_identifier() and not any(map(os.environ.get, OWN_SETUP))
    with NamedTemporaryFile("w", suffix=".xml") as profile:
        if plain and os.environ.get(RANGE) == "LOCALHOST":
            print(LOCALHOST_OVER_UDP, file=profile, flush=True)
            os.environ.update({RANGE: "SYSTEM_DEFAULT", PROFILE_FILE: profile.name})
        yield
