import queue as stdlib_queue

from hypothesis import given, settings
from hypothesis import strategies as st

from unkind_controllers.runtime.backoff import Backoff
from unkind_controllers.runtime.workqueue import WorkQueue, start_workers


class Clock:
    now = 0.0

    def __call__(self):
        return self.now


def drain(queue):
    keys = list(iter(lambda: queue.get(block=False), None))
    for key in keys:
        queue.done(key)
    return keys


@settings(derandomize=True, deadline=None, max_examples=300)
@given(st.lists(st.tuples(st.sampled_from(["add", "get", "done"]), st.sampled_from("ab")), min_size=8))
def test_a_key_has_one_worker_and_no_wake_up_is_lost(steps):
    queue, owed, held = WorkQueue(), set(), set()
    for step, key in steps:
        if step == "add":
            queue.add(key)
            owed.add(key)
        elif step == "get":
            got = queue.get(block=False)
            assert got in (owed - held or {None})
            owed -= {got}
            held |= {got} - {None}
        elif key in held:
            queue.done(key)
            held.remove(key)
    for key in held:
        queue.done(key)
    assert sorted(drain(queue)) == sorted(owed)


def test_of_several_delays_the_earliest_stands_and_fires_once():
    queue = WorkQueue(clock=(clock := Clock()))
    for delay in (5, 2, 9):
        queue.add_after("a", delay)
    fired = []
    for clock.now in range(12):
        fired += [clock.now for _ in drain(queue)]
    assert fired == [2]


def test_retries_double_up_to_the_limit_until_forgotten():
    queue = WorkQueue(Backoff(first=1, limit=4), clock := Clock())
    queue.retry("a")
    fired = []
    for clock.now in range(13):
        for key in drain(queue):
            fired.append(clock.now)
            if clock.now == 11:
                queue.forget(key)
            queue.retry(key)
    assert fired == [1, 3, 7, 11, 12]


def test_backoff_survives_any_number_of_failures():
    assert Backoff(first=1, limit=4).delay(10**6) == 4


def test_workers_retry_a_failure_honour_a_requeue_and_end_with_the_queue():
    queue, calls = WorkQueue(), stdlib_queue.SimpleQueue()
    outcomes = iter([lambda: 1 / 0, lambda: 0.01, lambda: None])

    def reconcile(key):
        calls.put(key)
        return next(outcomes)()

    threads = start_workers("test", queue, reconcile, count=3)
    queue.add("a")
    assert [calls.get(timeout=10) for _ in range(3)] == ["a"] * 3
    queue.close()
    for thread in threads:
        thread.join(10)
    assert not any(thread.is_alive() for thread in threads)
    assert calls.empty()
