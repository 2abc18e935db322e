from email.utils import formatdate
from unittest import mock

import pytest

from glowplug.cluster.clock import ServerClock

NOW = 1_800_000_000.25


@pytest.mark.parametrize(
    ("server_is_ahead_by", "expected_correction"),
    [
        ([], 0),
        ([3], 0),
        ([-3600], -3600),
        ([3600], 3600),
        ([3600, 3601], 3600),  # The time does not jitter with each response.
        ([3600, 0], 0),
        ([3600, None], 3600),
    ],
)
def test_the_clock_is_corrected_only_when_it_is_clearly_wrong(server_is_ahead_by, expected_correction):
    clock = ServerClock()
    with mock.patch("time.time", return_value=NOW):
        for seconds in server_is_ahead_by:
            clock.note_date_header("" if seconds is None else formatdate(NOW + seconds, usegmt=True))
        assert clock.now() - NOW == pytest.approx(expected_correction, abs=0.5)
