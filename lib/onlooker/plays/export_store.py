"""The append-only store of play-log exports, which outlive their files.

An export is stored with the names that its file used, in one partition file per date. `resolver`
maps those names to ids, and `play_tables` decides which of the stored plays apply.
"""

import time
from collections.abc import Collection, Iterable
from datetime import date
from functools import cache, cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow.fs import FileInfo

from onlooker.core.digest import compute_digest
from onlooker.core.errors import InputError
from onlooker.core.versions import PLAY_READER_VERSION
from onlooker.dimensions.site import Site
from onlooker.dimensions.timezones import get_adjacent_dates
from onlooker.plays.discovery import list_play_files
from onlooker.plays.export_index import (
    Export,
    ExportIndex,
    PartitionRef,
    Replacement,
    SourceFileState,
    Withdrawal,
    create_id,
)
from onlooker.plays.partition_files import (
    PARTITION_SCHEMA,
    RECOVERY_HINT,
    PartitionFiles,
    find_excess_concurrency,
    hash_content,
    list_distinct_values,
)
from onlooker.plays.reader import REJECTS, get_reader_settings, read_play_log
from onlooker.storage.paths import StoragePath


class PlayStore:
    """The exports in the warehouse of `site`. Changes are stored by `save_index`.

    With a `preview_range`, it keeps only those dates of new exports, in memory, and must not be
    saved. `exists` is False if the warehouse had no index when the store was opened.
    """

    def __init__(self, site: Site, preview_range: tuple[date, date] | None = None) -> None:
        self._site, self._preview_range = site, preview_range
        directory = site.warehouse / "_state/ledger"
        self._index_path = directory / "index.json"
        self.files = PartitionFiles(directory / "pages", is_preview=preview_range is not None)
        self.exists = self._index_path.exists()
        data = self._index_path.read_bytes() if self.exists else b"{}"
        try:
            self.index = ExportIndex.model_validate_json(data)
        except ValueError as error:
            raise InputError(f"{self._index_path} is damaged. {RECOVERY_HINT}.") from error
        self._saved_hash = hash_content(data)
        self.rejected_row_count = 0

    def get_partitions(self, day: date) -> list[PartitionRef]:
        """Return the partitions that were on `day` when parsed, lowest precedence first."""
        return self._partitions_by_date.get(day, [])

    @cached_property
    def _partitions_by_date(self) -> dict[date, list[PartitionRef]]:
        return self.index.group_partitions()

    def _clear_cache(self) -> None:
        vars(self).pop("_partitions_by_date", None)

    def ingest_exports(self) -> None:
        """Parse the log's new and changed files. Raises InputError, naming an invalid file."""
        index = self.index
        exports = {export.content_hash: export for export in index.exports}
        previous_states, previous_hashes = index.files, index.present_hashes
        hidden_ids, withdrawn_ids = index.group_replacements().keys(), index.withdrawn_ids
        index.files = {
            name: state.model_copy(update={"is_present": False})
            for name, state in previous_states.items()
        }
        log_files = sorted(list_play_files(self._site), key=lambda file: file[1].mtime_ns or 0)
        for path, info in log_files:
            name = path.relative_path or path.name
            previous = previous_states.get(name)
            state = index.files[name] = _read_file_state(path, info, previous)
            export = exports.get(state.content_hash)
            modified_ns = min(state.modified_ns, time.time_ns())
            # Known content is not new because it was touched, copied or rotated. It is new if it
            # reverts an edit of its file, or returns after `--replace-plays` has hidden it.
            if export and state.content_hash not in previous_hashes:
                is_revert = previous is not None and previous.content_hash != state.content_hash
                if is_revert and previous and previous.content_hash in exports:
                    modified_ns = max(modified_ns, exports[previous.content_hash].modified_ns)
                is_new = is_revert or export.export_id in hidden_ids
                if is_new and export.export_id not in withdrawn_ids:
                    export = None
            if export is None:
                export = exports[state.content_hash] = Export(
                    export_id=create_id("export", len(index.exports), state.content_hash),
                    file_name=name,
                    content_hash=state.content_hash,
                    modified_ns=modified_ns,
                )
                self._parse_export(path, export)
                index.exports.append(export)
            elif export.export_id not in withdrawn_ids:
                self._reparse_if_outdated(path, export)
        self._fill_campaign_names()
        self._clear_cache()

    def add_recovered_export(self, partitions: Iterable[tuple[date, pa.Table]]) -> None:
        """Store plays that have no source file, with a lower precedence than any export."""
        export = Export(export_id=create_id("export", "recovered"), file_name="")
        for day, plays in partitions:
            if len(plays) and self.keeps_date(day):
                export.partitions[day] = self.files.write_plays(plays)
        self.index.exports.insert(0, export)
        self._fill_campaign_names()
        self._clear_cache()

    def keeps_date(self, day: date) -> bool:
        """Return False if this is a preview that drops the new plays of `day`."""
        first, last = self._preview_range or (date.min, date.max)
        return first <= day <= last

    def add_replacement(self, dates: Collection[date], kiosk_ids: Collection[str]) -> None:
        """Hide, on `dates` at `kiosk_ids`, every export that the log no longer holds."""
        adjacent_dates = {adjacent_day for day in dates for adjacent_day in get_adjacent_dates(day)}
        present_hashes = self.index.present_hashes
        hidden_ids = [
            export.export_id
            for export in self.index.exports
            if export.content_hash not in present_hashes
            and adjacent_dates & export.partitions.keys()
        ]
        if hidden_ids:
            replacement = Replacement(
                replacement_id=create_id("replacement", len(self.index.replacements), hidden_ids),
                dates=sorted(dates),
                kiosk_ids=sorted(kiosk_ids),
                hidden_export_ids=hidden_ids,
            )
            self.index.replacements.append(replacement)
            self._clear_cache()

    def add_withdrawal(self, target_id: str, undo: bool) -> None:
        """Stop using the export or replacement `target_id` or, with `undo`, use it again."""
        self.index.withdrawals.append(Withdrawal(target_id=target_id, undo=undo))
        self._clear_cache()

    def read_rejects(self) -> pa.Table:
        """Return the rejected rows of each file's latest export that is not withdrawn."""
        withdrawn_ids = self.index.withdrawn_ids
        rejects_hashes = {
            export.file_name: export.rejects_hash
            for export in self.index.exports
            if export.export_id not in withdrawn_ids
        }
        tables = [
            self.files.open_file(content_hash).read().cast(REJECTS)
            for _, content_hash in sorted(rejects_hashes.items())
            if content_hash
        ]
        return pa.concat_tables([REJECTS.empty_table(), *tables])

    def save_index(self) -> bool:
        """Write the index if it changed, and return True if so. Needs the shared-state lock."""
        data = self.index.model_dump_json().encode()
        if hash_content(data) == self._saved_hash:
            return False
        self._index_path.write_bytes(data)
        self._saved_hash = hash_content(data)
        self.files.delete_unreferenced(
            {
                content_hash
                for export in self.index.exports
                for content_hash in (*export.partitions.values(), export.rejects_hash)
            }
        )
        return True

    def _compute_reader_key(self, lookup_names: list[str]) -> str:
        known_names = [name for name in lookup_names if name in self._site.campaign_aliases]
        return compute_digest(self._settings_key, known_names)

    @cached_property
    def _settings_key(self) -> str:
        return compute_digest(PLAY_READER_VERSION, get_reader_settings(self._site))

    def _parse_export(self, path: StoragePath, export: Export) -> None:
        """Fill `export` from the file at `path`, which is validated before any of it is stored."""
        play_log = read_play_log(path, self._site, as_written=True)
        if problem := find_excess_concurrency(play_log.plays):
            raise InputError(
                f"{path} was not stored: {problem}. Check the unit of its durations, and correct "
                "or remove the file."
            )
        plays, order = play_log.plays, pc.sort_indices(play_log.plays["date"])
        days, row_counts = np.unique(plays["date"], return_counts=True)
        plays = plays.select(PARTITION_SCHEMA.names)
        export.partitions = {
            day: self.files.write_plays(
                plays if count == len(plays) else plays.take(order[end - count : end])
            )
            for day, count, end in zip(days.tolist(), row_counts, row_counts.cumsum(), strict=True)
            if self.keeps_date(day)
        }
        export.lookup_names = sorted(play_log.lookup_names)
        export.campaign_names = sorted(plays["campaign_id"].unique().to_pylist())
        export.reader_key = self._compute_reader_key(export.lookup_names)
        rejects = play_log.rejects
        export.rejects_hash = self.files.write_table(rejects) if len(rejects) else None
        self.rejected_row_count += len(rejects)

    def _reparse_if_outdated(self, path: StoragePath, export: Export) -> None:
        """Parse with changed settings, and drop the old result from the file's earlier versions."""
        if export.reader_key == self._compute_reader_key(export.lookup_names):
            return
        outdated_hashes = set(export.partitions.values())
        self._parse_export(path, export)
        outdated_hashes -= set(export.partitions.values())
        for other in self.index.exports:
            other.partitions = {
                day: content_hash
                for day, content_hash in other.partitions.items()
                if content_hash not in outdated_hashes
            }

    def _fill_campaign_names(self) -> None:
        @cache
        def read_names(content_hash: str) -> list[set[str]]:
            return list_distinct_values(self.files.open_file(content_hash), "campaign_id")

        for export in self.index.exports:
            if export.campaign_names is None:
                groups = (names for key in export.partitions.values() for names in read_names(key))
                export.campaign_names = sorted(set().union(*groups))


def _read_file_state(
    path: StoragePath, info: FileInfo, previous: SourceFileState | None
) -> SourceFileState:
    size, modified_ns = info.size, info.mtime_ns or 0
    if previous and (previous.size, previous.modified_ns) == (size, modified_ns):
        content_hash = previous.content_hash
    else:
        content_hash = hash_content(path.read_bytes())
    return SourceFileState(size=size, modified_ns=modified_ns, content_hash=content_hash)
