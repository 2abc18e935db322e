"""Keeps images on nodes."""
