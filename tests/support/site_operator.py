"""Random operations on a scripted site, each of which is also applied to a reference model."""

import os
import random
import shutil
from datetime import datetime, time, timedelta
from functools import partial
from itertools import count

import pytest

import onlooker
from onlooker.pipeline.run import recover_incomplete_commits
from onlooker.warehouse.expiry import expire_dates
from support.reference_model import DAYS, PLAY_S, Clip, Play, ReferenceModel, Slot
from support.scripted import InProcessExecutor, kill_at_step, make_person

CLOCK_TIMES = [time(0, 0), time(10, 0), time(10, 2), time(21, 0), time(23, 58)]
SLOTS = [Slot(k, datetime.combine(day, at)) for k in "ab" for day in DAYS[:2] for at in CLOCK_TIMES]
KIOSK_HEADER = "kiosk_id,player_id,clock_offset_s,former_ids"
CAMPAIGN_HEADER = "campaign_id,name,start_date,end_date,spend,booked_plays"
FLIGHTS = [
    "soap,Soap,2026-03-01,2026-03-13,500,2",
    "soap,Soap,2026-03-14,2026-03-31,1000,4",
    "tea,Tea,2026-03-10,2026-03-20,300,3",
]
MAX_KILL_STEP = 120


class ConcurrentIngestExecutor(InProcessExecutor):
    """While it measures, a log arrives, and a run of a date without footage ingests that log."""

    def __init__(self, operator):
        self.operator = operator

    def decode_clips(self, *arguments):
        self.operator.steps.append("concurrent ingest")
        self.operator.add_export(f"late{next(self.operator.numbers)}.csv")
        with pytest.raises(onlooker.InputError, match="no footage"):
            self.operator.site.run("2026-04-20")
        return super().decode_clips(*arguments)


class SiteOperator:
    """Every id of a kiosk starts with the kiosk's letter. `steps` records what was done."""

    def __init__(self, site, seed):
        self.site, self.rng, self.numbers, self.steps = site, random.Random(seed), count(1), []
        self.model = ReferenceModel(has_utc_names=self.rng.random() < 0.4)
        self.archive, self.logs, self.free_slots = {}, {}, self.rng.sample(SLOTS, len(SLOTS))
        self.ids, self.players = (
            {kiosk_id: [kiosk_id] for kiosk_id in "ab"},
            {kiosk_id: f"{kiosk_id}-player" for kiosk_id in "ab"},
        )
        # Some pairs of edits between two runs are ambiguous, so `edits` records those made so far.
        self.unlisted_kiosks, self.pinned_clips, self.edits = set(), set(), set()
        self.known_players = dict(self.players)
        site.configure(
            names_timezone="UTC" if self.model.has_utc_names else None, keep_visits_days=1
        )
        site.write_play_log("empty.csv")
        site.write_sheet("campaigns", CAMPAIGN_HEADER, *FLIGHTS)
        self.write_kiosk_sheet()
        for kiosk in "aba":
            slot = next(slot for slot in self.free_slots if slot.kiosk == kiosk)
            self.free_slots.remove(slot)
            self.add_clip(slot)
        self.run_job(is_nightly=False)
        self.add_export()
        self.needs_run = True

    def get_clip_path(self, slot):
        return self.site.get_clip_path(self.ids[slot.kiosk][-1], slot.named)

    def choose_slot(self, excluded_clips=()):
        slots = [
            slot
            for slot, clip in self.archive.items()
            if self.model.is_mutable(slot.named) and clip not in excluded_clips
        ]
        return self.rng.choice(slots) if slots else None

    def add_clip(self, slot=None):
        slot = slot or self.free_slots.pop()
        starts_s = self.rng.sample([2, 17, 32, 47], self.rng.randint(1, 3))
        people = tuple(make_person(at_s, at_s + self.rng.randint(2, 7)) for at_s in starts_s)
        self.site.write_script(self.ids[slot.kiosk][-1], slot.named, *people)
        self.archive[slot] = Clip(next(self.numbers), people)

    def replace_clip(self):
        """Under a new kiosk id as well, it would be another clip that overlaps a deleted one."""
        if "ids" not in self.edits and (slot := self.choose_slot(self.pinned_clips | self.edits)):
            self.edits.add("content")
            self.add_clip(slot)
            self.pinned_clips.add(self.archive[slot])

    def rename_clip(self):
        old_slot = self.choose_slot(self.pinned_clips)
        if (
            old_slot
            and self.model.is_mutable(self.free_slots[-1].named)
            and "mtimes" not in self.edits
        ):
            new_slot = self.free_slots.pop()
            self.get_clip_path(new_slot).parent.mkdir(parents=True, exist_ok=True)
            self.get_clip_path(old_slot).rename(self.get_clip_path(new_slot))
            self.archive[new_slot] = self.archive.pop(old_slot)
            self.edits |= {self.archive[new_slot], "names"}

    def duplicate_clip(self):
        if slot := self.choose_slot(self.edits):
            shutil.copy(self.get_clip_path(slot), self.get_clip_path(slot).with_suffix(".mov"))
            self.pinned_clips.add(self.archive[slot])

    def delete_clip(self):
        if slot := self.choose_slot():
            self.get_clip_path(slot).with_suffix(".mov").unlink(missing_ok=True)
            self.get_clip_path(slot).unlink()
            if self.rng.random() < 0.5:
                self.get_clip_path(slot).touch()
            del self.archive[slot]

    def touch_clips(self):
        if "names" not in self.edits:
            self.edits.add("mtimes")
            for slot in self.archive:
                os.utime(self.get_clip_path(slot))

    def write_export(self, name, plays, modified_s):
        suffix = "Z" if self.model.has_utc_names else ""
        rows = [
            f"{self.known_players[play.kiosk]},{play.start}{suffix},{PLAY_S},{play.campaign.title()},{modified_s}"
            for play in plays
        ]
        header = "kiosk_id,start,duration_s,campaign_id,creative_id"
        os.utime(self.site.write_play_log(name, *rows, header=header), (modified_s, modified_s))

    def add_export(self, name=None):
        """It may repeat any of the plays that its file held, as a rolling export does."""
        name = name or self.rng.choice(["rolling.csv", "correction.csv", "other.csv"])
        plays = [play for play in self.logs.pop(name, []) if self.rng.random() < 0.5]
        slots = [*self.archive, self.rng.choice(SLOTS)]
        for kiosk, named_time in self.rng.choices(slots, k=self.rng.randrange(5)):
            start = named_time + timedelta(seconds=self.rng.randrange(0, 50, 5))
            gaps_s = [
                abs((play.start - start).total_seconds()) for play in plays if play.kiosk == kiosk
            ]
            if min(gaps_s, default=PLAY_S) >= PLAY_S:
                plays.append(Play(kiosk, start, self.rng.choice(["soap", "tea"])))
        self.write_export(name, plays, next(self.numbers))
        self.logs[name] = plays

    def delete_export(self):
        if self.logs:
            name = self.rng.choice(sorted(self.logs))
            (self.site.directory / "plays" / name).unlink()
            del self.logs[name]

    def list_kiosk_rows(self):
        return [
            [ids[-1], self.players[kiosk], str(self.model.offsets_s[kiosk]), "|".join(ids[:-1])]
            for kiosk, ids in self.ids.items()
            if kiosk not in self.unlisted_kiosks
        ]

    def write_kiosk_sheet(self, rows=None):
        self.site.write_sheet(
            "kiosks", KIOSK_HEADER, *map(",".join, rows or self.list_kiosk_rows())
        )

    def edit_kiosk_sheet(self):
        model, kiosk = self.model, self.rng.choice("ab")
        edit = self.rng.choice(["timezone", "offset", "player", "id", "removal"])
        self.steps.append((edit, kiosk))
        if edit == "removal":
            self.unlisted_kiosks |= {kiosk} - self.edits
        elif edit == "timezone" and not model.immutable_days:
            model.timezone = self.rng.choice(["UTC", "Europe/Paris", "Asia/Kolkata"])
            self.site.configure(timezone=model.timezone)
        elif edit != "timezone":
            self.unlisted_kiosks.discard(kiosk)
            self.edits.add(kiosk)
            if edit == "offset" and not (model.immutable_days and model.has_utc_names):
                model.offsets_s[kiosk] = self.rng.choice([0, 3, 5])
            elif edit == "player":
                self.players[kiosk] = f"{kiosk}-player{next(self.numbers)}"
            elif edit == "id" and "content" not in self.edits:
                self.edits.add("ids")
                directory = self.site.directory / "footage" / self.ids[kiosk][-1]
                self.ids[kiosk].append(f"{kiosk}{next(self.numbers)}")
                if directory.exists():
                    directory.rename(directory.with_name(self.ids[kiosk][-1]))
        self.write_kiosk_sheet()

    def run_with_random_kill(self, command):
        if self.rng.random() < 0.3:
            self.steps.append(("kill", step := self.rng.randrange(MAX_KILL_STEP)))
            kill_at_step(step, self.site, command)
        command()

    def run_job(self, is_nightly=None):
        is_nightly = self.rng.random() < 0.4 if is_nightly is None else is_nightly
        force, replace_plays = self.rng.random() < 0.1, self.rng.random() < 0.1 and not is_nightly
        self.steps.append({"nightly": is_nightly, "force": force, "replace_plays": replace_plays})
        is_interrupted = self.rng.random() < 0.3 and not replace_plays
        executor = ConcurrentIngestExecutor(self) if is_interrupted else None
        for dates in [[day] for day in self.rng.sample(DAYS, 3)] if is_nightly else [DAYS[::2]]:
            run_dates = partial(self.site.run, *dates, force=force, executors=executor)
            try:
                self.run_with_random_kill(partial(run_dates, replace_plays=replace_plays))
            except onlooker.InputError as error:
                if "would remove every play" not in str(error):
                    raise
                replace_plays = False
                run_dates()
        self.model.apply_run(self.archive, list(self.logs.values()), replace_plays)
        self.edits, self.known_players, self.needs_run = set(), dict(self.players), False
        self.assert_tables_match_model()

    def erase_interval(self):
        slot = self.rng.choice([*self.archive, self.free_slots[-1]])
        interval = self.rng.choice([(0, 60), (0, 15), (20, 35)])
        times = [self.model.get_clip_start(slot) + timedelta(seconds=at_s) for at_s in interval]
        self.run_with_random_kill(
            partial(onlooker.erase, self.site.config, self.ids[slot.kiosk][-1], *times)
        )
        self.model.apply_erasure(slot, interval)

    def expire_dates(self):
        last, site = self.rng.choice(DAYS[:2]), self.site.load_site()

        def recover_and_expire():
            recover_incomplete_commits(site, InProcessExecutor())
            expire_dates(site, False, last + timedelta(2))

        self.run_with_random_kill(recover_and_expire)
        self.model.expired_days |= {day for day in DAYS if day <= last}

    def close_dates(self):
        last, reopen = self.rng.choice(DAYS[:2]), self.rng.random() < 0.4
        through = None if reopen else last
        self.run_with_random_kill(partial(onlooker.close, self.site.config, through, reopen=reopen))
        closed_days = self.model.closed_days | {day for day in DAYS if day <= last}
        self.model.closed_days, self.needs_run = (set() if reopen else closed_days), reopen

    def assert_tables_match_model(self):
        def read_rows(table, *columns):
            rows = self.site.read_rows(table)
            for row in rows if "start_ts" in columns else ():
                row["start_ts"] = row["start_ts"].timestamp()
            return sorted((row["date"], row["kiosk_id"][0], *map(row.get, columns)) for row in rows)

        actual = (
            read_rows("visits", "start_ts", "dwell_s"),
            read_rows("plays", "start_ts", "campaign_id"),
            read_rows("exposures", "campaign_id", "dwell_s"),
        )
        assert actual == self.model.build_tables(), str(self.steps)

    def apply_random_step(self):
        edits = [
            self.add_clip,
            self.rename_clip,
            self.delete_clip,
            self.add_export,
            self.edit_kiosk_sheet,
        ] * 2
        edits += [self.replace_clip, self.duplicate_clip, self.touch_clips, self.delete_export]
        commands = [self.erase_interval, self.erase_interval, self.expire_dates, self.close_dates]
        step = self.rng.choice(edits + commands + [self.run_job] * 2)
        if step in commands and self.needs_run:
            self.run_job()
        self.steps.append(step.__name__)
        step()
        self.needs_run |= step in edits
        if step in commands:
            self.assert_tables_match_model()
