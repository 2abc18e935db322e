"""Reads and validates config.yaml, and defines the settings that all capabilities share."""
