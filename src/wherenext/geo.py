"""Distances, and the 0.05° grid whose 3 × 3 cells form a region."""

import math

import numpy as np

from wherenext.jit import Array, inline_kernel

EARTH_KM = 6371.0088
CELLS_PER_DEGREE = 20
GRID_COLUMNS = 360 * CELLS_PER_DEGREE
NO_CELL = -1
FARTHEST_KM = 20_100.0  # beyond any real distance, so it stands for an unknown one
STRAIGHT_KM = EARTH_KM / 100  # Below this the chord stands for the arc, from which it differs by 30 cm at most.


def unit_vectors(lat: Array | float, lon: Array | float) -> Array:
    """Points on the unit sphere, where distance needs no trigonometry and the date line is nothing special."""
    lat, lon = np.radians(lat), np.radians(lon)
    return np.stack([np.cos(lat) * np.cos(lon), np.cos(lat) * np.sin(lon), np.sin(lat)], axis=-1)


@inline_kernel
def km_between(here: Array, there: Array) -> float:
    """Great-circle distance between two unit vectors; NaN if either is unknown."""
    chord = math.sqrt((here[0] - there[0]) ** 2 + (here[1] - there[1]) ** 2 + (here[2] - there[2]) ** 2)
    if chord > STRAIGHT_KM / EARTH_KM:
        return 2 * EARTH_KM * math.asin(min(chord / 2, 1.0))
    return EARTH_KM * chord


@inline_kernel
def km_or_farthest(here: Array, there: Array) -> float:
    km = km_between(here, there)
    return km if km == km else FARTHEST_KM


def cell_of(lat: Array | float, lon: Array | float) -> Array:
    row = np.floor((np.asarray(lat) + 90) * CELLS_PER_DEGREE)
    column = np.floor((np.asarray(lon) + 180) * CELLS_PER_DEGREE) % GRID_COLUMNS
    return np.nan_to_num(row * GRID_COLUMNS + column, nan=NO_CELL).astype(np.int32)


def region_of(cells: Array) -> Array:
    """The nine cells around and including each cell, one row a cell."""
    rows, columns = np.divmod(cells[:, None], GRID_COLUMNS)
    down, across = np.divmod(np.arange(9, dtype=np.int32), 3)
    return (rows + down - 1) * GRID_COLUMNS + (columns + across - 1) % GRID_COLUMNS


@inline_kernel
def in_region(centre: int, cell: int, columns: int) -> bool:
    """Whether the cell is within one row of the centre, and so many columns."""
    across = abs(centre % GRID_COLUMNS - cell % GRID_COLUMNS)
    down = abs(centre // GRID_COLUMNS - cell // GRID_COLUMNS)
    return cell != NO_CELL and down <= 1 and min(across, GRID_COLUMNS - across) <= columns
