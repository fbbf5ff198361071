"""Listing the clips in the directories of an archive index."""

from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime
from zoneinfo import ZoneInfo

from pyarrow.fs import FileInfo

from onlooker.archive.clip_manifest import read_clip_manifest
from onlooker.archive.clips import ArchiveListing, Clip
from onlooker.archive.directory_reader import (
    REMOTE_THREAD_COUNT,
    DirectoryReader,
    Mismatch,
    get_clip_stem,
    get_complete_stem,
)
from onlooker.archive.index import ArchiveIndex
from onlooker.archive.indexer import has_shared_directories
from onlooker.archive.path_pattern import PathFields
from onlooker.archive.path_resolver import ClipPathResolver, NamedTime
from onlooker.archive.recorders import drop_redundant_substream_clips
from onlooker.archive.repeated_hour import resolve_ambiguous_clips
from onlooker.config.settings import KIOSK_TIMEZONE, UnsetTimezoneError
from onlooker.core.time_zones import DAY_S
from onlooker.dimensions.site import Site


def list_clips(site: Site, index: ArchiveIndex) -> ArchiveListing:
    """Return the clips of the kiosks in `index`, listing only their directories.

    The result also has the index's own unmatched files and unreadable directories. Raises
    UnsetTimezoneError if MediaMTX names need `names_timezone`.
    """
    return _ClipLister(site, index).build_listing()


class _ClipLister:
    def __init__(self, site: Site, index: ArchiveIndex) -> None:
        self._site, self._index, self._resolver = site, index, ClipPathResolver(site)
        root = site.footage
        self._reader = DirectoryReader(
            site, lambda directory: (root / directory if directory else root).list_entries()
        )
        self._has_shared_directories = has_shared_directories(site, self._resolver)
        self._listing = ArchiveListing(
            unmatched_files=list(index.unmatched_files), has_other_dates=index.has_other_dates
        )
        # For each kiosk, the fold 1 time of each clip at a daylight saving transition.
        self._fold_1_times_s: defaultdict[str, dict[Clip, float]] = defaultdict(dict)

    def build_listing(self) -> ArchiveListing:
        listing, config = self._listing, self._site.config
        directories = sorted(set().union(*self._index.directories.values()))
        if config.manifest:
            self._list_by_manifest(directories)
        else:
            self._list_by_pattern(directories)
        with ThreadPoolExecutor(REMOTE_THREAD_COUNT) as executor:
            for kiosk_id, times_s in self._fold_1_times_s.items():
                resolve_ambiguous_clips(listing, self._site, kiosk_id, times_s, executor)
        for clips in listing.clips.values():
            clips.sort()
            if self._resolver.has_substreams:
                clips[:] = drop_redundant_substream_clips(clips)
        listing.unmatched_files.sort(key=lambda file: file.path)
        unreadable_directories = {
            *self._index.unreadable_directories,
            *self._reader.unreadable_directories,
        }
        listing.unreadable_directories = sorted(unreadable_directories)
        if config.recorder == "mediamtx" and not config.names_timezone:
            self._require_names_timezone()
        return listing

    def _list_by_pattern(self, directories: list[str]) -> None:
        mismatches: list[Mismatch] = []
        for directory, entries in zip(
            directories, self._reader.list_each(directories), strict=True
        ):
            fields = self._resolver.pattern.match_directory(directory)
            for entry in entries:
                if not self._add_if_matched(entry, fields):
                    mismatches.append((entry, fields))
        # The index has already reported the unmatched videos of shared directories.
        if not self._has_shared_directories:
            unmatched_files = self._reader.find_unmatched_videos(mismatches, self._resolver)
            self._listing.unmatched_files += unmatched_files

    def _add_if_matched(self, entry: FileInfo, directory_fields: PathFields) -> bool:
        """Return False if `entry` is not a clip with a valid time and its directory's kiosk."""
        resolver, video_stem = self._resolver, get_complete_stem(entry)
        stem = video_stem or get_clip_stem(entry)
        if not stem or not (match := resolver.pattern.levels[-1].fullmatch(stem)):
            return False
        fields = {**directory_fields, **match.groupdict("")}
        kiosk_id = resolver.resolve_kiosk_id(fields)
        is_named_twice = "kiosk" in directory_fields and "kiosk" in match.re.groupindex
        if is_named_twice and kiosk_id != resolver.resolve_kiosk_id(directory_fields):
            return False
        try:
            time = resolver.resolve_time(fields)
        except ValueError:
            return False
        self._add_clip(kiosk_id, entry, time, is_partial=not video_stem)
        return True

    def _list_by_manifest(self, directories: list[str]) -> None:
        rows = read_clip_manifest(self._site, self._resolver).rows
        for entries in self._reader.list_each(directories):
            for entry in entries:
                if entry.is_file and (row := rows.get(self._reader.get_relative_path(entry))):
                    self._add_clip(row.kiosk_id, entry, row.time, is_partial=False)

    def _add_clip(self, kiosk_id: str, entry: FileInfo, time: NamedTime, is_partial: bool) -> None:
        if kiosk_id not in self._index.directories:
            return
        path = self._reader.get_relative_path(entry)
        clip = Clip(time.fold_0_s, path, entry.size, entry.mtime_ns or 0, time.timezone)
        if is_partial:
            self._listing.partial_uploads[kiosk_id].append(clip)
        elif time.fold_0_s == time.fold_1_s:
            self._listing.clips[kiosk_id].append(clip)
        elif self._index.window.contains(time.fold_0_s, margin_s=DAY_S):
            self._fold_1_times_s[kiosk_id][clip] = time.fold_1_s
        else:
            self._listing.has_other_dates = True

    def _require_names_timezone(self) -> None:
        """Raise if a requested clip has no offset in its name, and its local time is not UTC."""
        for clips in self._listing.clips.values():
            for clip in clips:
                if not clip.zone or not self._index.window.contains(clip.named_s):
                    continue
                if datetime.fromtimestamp(clip.named_s, ZoneInfo(clip.zone)).utcoffset():
                    raise UnsetTimezoneError(
                        f"The name of {clip.path} has no UTC offset. MediaMTX uses its machine's "
                        'time zone, which is UTC in its Docker image. Set names_timezone = "UTC", '
                        f'or "{KIOSK_TIMEZONE}" if clips are named in each kiosk\'s local time. '
                        "`onlooker check` says which fits."
                    )
