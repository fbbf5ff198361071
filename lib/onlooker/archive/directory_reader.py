"""Listing the archive's directories concurrently, and classifying their entries."""

import os
import posixpath
import re
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from itertools import batched

from pyarrow.fs import FileInfo, FileType

from onlooker.archive.clips import UnmatchedFile
from onlooker.archive.path_pattern import DAY, PathFields, get_period, get_video_stem
from onlooker.archive.path_resolver import ClipPathResolver
from onlooker.core.errors import UnavailableError
from onlooker.dimensions.site import Site
from onlooker.storage.system_directories import is_system_directory

# For an object store, whose requests wait on the network. Threads only slow a local disk down.
REMOTE_THREAD_COUNT = 16
# Directories that match no pattern are searched only until this many unmatched videos are known.
MAX_UNMATCHED_FILES = 1000
# rsync writes .NAME.a1B2c3, and rclone NAME.0123abcd.partial.
PARTIAL_UPLOAD_PATTERN = re.compile(
    r"\.(.+)\.\w{6}|(.+?)(?:\.\w{8})?\.(?:part|partial|filepart|tmp)"
)

# An entry that does not match the pattern, with the fields of its parent directory.
type Mismatch = tuple[FileInfo, PathFields]


class DirectoryReader:
    """Lists directories by their paths relative to the footage directory.

    `list_directory` does the I/O. A directory that it cannot list is added to
    `unreadable_directories`.
    """

    def __init__(self, site: Site, list_directory: Callable[[str], list[FileInfo]]) -> None:
        self.unreadable_directories: list[str] = []
        self._site, self._root, self._list_directory = site, site.footage, list_directory
        self._prefix = f"{self._root.path}/"
        self._get_canonical_parent = cache(lambda parent: (self._root / parent).canonical_path)

    def list_each(self, directories: Sequence[str]) -> Iterator[list[FileInfo]]:
        """Yield the entries of each directory in order, holding one batch in memory at a time."""
        if self._root.is_local:
            yield from map(self._list_entries, directories)
            return
        with ThreadPoolExecutor(REMOTE_THREAD_COUNT) as executor:
            for batch in batched(directories, REMOTE_THREAD_COUNT, strict=False):
                yield from executor.map(self._list_entries, batch)

    def get_relative_path(self, entry: FileInfo) -> str:
        """Return the path of `entry` relative to the footage directory."""
        return str(entry.path[len(self._prefix) :])

    def get_canonical_path(self, directory: str) -> str:
        """Return a path that is the same for a directory and for every symbolic link to it."""
        if self._root.is_local and os.path.islink(self._prefix + directory):  # noqa: PTH114
            return (self._root / directory).canonical_path
        parent, _, name = directory.rpartition("/")
        return posixpath.join(self._get_canonical_parent(parent), name)

    def find_unmatched_videos(
        self, mismatches: Sequence[Mismatch], resolver: ClipPathResolver
    ) -> list[UnmatchedFile]:
        """Return the videos among `mismatches`, and those below the directories among them."""
        unmatched_files: list[UnmatchedFile] = []
        visited_paths = {self._site.warehouse.canonical_path, self._root.canonical_path}
        queue = list(mismatches)
        for entry, fields in queue:
            path = self.get_relative_path(entry)
            if is_video(entry):
                period = get_period(fields)
                day = period.start.date() if period and period.max_duration <= DAY else None
                kiosk_id = resolver.resolve_kiosk_id(fields) if "kiosk" in fields else None
                unmatched_files.append(UnmatchedFile(path, kiosk_id, day))
            elif entry.type == FileType.Directory and len(unmatched_files) < MAX_UNMATCHED_FILES:
                canonical_path = self.get_canonical_path(path)
                if canonical_path not in visited_paths:
                    visited_paths.add(canonical_path)
                    queue += [(child, fields) for child in self._list_entries(path)]
        return unmatched_files

    def _list_entries(self, directory: str) -> list[FileInfo]:
        try:
            entries = self._list_directory(directory)
        except UnavailableError:
            if not directory:
                raise
            self.unreadable_directories.append(directory)
            return []
        return [entry for entry in entries if entry.is_file or self._is_visible(entry.base_name)]

    def _is_visible(self, name: str) -> bool:
        return name in self._site.kiosk_periods or not is_system_directory(name)


def get_complete_stem(entry: FileInfo) -> str | None:
    """Return the stem of a file that has a video extension and is not hidden, or else None."""
    name = entry.base_name
    return get_video_stem(name) if entry.is_file and not name.startswith(".") else None


def is_video(entry: FileInfo) -> bool:
    """Return True if `entry` is a video, and not a partial upload."""
    return bool(get_complete_stem(entry))


def get_clip_stem(entry: FileInfo) -> str | None:
    """Return the stem of a video or of its partial upload, or None for any other entry."""
    if stem := get_complete_stem(entry):
        return stem
    match = PARTIAL_UPLOAD_PATTERN.fullmatch(entry.base_name) if entry.is_file else None
    return get_video_stem(match[1] or match[2]) if match else None
