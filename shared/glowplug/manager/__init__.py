"""Runs the reconcilers: the loop, routing, the active configuration, leases and reporting."""
