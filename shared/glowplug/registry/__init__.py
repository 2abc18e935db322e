"""A small client for OCI registries."""
