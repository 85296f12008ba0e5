"""What clmath-tune may change in a profile, and to what. The file can hold these values and no others."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from clmath._backends.tuning.classes import TYPES
from clmath._kernels.gemm.portable import candidate_tiles
from clmath._kernels.profile import DeviceProfile
from clmath._kernels.profile.gemm_costs import PortableTile

Settings = dict[str, Any]  # by the name of a field of the operation's costs, or else of the profile

TILES = "portable_tiles"
SLOWDOWN_RANGE = 0.001, 1000  # of the one field of a tile that is measured, and not chosen
_MOST_TILES = 32


def _kib(*counts: int) -> tuple[int, ...]:
    return tuple(count << 10 for count in counts)


_FFT_TILES = {
    "column_tile_bytes": _kib(8, 16, 32),
    "row_tile_bytes": tuple(nbytes - 1 for nbytes in _kib(4, 8, 16)),
    "largest_composite_radix": (8, 16),
    "bluestein_tile_bytes": _kib(16, 48),
}
# For each operation and backend, each setting's values. The tuner tries the settings in this order.
CHOICES: dict[tuple[str, str], dict[str, tuple[int, ...]]] = {
    ("gemm", "builtin-portable"): {
        "memory_bytes_per_clock": (2, 4, 8, 16, 32),
        "portable_latency_clocks": (0, 300, 600, 1200, 2400),
        "tile_clocks": (300, 1250, 5000),
        "device_launch_clocks": (2500, 10000, 40000),
        "host_launch_clocks": (5000, 17000, 60000),
        "raster_group": (1, 4, 8, 16),
        "resident_items": (512, 1024, 2048, 4096),
        "simd_width": (8, 16, 32, 64),
        "gemv_group_size": (64, 128, 256),
        "gemv_loads_in_flight": (4, 8, 16),
        "gemv_max_small_side": (8, 16, 32),
    },
    ("dft", "builtin-portable"): {
        "simd_width": (16, 32, 64),
        "unit_local_bytes": _kib(32, 64, 256),
        "sector_bytes": (16, 32, 64),
        "cache_line_bytes": (64, 128, 256),
        "register_file_bytes": _kib(64, 128, 256, 512),
        "item_register_bytes": (256, 512, 1024, 2048),
        "held_registers_percent": (100, 145),
        "saving_radix_bytes": (128, 256),
        **_FFT_TILES,
        "bank_row_bytes": (64, 128),
    },
    ("dft", "builtin-nvidia"): _FFT_TILES,
    ("gemm", "builtin-cpu"): {
        "cpu_kc": (128, 256, 384, 512),
        "cpu_max_packed_b_bytes": _kib(128, 256, 512, 1024, 2048),
        "cpu_mc": (24, 48, 96),
        "cpu_max_block_m": (384, 768, 1536),
    },
    ("dft", "builtin-cpu"): {
        "cpu_workspace_bytes": _kib(256, 512, 1024, 2048),
        "cpu_groups_per_core": (2, 8, 32),
    },
}
# An FFT's tile is held only if all of these leave room for it, so a change to one alone may gain nothing.
_FFT_ROOMS = [
    {
        "unit_local_bytes": local_kib << 10,
        "register_file_bytes": register_kib << 10,
        "item_register_bytes": item_bytes,
        "held_registers_percent": percent,
    }
    for local_kib, register_kib, item_bytes in [
        (64, 128, 512),
        (64, 256, 1024),
        (256, 256, 1024),
        (256, 512, 2048),
    ]
    for percent in (100, 145)
]


class Target(NamedTuple):
    """One backend's kernels for one type. Each has settings of its own, which touch no other's plans."""

    operation: str
    dtype: str
    backend: str

    def __str__(self) -> str:
        return " ".join(self)

    @property
    def choices(self) -> dict[str, tuple[int, ...]]:
        return CHOICES[self.operation, self.backend]

    @property
    def joint_choices(self) -> list[Settings]:
        """Values of several settings, which are tried together before any setting is tried alone."""
        return _FFT_ROOMS if (self.operation, self.backend) == ("dft", "builtin-portable") else []

    @property
    def has_tiles(self) -> bool:
        return (self.operation, self.backend) == ("gemm", "builtin-portable")


TARGETS = {
    str(target): target
    for operation, backend in CHOICES
    for target in (Target(operation, dtype, backend) for dtype in TYPES[operation])
}


class UnfitError(Exception):
    """Why a stored setting is ignored."""


def costs_of(profile: DeviceProfile, target: Target) -> Any:
    return getattr(profile, _costs_field(target))


def with_settings(profile: DeviceProfile, target: Target, settings: Settings) -> DeviceProfile:
    costs = costs_of(profile, target)
    of_costs = {name: value for name, value in settings.items() if hasattr(costs, name)}
    others = {name: value for name, value in settings.items() if name not in of_costs}
    return replace(profile, **others, **{_costs_field(target): replace(costs, **of_costs)})


def as_stored(settings: Settings) -> dict[str, Any]:
    """In JSON's types."""
    return {name: [tile._asdict() for tile in x] if name == TILES else x for name, x in settings.items()}


def parsed(target: Target, name: str, value: Any, profile: DeviceProfile) -> Any:
    """Of `value`, only a tile's slowdown is passed on. All else is looked up among clmath's own values."""
    if name == TILES and target.has_tiles:
        if not isinstance(value, list) or not 0 < len(value) <= _MOST_TILES:
            raise UnfitError(f"it is not a list of 1 to {_MOST_TILES} tiles")
        possible = candidate_tiles(profile, np.dtype(target.dtype))
        return tuple(_parsed_tile(number, each, possible) for number, each in enumerate(value, 1))
    if name not in target.choices:
        raise UnfitError("this release has no such setting")
    choices = target.choices[name]
    if isinstance(value, bool) or value not in choices:
        raise UnfitError(f"it is none of {', '.join(map(str, choices))}")
    return choices[choices.index(value)]


def _parsed_tile(number: int, stored: Any, possible: list[PortableTile]) -> PortableTile:
    if not isinstance(stored, dict) or stored.keys() != set(PortableTile._fields):
        raise UnfitError(f"tile {number} does not have exactly the fields {', '.join(PortableTile._fields)}")
    slowdown, (least, most) = stored["slowdown"], SLOWDOWN_RANGE
    if type(slowdown) not in (int, float) or not least <= slowdown <= most:
        raise UnfitError(f"the slowdown of tile {number} is no number from {least} to {most}")
    for tile in (each._replace(slowdown=slowdown) for each in possible):
        if tile._asdict() == stored:
            return tile
    raise UnfitError(f"tile {number} is none that clmath-tune would try on this device")


def _costs_field(target: Target) -> str:
    return {"gemm": "gemm", "dft": "fft"}[target.operation]
