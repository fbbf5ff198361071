"""A site: its config, and the kiosk and campaign sheets that the config names."""

from dataclasses import dataclass, field, replace
from datetime import date
from functools import cached_property
from pathlib import Path

from onlooker.config.settings import Config, read_config
from onlooker.core.errors import InputError
from onlooker.dimensions import campaigns, kiosks
from onlooker.dimensions.campaigns import Campaign
from onlooker.dimensions.kiosks import Kiosk, KioskPeriods, select_period
from onlooker.measurement.config import MeasurementConfig
from onlooker.storage.paths import StoragePath
from onlooker.tabular.sheet import read_sheet
from onlooker.vision import weights


@dataclass(frozen=True)
class Site:
    """A parsed config with its sheets.

    `kiosk_periods` has each listed kiosk's rows, oldest first. `ignored_columns` has the unused
    headers of each sheet, by file name.
    """

    config: Config
    config_path: Path
    kiosk_periods: KioskPeriods = field(default_factory=dict)
    campaigns: dict[str, Campaign] = field(default_factory=dict)
    ignored_columns: dict[str, tuple[str, ...]] = field(default_factory=dict)

    @property
    def directory(self) -> Path:
        """The directory of the config, to which its paths are relative."""
        return self.config_path.parent

    def with_settings(self, **settings: object) -> Site:
        """Return a copy whose config has the given keys replaced."""
        return replace(self, config=self.config.model_copy(update=settings))

    def resolve_path(self, text: str) -> StoragePath:
        """Parse a path or URI from the config."""
        return StoragePath.parse(text, self.directory)

    @cached_property
    def footage(self) -> StoragePath:
        """The root of the footage archive."""
        return self.resolve_path(self.config.footage)

    @cached_property
    def warehouse(self) -> StoragePath:
        """The root of the warehouse."""
        return self.resolve_path(self.config.warehouse)

    @cached_property
    def kiosks(self) -> dict[str, Kiosk]:
        """Each listed kiosk's latest row."""
        return {kiosk_id: periods[-1] for kiosk_id, periods in self.kiosk_periods.items()}

    def get_kiosks_on(self, day: date) -> dict[str, Kiosk]:
        """Return the row for `day` of each listed kiosk whose first row has begun by then."""
        return {
            kiosk_id: select_period(periods, day)
            for kiosk_id, periods in self.kiosk_periods.items()
            if periods[0].first_date <= day
        }

    def get_kiosk(self, kiosk_id: str, day: date | None = None) -> Kiosk:
        """Return a kiosk's row for `day`, or its latest row. `kiosk_id` may be a former id.

        An unlisted kiosk has the config's time zone and recording mode, and a default camera.
        """
        periods = self.kiosk_periods.get(self.get_current_id(kiosk_id))
        return select_period(periods, day or date.max) if periods else self.default_kiosk

    @cached_property
    def default_kiosk(self) -> Kiosk:
        """The row that applies to a kiosk which the sheet does not list."""
        return Kiosk(self.config.timezone, recording=self.config.recording)

    @cached_property
    def former_ids(self) -> dict[str, str]:
        """The current kiosk id for each former one."""
        return collect_former_ids(self.kiosk_periods)

    def get_current_id(self, kiosk_id: str) -> str:
        """Return the current id for `kiosk_id`, which is itself unless it is a former id."""
        return self.former_ids.get(kiosk_id, kiosk_id)

    def resolve_player(self, player_id: str, day: date) -> str:
        """Return the id of the kiosk that a play log calls `player_id` on `day`."""
        candidate_ids = [
            kiosk_id
            for kiosk_id in self._kiosk_ids_by_player.get(player_id, ())
            if self.get_kiosk(kiosk_id, day).player_id == player_id
        ]
        for kiosk_id in candidate_ids:
            if self.kiosk_periods[kiosk_id][0].first_date <= day:
                return kiosk_id
        return candidate_ids[0] if candidate_ids else self.get_current_id(player_id)

    @cached_property
    def _kiosk_ids_by_player(self) -> dict[str | None, list[str]]:
        kiosk_ids: dict[str | None, list[str]] = {}
        for kiosk_id, periods in self.kiosk_periods.items():
            for period in periods:
                kiosk_ids.setdefault(period.player_id, []).append(kiosk_id)
        return kiosk_ids

    @cached_property
    def campaign_aliases(self) -> dict[str, str]:
        """The campaign id for each id, name, creative and layout that a play log may use."""
        campaign_items = self.campaigns.items()
        return (
            {alias: key for key, campaign in campaign_items for alias in campaign.aliases}
            | {campaign.name: key for key, campaign in campaign_items if campaign.name}
            | {key: key for key in self.campaigns}
        )

    @property
    def age_gender_model_path(self) -> Path:
        """The path of the model whose errors the reports correct for."""
        config = self.config
        return self._resolve_model(config.age_gender_model or config.face_model or "age_gender")

    def _resolve_model(self, name: str) -> Path:
        """Return the path of the bundled model `name`, or else of the file `name`."""
        return weights.list_bundled_models().get(name, self.directory / name)

    def build_measurement_config(self, exhaustive: bool = False) -> MeasurementConfig:
        """Read the configured models and return the settings for measuring clips."""
        config = self.config
        names = config.detector, config.face_model, config.age_gender_model, config.person_detector
        detector, face_model, age_gender_model, person_detector = (
            self._resolve_model(name) if name else None for name in names
        )
        models = weights.read_models(detector, face_model, age_gender_model, people=person_detector)
        return MeasurementConfig(models, config.search_px, exhaustive)


def collect_former_ids(kiosk_periods: KioskPeriods) -> dict[str, str]:
    """Return the kiosk id for each entry of a `former_ids` cell in `kiosk_periods`."""
    return {
        former_id: kiosk_id
        for kiosk_id, periods in kiosk_periods.items()
        for period in periods
        for former_id in period.former_ids
        if former_id != kiosk_id
    }


def load_site(config_file: str | Path) -> Site:
    """Read a config and its sheets. Raises InputError, naming the file, if one is invalid."""
    config = read_config(Path(config_file))
    site = Site(config, Path(config_file).absolute())
    if str(site.footage).rstrip("/") == str(site.warehouse).rstrip("/"):
        raise InputError(
            f"{config_file}: `warehouse` is the archive. Give it a directory of its own."
        )
    if config.kiosks:
        sheet = read_sheet(site.resolve_path(config.kiosks), kiosks.LAYOUT)
        site = replace(site, kiosk_periods=kiosks.read_kiosks(sheet, config))
        site.ignored_columns[sheet.file.name] = sheet.ignored_columns
    if config.campaigns:
        sheet = read_sheet(site.resolve_path(config.campaigns), campaigns.LAYOUT)
        rows = [(key, row) for key, periods in site.kiosk_periods.items() for row in periods]
        venues = {row.venue: row.venue for _, row in rows if row.venue}
        kiosk_ids = {row.name: key for key, row in rows if row.name}
        kiosk_ids |= site.former_ids | {key: key for key in site.kiosk_periods}
        listed_campaigns = campaigns.read_campaigns(sheet, config.date_order, venues, kiosk_ids)
        site = replace(site, campaigns=listed_campaigns)
        site.ignored_columns[sheet.file.name] = sheet.ignored_columns
    return site
