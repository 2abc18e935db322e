"""The key `report` of config.yaml."""

from glowplug.config.model import Settings


class ReportSettings(Settings):
    pass
