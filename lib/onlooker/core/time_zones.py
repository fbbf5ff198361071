"""Vectorized conversion between local time and UTC.

Arrow's own kernels read the system's time-zone database, which slim images lack. `zoneinfo` falls
back on the `tzdata` package.
"""

from collections.abc import Callable
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

import numpy as np

DAY_S = 86400
EPOCH = datetime(1970, 1, 1)
# UTC offsets change only on the quarter hour, so one lookup serves every time within one.
QUARTER_HOUR_S = 900


def to_local_s(utc_s: np.ndarray, timezone: str) -> np.ndarray:
    """Return the wall-clock time in `timezone`, as seconds since 1970-01-01. NaN stays NaN."""
    zone = ZoneInfo(timezone)
    return utc_s + _get_offsets_s(utc_s, lambda at_s: datetime.fromtimestamp(at_s, zone))


def to_utc_s(local_s: np.ndarray, timezone: str, fold: int = 0) -> np.ndarray:
    """Return the Unix time of wall-clock times in `timezone`. NaN stays NaN.

    `fold=1` gives a later result than `fold=0` for an ambiguous time, and an earlier one for a
    nonexistent time.
    """

    def to_datetime(at_s: float) -> datetime:
        return (EPOCH + timedelta(seconds=at_s)).replace(tzinfo=ZoneInfo(timezone), fold=fold)

    return local_s - _get_offsets_s(local_s, to_datetime)


def _get_offsets_s(times_s: np.ndarray, to_datetime: Callable[[float], datetime]) -> np.ndarray:
    row_quarters = np.nan_to_num(times_s) // QUARTER_HOUR_S
    # `return_inverse` would take several times the memory.
    quarters = np.unique(row_quarters)
    indices = np.searchsorted(quarters, row_quarters)
    offsets = (to_datetime(quarter * QUARTER_HOUR_S).utcoffset() for quarter in quarters)
    return np.array([offset.total_seconds() if offset else 0.0 for offset in offsets])[indices]
