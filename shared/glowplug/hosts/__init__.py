"""The places where the functions run: Cloud Run functions, Lambda and `glowplug serve`."""

import gc

# Imports and long lists create many objects and few reference cycles. With Python's default thresholds, the
# search for cycles takes a fifteenth of a cold start. So young objects are searched less often, and older
# ones more often, to keep garbage from piling up.
gc.set_threshold(200_000, 1, 1)
