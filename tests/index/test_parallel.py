import threading

from hashkin.kernel import parallel


def test_the_work_is_done_even_if_no_thread_can_start(monkeypatch):
    monkeypatch.setattr(parallel, "core_count", lambda: 4)
    usual = threading.stack_size(1 << 60)  # more than any address space holds
    try:
        done = parallel.in_parts(lambda part: (part.start, threading.get_ident()), 8, 1, 1)
    finally:
        threading.stack_size(usual)
    assert done == [(start, threading.get_ident()) for start in range(8)]
