import signal
import threading
import time

import pytest

from glowplug.parallel import each


@pytest.fixture
def ctrl_c_raises():
    # A shell starts background commands with SIGINT ignored.
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, previous)


def test_ctrl_c_stops_the_work_whichever_thread_the_kernel_gives_it_to(ctrl_c_raises):
    interrupted = threading.Event()
    was_stopped = []

    def work(gets_the_signal):
        if gets_the_signal:
            time.sleep(0.1)  # Until the main thread waits.
            signal.pthread_kill(threading.get_ident(), signal.SIGINT)
        was_stopped.append(interrupted.wait(10))

    with pytest.raises(KeyboardInterrupt):
        each(work, [True, False], on_interrupt=interrupted.set)
    assert was_stopped == [True, True]
