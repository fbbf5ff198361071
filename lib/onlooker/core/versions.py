"""The counters that tell a run which stored results are outdated. tests/golden guards them.

The version of the warehouse's format is in `onlooker.warehouse.manifest`.
"""

# Increment with any change that should make clips be measured again.
MEASUREMENT_VERSION = 4

# Increment with any change to how stored measurements become tables.
ATTRIBUTION_VERSION = 3

# Increment with any change to how a play log is read.
PLAY_READER_VERSION = 2
