"""Optimal assignment, and the colour term of the association cost."""

import math
from collections import defaultdict
from collections.abc import Iterator

import lap
import numpy as np
from numpy.typing import NDArray

from onlooker.tracking.detection import Colour

# Standard deviations of one person's colour, in 8-bit levels. They grow with the luma and the
# saturation, because illumination is multiplicative.
LUMA_STD, RELATIVE_LUMA_STD, CHROMA_STD, RELATIVE_CHROMA_STD = 5.0, 0.13, 2.3, 0.25
NEUTRAL_CHROMA = 128, 128
# The weight of each band, and the lower limit of their sum.
BAND_WEIGHT, MIN_COLOUR_COST = 1.25, -2.0


def solve_assignment(costs: NDArray[np.float64], max_cost: float) -> dict[int, int]:
    """Return the row-to-column matching of least total cost. An unmatched pair costs `max_cost`."""
    if not costs.size:
        return {}
    offset = min(costs.min(), max_cost) - 1
    positive_costs = np.minimum(costs, max_cost + 1) - offset
    _, columns, _ = lap.lapjv(positive_costs, extend_cost=True, cost_limit=max_cost - offset)
    return {row: column for row, column in enumerate(columns.tolist()) if column >= 0}


def solve_sparse_assignment(costs: dict[tuple[int, int], float], max_cost: float) -> dict[int, int]:
    """Return `solve_assignment` of a sparse cost matrix, one connected component at a time."""
    matches: dict[int, int] = {}
    feasible_pairs = [pair for pair, cost in costs.items() if cost < max_cost]
    for rows, columns in _find_components(feasible_pairs):
        dense_costs = np.array(
            [[costs.get((row, column), math.inf) for column in columns] for row in rows]
        )
        for row_index, column_index in solve_assignment(dense_costs, max_cost).items():
            matches[rows[row_index]] = columns[column_index]
    return matches


def _find_components(pairs: list[tuple[int, int]]) -> Iterator[tuple[list[int], list[int]]]:
    """Yield the rows and columns of each connected component of a bipartite graph."""
    columns_by_row, rows_by_column = defaultdict(list), defaultdict(list)
    for row, column in pairs:
        columns_by_row[row].append(column)
        rows_by_column[column].append(row)
    for root in list(columns_by_row):
        rows, columns, stack = [], [], [root]
        while stack:
            row = stack.pop()
            if row not in columns_by_row:
                continue
            rows.append(row)
            for column in columns_by_row.pop(row):
                if column in rows_by_column:
                    columns.append(column)
                    stack += rows_by_column.pop(column)
        if rows:
            yield sorted(rows), sorted(columns)


def compute_colour_cost(first: Colour | None, second: Colour | None, max_cost: float) -> float:
    """Return a cost from -2 to `max_cost`: negative if the colours agree, 0 if one is unknown."""
    if not first or not second:
        return 0.0
    cost = 0.0
    for luma in range(0, len(first), 3):
        chroma = slice(luma + 1, luma + 3)
        luma_std = LUMA_STD + RELATIVE_LUMA_STD * (first[luma] + second[luma]) / 2
        saturation = (
            sum(math.dist(colour[chroma], NEUTRAL_CHROMA) for colour in (first, second)) / 2
        )
        distance = math.hypot(
            (first[luma] - second[luma]) / luma_std,
            math.dist(first[chroma], second[chroma])
            / (CHROMA_STD + RELATIVE_CHROMA_STD * saturation),
        )
        if not math.isnan(distance):
            cost += 2 * math.log1p(distance**2 / 3) - 1
    return min(max(BAND_WEIGHT * cost, MIN_COLOUR_COST), max_cost)
