"""Keeps 30 days of totals of how long pods waited for images. `auto` turns it on too."""
