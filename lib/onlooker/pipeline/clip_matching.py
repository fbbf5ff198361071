"""Recognizing a measured clip by its content after its path, kiosk or modification time changes."""

import time
from collections import deque
from collections.abc import Hashable, Mapping
from contextlib import suppress
from datetime import date
from functools import cache
from itertools import chain
from typing import Any, NamedTuple

from onlooker.archive.listing import Clip, locate_clip
from onlooker.core.errors import UnavailableError
from onlooker.core.intervals import intersection, shift_intervals
from onlooker.dimensions.site import Site
from onlooker.pipeline.context import TaskContext
from onlooker.storage.content_hash import compute_content_hash
from onlooker.warehouse.clocks import Calendar
from onlooker.warehouse.layout import create_read_pool
from onlooker.warehouse.measurements import Generations, IndexEntry
from onlooker.warehouse.moves import Move

# A clip's current kiosk id and its path.
type ClipKey = tuple[str, str]
type Candidate = tuple[ClipKey, IndexEntry]


class ListedClip(NamedTuple):
    """An archived clip, the date that it is stored under, and the instant that its name gives."""

    clip: Clip
    day: date
    at_s: float


def get_latest_parts(generations: Generations) -> list[IndexEntry]:
    """Return the parts of a clip's last measurement. A failed fetch is not a measurement."""
    for parts in reversed(generations):
        if fetched_parts := [part for part in parts if part.status != "unavailable"]:
            return fetched_parts
    return []


def get_file_stamp(clip: Clip | IndexEntry) -> tuple[int, int]:
    """Return the size and the modification time."""
    return clip.size, clip.modified_ns


def get_stored_id(calendar: Calendar, kiosk_id: str, clip: Clip) -> str:
    """Return the id in the clip's path. Rows filed under it survive a wrong `former_ids`."""
    site, aliases = calendar.site, calendar.get_aliases(kiosk_id)
    if len(aliases) == 1:
        return kiosk_id
    location = locate_clip(Site(site.config, site.config_path), site.footage / clip.path)
    return location[0] if location and location[0] in aliases else kiosk_id


class ClipMatcher:
    """Finds stored measurements for the clips of one kiosk, in time linear in their number."""

    def __init__(self, context: TaskContext, kiosk_id: str) -> None:
        self._calendar, self._footage = context.calendar, context.site.footage
        self._kiosk_id, self._erased = kiosk_id, context.erased_intervals.get(kiosk_id, [])
        self._get_content_hash = cache(self._read_content_hash)
        # The paths of clips that an immutable date has counted under another name.
        self.immutable_paths: set[str] = set()

    def is_measured(self, listed: ListedClip, stored: Mapping[str, Generations]) -> bool:
        """Return True if the clip's latest measurement has its path, time, size and stamp."""
        parts = get_latest_parts(stored.get(listed.clip.path, []))
        return (
            bool(parts)
            and get_file_stamp(parts[-1]) == get_file_stamp(listed.clip)
            and self._get_time_ms(parts[0]) == round(listed.at_s * 1000)
        )

    def find_moves(
        self, new_clips: list[ListedClip], candidates: Mapping[ClipKey, Generations]
    ) -> list[Move]:
        """Return the moves that give `new_clips` the rows of `candidates`."""
        # For each way of matching: the candidates by locator, kind of hash, and hash.
        index: dict[Hashable, dict[str, dict[str | None, deque[Candidate]]]] = {}
        for key, generations in sorted(candidates.items()):
            for entry in (parts[0] for parts in generations if parts[0].status != "unavailable"):
                for locator in filter(None, self._get_entry_locators(key, entry)):
                    buckets = index.setdefault(locator, {}).setdefault(_get_hash_kind(entry), {})
                    buckets.setdefault(entry.content, deque()).append((key, entry))
        locators = {listed: self._get_clip_locators(listed) for listed in new_clips if index}
        clips = [listed for listed in locators if not index.keys().isdisjoint(locators[listed])]
        with create_read_pool(self._footage) as pool:
            for clip, _, _ in clips:
                pool.submit(self._get_content_hash, clip.path, clip.size, False)
        moves: dict[ListedClip, list[Move]] = {}
        taken_keys: set[ClipKey] = set()
        for ranked_locators in zip(*map(locators.__getitem__, clips), strict=True):
            for listed, locator in zip(clips, ranked_locators, strict=True):
                if listed in moves or locator not in index:
                    continue
                if source_key := self._take_candidate(listed, index[locator], taken_keys):
                    moves[listed] = self._move_clip(source_key, candidates[source_key], listed)
        return list(chain.from_iterable(moves.values()))

    def _get_entry_locators(self, key: ClipKey, entry: IndexEntry) -> list[Hashable]:
        locators = self._get_locators(key, entry, self._get_time_ms(entry), entry.day)
        # Files that show nothing, such as empty ones, are identical without being the same clip.
        if key[0] != self._kiosk_id or not (entry.observed_s and entry.content):
            locators[-1] = None
        return locators

    def _get_clip_locators(self, listed: ListedClip) -> list[Hashable]:
        key = self._kiosk_id, listed.clip.path
        return self._get_locators(key, listed.clip, round(listed.at_s * 1000), listed.day)

    def _get_locators(
        self, key: ClipKey, clip: Clip | IndexEntry, time_ms: int, day: date
    ) -> list[Hashable]:
        """Return what a clip and its old row can have in common, the strongest evidence first."""
        stamp = get_file_stamp(clip)
        return [
            ("path", clip.size, key),
            ("stamp and time", stamp, time_ms),
            ("stamp", stamp) if clip.size else None,
            ("time", clip.size, time_ms),
            # On an object store a rename is a copy, with a new modification time.
            ("date", clip.size, day if self._footage.is_local else None),
        ]

    def _take_candidate(
        self,
        listed: ListedClip,
        buckets_by_kind: dict[str, dict[str | None, deque[Candidate]]],
        taken_keys: set[ClipKey],
    ) -> ClipKey | None:
        clip = listed.clip
        for kind, buckets in buckets_by_kind.items():
            content_hash = kind and self._get_content_hash(clip.path, clip.size, kind == "whole")
            bucket = buckets.get(content_hash or None, deque())
            while bucket and (content_hash or not kind):
                key, entry = bucket.popleft()
                is_free = key not in taken_keys and self._has_same_content(entry, clip)
                if is_free and not self._is_still_archived(entry, clip):
                    taken_keys.add(key)
                    return key
        return None

    def _is_still_archived(self, entry: IndexEntry, clip: Clip) -> bool:
        """A copy is another clip, for as long as the original is at its path."""
        old_path, new_path = self._footage / entry.path, self._footage / clip.path
        if old_path.canonical_path == new_path.canonical_path:
            return False
        info = old_path.get_info()
        if not info.is_file or info.size != entry.size:
            return False
        return self._has_same_content(entry, Clip(0, entry.path, info.size, info.mtime_ns or 0))

    def _has_same_content(self, entry: IndexEntry, clip: Clip) -> bool:
        if entry.content is None:
            # A skipped clip was never opened, and migrated rows have no hash.
            is_same_stamp = get_file_stamp(entry) == get_file_stamp(clip)
            return is_same_stamp or entry.status in ("ok", "skipped")
        is_whole = _get_hash_kind(entry) == "whole"
        return entry.content == self._get_content_hash(clip.path, clip.size, is_whole)

    def _read_content_hash(self, path: str, size: int, whole: bool) -> str | None:
        file = self._footage / path
        with suppress(UnavailableError), file.translate_errors(), file.open() as source:
            # The file may have been truncated since it was listed.
            return compute_content_hash(source, size, whole) if source.size() == size else None
        return None

    def _get_time_ms(self, entry: IndexEntry) -> int:
        clock = self._calendar.get_clock(self._kiosk_id, entry.day)
        return round(clock.resolve_name_time(entry.named_s, entry.zone) * 1000)

    def _move_clip(self, key: ClipKey, generations: Generations, listed: ListedClip) -> list[Move]:
        """Move every generation, numbered after any rows that the new path already has."""
        clip, calendar, latest_entry = listed.clip, self._calendar, generations[-1][0]
        old_day, _ = calendar.locate_clip(key[0], latest_entry.named_s, latest_entry.zone)
        if calendar.get_immutable_reason(old_day):
            self.immutable_paths.add(clip.path)
            return []

        def is_current(parts: list[IndexEntry]) -> bool:
            return parts[0].size == clip.size and self._has_same_content(parts[0], clip)

        moves, stored_id = [], get_stored_id(calendar, self._kiosk_id, clip)
        reordered_generations = sorted(generations, key=is_current)
        # Generations also rank a clip and its copy, so a mere touch must not renumber them.
        is_touch = key == (self._kiosk_id, clip.path) and reordered_generations == generations
        for new_generation, parts in enumerate(reordered_generations, time.time_ns()):
            generation = parts[0].generation if is_touch else new_generation
            changes = {"kiosk_id": stored_id, "path": clip.path, "generation": generation}
            if is_current(parts):
                changes["modified_ns"] = clip.modified_ns
            moves += [self._move_entry(entry, listed, changes) for entry in parts]
        return moves

    def _move_entry(self, entry: IndexEntry, listed: ListedClip, changes: dict[str, Any]) -> Move:
        day, named_s, zone = entry.day, entry.named_s, entry.zone
        if self._get_time_ms(entry) != round(listed.at_s * 1000):
            day, named_s, zone = listed.day, listed.clip.named_s, listed.clip.zone
        # A clip can move into an erased interval.
        clock = self._calendar.get_clock(self._kiosk_id, day)
        erased = shift_intervals(self._erased, -clock.get_clip_start(named_s, zone, entry.length_s))
        erased = intersection(erased, [(0, entry.length_s)])
        return Move(entry, day, changes | {"named_s": named_s, "zone": zone}, tuple(erased))


def _get_hash_kind(entry: IndexEntry) -> str:
    """Return `ends`, `whole`, or the empty string if the row has no hash."""
    return (entry.content or "").partition(":")[0]
