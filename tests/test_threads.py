import threading

import cv2
import pytest

from chasefil._util.threads import thread_map


@pytest.mark.parametrize("threads", [1, 2])
def test_work_keeps_its_order_when_nested_and_stays_on_a_task_s_only_thread(threads, monkeypatch):
    monkeypatch.setattr(cv2, "getNumThreads", lambda: threads)
    assert thread_map(lambda size: thread_map(abs, range(-size, 0)), range(4)) == [[], [1], [2, 1], [3, 2, 1]]
    assert (thread_map(lambda _: threading.get_ident(), [0]) == [threading.get_ident()]) == (threads == 1)
