import _thread
import signal
import threading
from concurrent.futures import Future

import pytest

from tymbal.graph.workers import as_finished


def test_ctrl_c_is_heard_while_a_recording_is_under_way(request):
    """`interrupt_main` wakes no waiting thread, just as Ctrl-C does not on Windows."""
    before = signal.signal(signal.SIGINT, signal.default_int_handler)  # a shell's background job would ignore it
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, before))
    work = Future()
    ctrl_c, rescue = threading.Timer(0.05, _thread.interrupt_main), threading.Timer(30, work.set_result, [None])
    rescue.start()
    with pytest.raises(KeyboardInterrupt):
        next(as_finished(lambda _: ctrl_c.start() or work, ["a recording"], at_once=1))
    rescue.cancel()
    assert not work.done()
