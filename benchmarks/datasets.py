"""Where the benchmarks find other people's data and weights. docs/benchmarks.md lists them."""

import os
from pathlib import Path

ROOT = Path(__file__).parents[1]
# Small test data, below data/.
SHARED = Path(os.environ.get("ONLOOKER_SHARED", ROOT.parent / "shared")).resolve()
# Whole data sets, as published.
DATA = Path(os.environ.get("ONLOOKER_DATA", ROOT / "build/data")).absolute()
FAIRFACE, UTKFACE, FGNET, WIDER, CORAL, PENN_FUDAN = (
    DATA / name for name in ("FairFace", "UTKFace", "FGNET", "WIDER", "coral", "PennFudanPed")
)
POINTING_04, WIDER_PERSON = DATA / "HeadPoseImageDatabase", DATA / "WiderPerson"
ADIENCE = DATA / "Adience"
