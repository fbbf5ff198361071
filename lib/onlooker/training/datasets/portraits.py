"""Labelled faces: FairFace, UTKFace, FG-NET and Adience as published, or a CSV of labels."""

import re
import zlib
from dataclasses import dataclass
from pathlib import Path

from onlooker.core.errors import InputError
from onlooker.storage.paths import StoragePath
from onlooker.tabular import cells
from onlooker.tabular.demographics import parse_age_range
from onlooker.tabular.sheet import SheetLayout, read_sheet
from onlooker.vision.photos import find_photos

MAX_AGE_YEARS = 94
LABELS_LAYOUT = SheetLayout(
    {
        "file": ["file", "path", "image", "filename"],
        "age": ["age", "age_years"],
        "age_min": ["age_min"],
        "age_max": ["age_max"],
        "gender": ["gender", "sex"],
        "group": ["group", "race"],
        "person": ["person"],
        "split": ["split"],
    },
    required=["file"],
)
ADIENCE_LAYOUT = SheetLayout(
    {name: [name] for name in ("user_id", "original_image", "face_id", "age", "gender")},
    required=["user_id", "original_image", "face_id"],
)
UTKFACE_PATTERN = re.compile(r"(\d{1,3})_([01])_(?:(\d)_)?_?\d{10,}")
FGNET_PATTERN = re.compile(r"(\d{3})A(\d\d)[a-z]?", re.IGNORECASE)


@dataclass(frozen=True)
class Portrait:
    """Ages are inclusive whole years. A label may be missing. `group` is only for audits."""

    file: Path
    age_min: int | None
    age_max: int | None
    female: bool | None
    group: str | None = None
    person: str | None = None


def read_portraits(source: Path, split: str = "all") -> list[Portrait]:
    """Return the `train` split, the `test` split or `all` of a directory or a CSV.

    A set's own split is used where it has one. Otherwise a tenth is held out, by person where
    that is known and by the file's bytes where not, so that duplicates stay in one split.
    """
    if split not in ("train", "test", "all"):
        raise InputError(f"There is no split `{split}`. Choose train, test or all.")
    portrait_splits = [
        (portrait, split_name)
        for portrait, split_name in _read_source(source)
        if portrait.file.is_file()
    ]
    if split != "all":
        portrait_splits = [
            (portrait, split_name)
            for portrait, split_name in portrait_splits
            if (split_name or _assign_split(portrait)) == split
        ]
    if not portrait_splits:
        raise InputError(
            f"{source} holds no labelled photo for the split `{split}`. Name FairFace, UTKFace, "
            "FG-NET or Adience as published, or a directory with a labels.csv "
            "of file, age and gender."
        )
    return [portrait for portrait, _ in portrait_splits]


def _assign_split(portrait: Portrait) -> str:
    key = portrait.person.encode() if portrait.person else portrait.file.read_bytes()
    return "train" if zlib.crc32(key) % 10 else "test"


def _read_source(source: Path) -> list[tuple[Portrait, str | None]]:
    if source.is_file():
        return _read_csv(source)
    if (source / "labels.csv").is_file():
        return _read_csv(source / "labels.csv")
    if fairface := sorted(source.glob("fairface_label_*.csv")):
        split_names = {file: "train" if "train" in file.stem else "test" for file in fairface}
        return [
            (portrait, split_name)
            for file, split_name in split_names.items()
            for portrait, _ in _read_csv(file)
        ]
    if folds := sorted(source.glob("fold_[0-4]_data.txt")):
        return [
            (portrait, "test" if "4" in fold.stem else "train")
            for fold in folds
            for portrait in read_adience_fold(fold)
        ]
    return [
        (portrait, None) for file in find_photos([source]) if (portrait := _parse_file_name(file))
    ]


def _parse_age_band(text: str) -> tuple[int, int] | None:
    if (ages := parse_age_range(text)) is None:
        return None
    low, high = ages
    return low, max(MAX_AGE_YEARS, low) if high is None else high


def _read_csv(file: Path) -> list[tuple[Portrait, str | None]]:
    sheet = read_sheet(StoragePath(str(file.absolute())), LABELS_LAYOUT)
    sheet.require_values("file")
    names, ages = (
        sheet.parse_column("file", lambda text: text.replace("\\", "/")),
        sheet.parse_column("age", _parse_age_band),
    )
    lows, highs = (sheet.parse_column(column, _parse_age_band) for column in ("age_min", "age_max"))
    split_names = sheet.parse_column(
        "split", cells.make_choice_parser({"train": "train", "test": "test val validation"})
    )
    attributes = zip(
        sheet.parse_column("gender", cells.parse_gender),
        sheet.parse_column("group"),
        sheet.parse_column("person"),
        strict=True,
    )
    portrait_splits = []
    for index, (gender, group, person) in enumerate(attributes):
        low, high = lows[index] or ages[index], highs[index] or ages[index]
        age_min, age_max = (low[0], high[1] if high else MAX_AGE_YEARS) if low else (None, None)
        portrait = Portrait(
            file.parent / names[index],
            age_min,
            age_max,
            gender and gender == "female",
            group,
            person,
        )
        # FairFace is often kept in part. In a user's own sheet, a missing photo is a mistake.
        if not file.name.startswith("fairface") and not portrait.file.is_file():
            sheet.raise_row_error(index, f"{portrait.file} does not exist.")
        portrait_splits.append((portrait, split_names[index]))
    return portrait_splits


def read_adience_fold(fold: Path) -> list[Portrait]:
    """Return the portraits that one of Adience's fold_N_data.txt files lists."""
    sheet = read_sheet(StoragePath(str(fold.absolute())), ADIENCE_LAYOUT)
    is_aligned = (fold.parent / "aligned").is_dir()
    directory, prefix = ("aligned", "landmark") if is_aligned else ("faces", "coarse_tilt")
    columns = (
        sheet.parse_column(name, _parse_age_band if name == "age" else str)
        for name in ADIENCE_LAYOUT.headers
    )
    return [
        Portrait(
            fold.parent / directory / user / f"{prefix}_aligned_face.{face}.{image}",
            band and band[0],
            band and band[1],
            {"f": True, "m": False}.get(gender),
            person=f"{user}/{face}",
        )
        for user, image, face, band, gender in zip(*columns, strict=True)
    ]


def _parse_file_name(file: Path) -> Portrait | None:
    if utk := UTKFACE_PATTERN.match(file.name):
        return Portrait(file, int(utk[1]), int(utk[1]), utk[2] == "1", utk[3])
    if fgnet := FGNET_PATTERN.fullmatch(file.stem):
        return Portrait(file, int(fgnet[2]), int(fgnet[2]), None, person=fgnet[1])
    return None
