"""Onlooker counts the audience of advertising kiosks from archived footage, and recognises nobody.

The functions of `onlooker.api` are here too. They load on first use, so that importing the
package, as the command line and Airflow do, costs nothing.
"""

import os
from importlib import import_module
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

from onlooker.core.errors import BusyError, IncompleteError, InputError, OnlookerError, StorageError

if TYPE_CHECKING:
    from onlooker.api import *

# Libraries read these when they are imported.
os.environ.update(ORT_DISABLE_TELEMETRY="1", HF_HUB_DISABLE_TELEMETRY="1")


def __getattr__(name: str) -> Any:
    if name == "__all__":
        errors = (BusyError, IncompleteError, InputError, OnlookerError, StorageError)
        return [*(error.__name__ for error in errors), *import_module("onlooker.api").__all__]
    # `from onlooker import modelling` asks here first, and must not wait for the API.
    if name.isidentifier() and not name.startswith("_") and not find_spec(f"onlooker.{name}"):
        api = import_module("onlooker.api")
        if name in api.__all__:
            return getattr(api, name)
    raise AttributeError(f"module 'onlooker' has no attribute {name!r}")
