"""The expected audience of each booking's plays, and its validation on held-out kiosk-days."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from onlooker.planning.bookings import Booking
from onlooker.planning.buy_estimator import PARAMS
from onlooker.planning.history import CellIndex, History
from onlooker.planning.rate_model import DAY_KINDS, NO_BASIS, RateModel
from onlooker.planning.slots import Slots
from onlooker.reports.session import Session
from onlooker.warehouse.targets import ALL_MINORS, Target

# One kiosk-day in this many is for validation. It is coprime with 7, so that weekdays alternate.
VALIDATION_STRIDE = 4
# From this many visits, an hour's own count of minors can override the model's share.
MIN_OVERRIDE_VISITS = 20


@dataclass(frozen=True)
class Validation:
    """One target's on-target impressions on the validation kiosk-days, and their variance.

    `actual` and `expected` are totals by [screen, weekday, hour], over the cell's impressions per
    play. A kiosk-day's count with a mean of n has a variance of `(day_sd * n)**2 + dispersion * n`.
    """

    actual: np.ndarray
    expected: np.ndarray
    day_sd: float
    dispersion: float


class BookingAudiences:
    """The rate model for `bookings`, fitted without the validation kiosk-days.

    `minors_share` is by [screen, weekday, hour], and is 0 unless a booking is age-restricted.
    """

    def __init__(self, session: Session, history: History, bookings: Sequence[Booking]) -> None:
        hours, self._bookings = history.hours, bookings
        is_validation = (hours.day + hours.screen_index) % VALIDATION_STRIDE == 0
        # Every screen keeps at least one date for training.
        is_validation &= np.isin(hours.screen_index, hours.screen_index[~is_validation])
        self._validation_weekdays = _match_validation_weekdays(history, is_validation)
        self.mean_stay_s = history.mean_stay_s

        self.model = RateModel(session, history.select_rows(~is_validation))
        self._per_play = {
            spot_s: self.model.impressions.predict_per_play(spot_s).mean
            for spot_s in {history.median_spot_s, *(booking.spot_s for booking in bookings)}
        }
        median_per_play = self._per_play[history.median_spot_s]
        # Without known visits, every slot is taken to have the same share.
        self._shares = {
            target: shares.mean if shares else np.ones_like(median_per_play)
            for target, shares in self.model.predict_shares(booking.target for booking in bookings)
        }
        validation_history = history.select_rows(is_validation)
        self.validations = {
            target: _validate_target(validation_history, target, median_per_play, shares)
            for target, shares in self._shares.items()
        }
        self.minors_share = np.zeros_like(median_per_play)
        if any(booking.campaign.age_restricted for booking in bookings):
            self.minors_share = estimate_minors_share(RateModel(session, history))

    def get_impressions(self, slots: Slots) -> np.ndarray:
        """Return impressions per play, by [slot, booking]."""
        index = slots.cell_index
        columns = [self._per_play[booking.spot_s][index] for booking in self._bookings]
        return np.column_stack(columns).astype(float)

    def get_shares(self, slots: Slots) -> np.ndarray:
        """Return on-target shares, by [slot, booking]."""
        index = slots.cell_index
        return np.column_stack([self._shares[booking.target][index] for booking in self._bookings])

    def get_validation_index(self, slots: Slots) -> CellIndex:
        """Return each slot's index into the arrays of a `Validation`."""
        screen_index, weekday, hour = slots.cell_index
        return screen_index, self._validation_weekdays[screen_index, weekday], hour


def estimate_minors_share(model: RateModel) -> np.ndarray:
    """Return the share of minors by [screen, weekday, hour], erring on the high side.

    Shrinkage could hide one kiosk's school run, so a screen's own count overrides a lower modelled
    share. A screen without history has at least its source cameras' mean.
    """
    history, hours = model.history, model.history.hours
    prediction = model.predict_share(ALL_MINORS)
    shares = prediction.mean if prediction else np.zeros((len(history.screens), 7, 24))
    screen_index, weekday, hour = hours.cell_index
    columns = history.count_on_target(ALL_MINORS), history.known_impressions, hours.known_visits
    for day_groups in (DAY_KINDS, np.arange(7)):
        totals = np.zeros((3, *shares.shape))
        for total, values in zip(totals, columns, strict=True):
            np.add.at(total, (screen_index, day_groups[weekday], hour), values)
        minors, known, visits = totals
        counted_fraction = (minors / known.clip(1e-9)).clip(0, 1)
        standard_error = np.sqrt(
            PARAMS.overdispersion * counted_fraction * (1 - counted_fraction) / visits.clip(1)
        )
        lower_limit = (counted_fraction - standard_error) * (visits >= MIN_OVERRIDE_VISITS)
        shares = np.maximum(shares, lower_limit[:, day_groups])
    if history.observed_day_counts.all():
        return shares
    rates = model.impressions
    is_measured = rates.basis == "measured"
    for index in np.flatnonzero(~is_measured):
        is_source = is_measured if rates.basis[index] == NO_BASIS else rates.get_source_mask(index)
        shares[index] = np.maximum(shares[index], shares[is_source].mean(axis=0))
    return shares


def _match_validation_weekdays(history: History, is_validation: np.ndarray) -> np.ndarray:
    """Return by [screen, weekday] the most similar weekday that has validation data."""
    screen_index, weekday, _ = history.hours.cell_index
    is_missing = np.ones((len(history.screens), 1, 7), bool)
    is_missing[screen_index[is_validation], 0, weekday[is_validation]] = False
    requested_weekday, available_weekday = np.indices((7, 7))
    distance = np.abs(requested_weekday - available_weekday) + 7 * (
        DAY_KINDS[requested_weekday] != DAY_KINDS[available_weekday]
    )
    return (distance + 14 * is_missing).argmin(axis=2)


def _validate_target(
    history: History, target: Target | None, per_play: np.ndarray, shares: np.ndarray
) -> Validation:
    """Compare the predictions `per_play` and `shares` with the validation rows in `history`."""
    hours, known = history.hours, history.known_impressions
    impressions, fitted_share = (
        history.count_impressions(history.median_spot_s),
        shares[hours.cell_index],
    )
    counted_share = np.where(
        known > 0, history.count_on_target(target) / known.clip(1e-9), fitted_share
    )
    actual = impressions * counted_share
    expected = per_play[hours.cell_index] * hours.observed_s * fitted_share
    totals = np.zeros((2, *shares.shape))
    for total, values in zip(totals, (actual, expected), strict=True):
        np.add.at(total, hours.cell_index, values)
    actual_totals, expected_totals = (totals / per_play.clip(1e-9)).astype(np.float32)
    if actual.sum() <= 0 or expected.sum() <= 0:
        return Validation(actual_totals, expected_totals, PARAMS.day_sd, PARAMS.overdispersion)

    mean_share = actual.sum() / impressions.sum()
    squared_errors = hours.known_visits @ (counted_share - fitted_share) ** 2
    visit_variance = squared_errors / max(np.count_nonzero(known), 1)
    dispersion = visit_variance / mean_share + PARAMS.overdispersion * mean_share
    day_index = np.unique(hours.day * len(shares) + hours.screen_index, return_inverse=True)[1]
    daily_expected = np.bincount(day_index, expected) * actual.sum() / expected.sum()
    daily_errors = np.bincount(day_index, actual) - daily_expected
    sampling_variance = dispersion * actual.sum() * impressions.sum() / hours.stays.sum()
    excess_variance = max(daily_errors @ daily_errors - sampling_variance, 0)
    day_sd = np.sqrt(excess_variance / (daily_expected @ daily_expected))
    return Validation(actual_totals, expected_totals, float(day_sd), float(dispersion))
