"""Finding the kiosks that new clips may have moved from, by joining new clips with missing ones.

The join's keys stay in the scratch directory, so the driver receives only pairs of kiosks.
"""

import uuid
from collections.abc import Collection, Mapping
from datetime import date

import pyarrow as pa

from onlooker.archive.listing import ArchiveIndex, Clip, list_clips
from onlooker.dimensions.timezones import reinterpret_timezone
from onlooker.pipeline.clip_matching import get_file_stamp
from onlooker.pipeline.context import TaskContext
from onlooker.storage.paths import StoragePath
from onlooker.warehouse.measurements import IndexEntry, group_by_clip, select_effective_generation

# A table of `kiosk_id` and `key`, or its file. Only a dry run holds it in memory.
type MoveKeys = StoragePath | pa.Table


def compute_move_keys(clip: Clip | IndexEntry) -> set[int]:
    """Return keys of which one survives a move: it keeps the stamp, or the time in the name."""
    wall_clock_s = reinterpret_timezone(clip.named_s, clip.zone, "UTC")
    times = (clip.modified_ns, clip.named_s, wall_clock_s) if clip.size else ()
    # Unlike that of a string, the hash of a number is the same in every process.
    return {hash((clip.size, time)) for time in times}


def store_move_keys(
    keys_by_kiosk: Mapping[str, Collection[int]], scratch_directory: StoragePath | None
) -> MoveKeys | None:
    """Return the keys as a new file in `scratch_directory` or a table, or None if none is given."""
    if not any(keys_by_kiosk.values()):
        return None
    if scratch_directory is None:
        return _build_key_table(keys_by_kiosk)
    file = scratch_directory / f"move-keys/{uuid.uuid4().hex}.parquet"
    file.write_table(_build_key_table(keys_by_kiosk))
    return file


def find_move_sources(
    context: TaskContext,
    days: list[date],
    new_clip_keys: list[MoveKeys],
    task: tuple[list[str], ArchiveIndex],
) -> set[tuple[str, str]]:
    """The task: return each pair of a kiosk with a new clip, and one of `task` that has lost it."""
    kiosk_ids, index = task
    clips = list_clips(context.site.without_inferred_renames, index).clips
    missing_keys = {kiosk_id: set[int]() for kiosk_id in kiosk_ids}
    for kiosk_id in kiosk_ids:
        stamps = {clip.path: get_file_stamp(clip) for clip in clips.pop(kiosk_id, ())}
        for path, generations in group_by_clip(context.read_entries(kiosk_id, days)).items():
            entry = select_effective_generation(generations)[0]
            if stamps.get(path) != get_file_stamp(entry):
                missing_keys[kiosk_id] |= compute_move_keys(entry)
    sources = _build_key_table(missing_keys).rename_columns({"kiosk_id": "source_id"})
    pairs, id_columns = set[tuple[str, str]](), ["kiosk_id", "source_id"]
    for keys in new_clip_keys if len(sources) else ():
        targets = keys.read_table() if isinstance(keys, StoragePath) else keys
        matches = targets.join(sources, "key", join_type="inner", use_threads=False)
        rows = matches.group_by(id_columns, use_threads=False).aggregate([]).to_pylist()
        pairs |= {(row["kiosk_id"], row["source_id"]) for row in rows}
    return {(target_id, source_id) for target_id, source_id in pairs if target_id != source_id}


def _build_key_table(keys_by_kiosk: Mapping[str, Collection[int]]) -> pa.Table:
    return pa.concat_tables(
        pa.table({"kiosk_id": pa.repeat(kiosk_id, len(keys)), "key": pa.array(keys, pa.int64())})
        for kiosk_id, keys in keys_by_kiosk.items()
    )
