"""Reads the workloads: which images they run, on which nodes, and with which login."""
