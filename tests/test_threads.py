import threading

import pytest
from threadpoolctl import threadpool_info, threadpool_limits

from gatescope.core.threads import thread_map, thread_stream


@pytest.fixture(autouse=True)
def two_threads(monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "2")


def test_a_stream_keeps_the_order_though_the_second_finishes_first():
    second_done = threading.Event()

    def square(number):
        assert number or second_done.wait(30)
        second_done.set()
        return number**2

    assert list(thread_stream(square, range(9))) == [number**2 for number in range(9)]


def test_closing_a_stream_drops_what_has_not_begun():
    begun = []
    stream = thread_stream(begun.append, range(100), ahead=2)
    next(stream)
    stream.close()
    assert 1 <= len(begun) <= 3


def test_blas_has_one_thread_beside_ours_and_gets_the_others_back():
    def blas_threads(_=None):
        return max(one["num_threads"] for one in threadpool_info() if one["user_api"] == "blas")

    with threadpool_limits(2):
        before = blas_threads()
        with pytest.raises(ZeroDivisionError):
            list(thread_stream(lambda number: 1 / number, range(4)))
        assert blas_threads() == before
        nested = thread_map(lambda _: thread_map(blas_threads, range(2)), range(2))
        assert nested == [[1, 1], [1, 1]] and blas_threads() == before


def test_a_pool_that_has_all_the_cores_starts_no_more_threads():
    def inner_threads(_):
        return set(thread_map(lambda _: threading.get_ident(), range(4))) - {threading.get_ident()}

    assert thread_map(inner_threads, range(2)) == [set(), set()]
    assert thread_map(inner_threads, range(1)) != [set()]
