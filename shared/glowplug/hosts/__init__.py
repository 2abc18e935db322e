"""The places where the functions run: Cloud Run functions, Lambda and `glowplug serve`."""

import gc

# Imports and long lists make many objects and few cycles, and at Python's default the search for those is a
# fifteenth of a cold start. The older generations are searched sooner in return, so garbage does not pile up.
gc.set_threshold(50_000, 1, 1)
