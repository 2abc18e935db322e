"""Logs one JSON object a line to standard error, in a form that Cloud Logging and CloudWatch both read."""

import json
import logging
import sys
import time
from typing import Literal

Severity = Literal["DEBUG", "INFO", "WARNING", "ERROR"]


class _StandardErrorHandler(logging.Handler):
    """Looks up `sys.stderr` for each line, because a host may replace it after this module is imported."""

    def emit(self, record: logging.LogRecord) -> None:
        sys.stderr.write(f"{record.msg}\n")


_logger = logging.getLogger("glowplug")
_logger.addHandler(_StandardErrorHandler())
_logger.setLevel(logging.INFO)
_logger.propagate = False  # Lambda's root handler would put a prefix before the JSON.


def log(severity: Severity, message: str, **fields: object) -> None:
    level = logging.getLevelName(severity)
    if not _logger.isEnabledFor(level):
        return
    line = {
        # Cloud Logging reads "severity". CloudWatch reads "level", and spells the warning level differently.
        "severity": severity,
        "level": "WARN" if severity == "WARNING" else severity,
        "timestamp": time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime()),
        "message": message,
        **fields,
    }
    _logger.log(level, json.dumps(line, default=str))


def silence() -> None:
    """Turns the log off, for commands that print their own output."""
    _logger.setLevel(logging.CRITICAL)
