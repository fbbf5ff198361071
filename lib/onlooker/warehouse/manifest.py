"""The manifest of a date: the fingerprints of its inputs, and the checksums of its tables."""

import json
from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Any

# Raise with any change to a stored schema, and add a migration.
WAREHOUSE_FORMAT = 3
# Starts the footage digest of a kiosk that had no clip on the date.
NO_FOOTAGE_PREFIX = "-"

# The key of each field in `_state/dates/DATE.json`. Renaming a field must not change its key.
SERIALIZED_NAMES = {
    "format": "format",
    "is_complete": "done",
    "pending_commit": "pending_commit",
    "expired": "expired",
    "version": "version",
    "built_at": "built_at",
    "models": "models",
    "exhaustive": "exhaustive",
    "clocks": "clocks",
    "omitted_kiosks": "omitted_kiosks",
    "settings_digests": "settings",
    "footage_digests": "footage",
    "play_digests": "plays",
    "play_fingerprint": "play_fingerprint",
    "last_play_end_s": "reach_s",
    "unmatched_digest": "strays",
    "undated_unmatched_paths": "undated_strays",
    "stored_clip_count": "stored_clips",
    "stored_clip_counts": "stored_clips_by_kiosk",
    "modified_ns": "modified_ns",
    "tables": "tables",
    "played_s": "played_s",
    "kiosks_without_footage": "unfilmed_kiosks",
    "undeclared_kiosks": "undeclared_kiosks",
    "footage_s": "footage_s",
    "clips": "clips",
    "visits": "visits",
    "passers": "passers",
}


class UnknownKeyError(Exception):
    """A manifest has keys that this release does not define, and would drop if it rewrote it."""


@dataclass
class PartitionManifest:
    """What a date was built from, and what its tables contain. The last fields are totals."""

    format: int = WAREHOUSE_FORMAT
    # False if the tables may disagree with each other, so that every kiosk must be rebuilt.
    is_complete: bool = True
    # The id of a commit whose staged files have not all been moved to their final paths.
    pending_commit: str | None = None
    expired: bool = False
    version: str = ""
    built_at: str = ""
    models: str = ""
    exhaustive: bool = False
    # The date's kiosks, grouped by their serialized `Clock`.
    clocks: dict[str, list[str]] = field(default_factory=dict)
    # Kiosks that no run has requested for this date. Only a corrected clock adds their rows to it.
    omitted_kiosks: list[str] = field(default_factory=list)
    settings_digests: dict[str, str] = field(default_factory=dict)
    footage_digests: dict[str, str] = field(default_factory=dict)
    play_digests: dict[str, str] = field(default_factory=dict)
    # The play store's fingerprint of the date when `play_digests` were last compared with it.
    play_fingerprint: str = ""
    # Only for kiosks whose last play ends well after midnight.
    last_play_end_s: dict[str, float] = field(default_factory=dict)
    unmatched_digest: str = ""
    undated_unmatched_paths: list[str] = field(default_factory=list)
    # The number of measured clips that are stored under the date. Format 2 had only their total.
    stored_clip_count: int = 0
    stored_clip_counts: dict[str, int] = field(default_factory=dict)
    # Bounds of those clips' modification times, by which a renamed clip's old date is found.
    modified_ns: list[int] = field(default_factory=list)
    # The size and CRC-32 of each table's file.
    tables: dict[str, list[int]] = field(default_factory=dict)
    played_s: dict[str, float] = field(default_factory=dict)
    kiosks_without_footage: list[str] = field(default_factory=list)
    undeclared_kiosks: list[str] = field(default_factory=list)
    footage_s: float = 0.0
    clips: dict[str, int] = field(default_factory=dict)
    visits: int = 0
    passers: int | None = None

    @classmethod
    def deserialize(cls, stored: dict[str, Any]) -> PartitionManifest:
        """Build a manifest from its parsed JSON. Raise UnknownKeyError for an undefined key."""
        if unknown_keys := stored.keys() - SERIALIZED_NAMES.values():
            raise UnknownKeyError(", ".join(sorted(unknown_keys)))
        return cls(**{name: stored[key] for name, key in SERIALIZED_NAMES.items() if key in stored})

    def serialize(self) -> bytes:
        """Return the manifest as JSON, under `SERIALIZED_NAMES`."""
        stored_json = {SERIALIZED_NAMES[name]: value for name, value in vars(self).items()}
        return json.dumps(stored_json, indent=1).encode()

    def retain_fingerprints(self, kiosk_ids: Collection[str]) -> None:
        """Delete the fingerprints of every kiosk that is not in `kiosk_ids`."""
        for values in (
            self.settings_digests,
            self.footage_digests,
            self.play_digests,
            self.last_play_end_s,
        ):
            for kiosk_id in values.keys() - kiosk_ids:
                del values[kiosk_id]

    def has_footage(self, kiosk_id: str) -> bool:
        """Return True if the kiosk had a clip on the date."""
        digest = self.footage_digests.get(kiosk_id, NO_FOOTAGE_PREFIX)
        return not digest.startswith(NO_FOOTAGE_PREFIX)

    @property
    def kiosks(self) -> set[str]:
        """The kiosks that have rows in the date's tables, by their ids there."""
        return {kiosk_id for kiosk_ids in self.clocks.values() for kiosk_id in kiosk_ids}
