"""The rarecast service."""

import gc

# By default, looking for cycles takes a quarter of the start-up, and often pauses a request.
gc.set_threshold(50_000)
