"""Keeps a long-lived process, such as a loop over configs, from drowning in compiled programs."""

from pathlib import Path

import jax

_MAPS, _LIMIT = Path("/proc/self/maps"), Path("/proc/sys/vm/max_map_count")


def make_room() -> None:
    """Has JAX forget its programs once half of the memory maps that Linux allows are in use.

    On a CPU each model leaves about 2,000 maps behind. The limit is usually 65,530, and there
    the compiler fails or crashes.
    """
    if _LIMIT.exists() and 2 * _MAPS.read_bytes().count(b"\n") > int(_LIMIT.read_bytes()):
        jax.clear_caches()
