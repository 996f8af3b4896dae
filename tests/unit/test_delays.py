"""Which delayed traffic a settling run has to wait for."""

from hypothesis import given
from hypothesis import strategies as st

from unkind.model.delays import Delays
from unkind.proxy.tunnel import Slowdown, Traffic


class Clock:
    time = 0.0

    def __call__(self):
        return self.time


def sent(questions, latency, *, reconnects):
    """One request after another, from time 1 on."""
    clock = Clock()
    clock.time, delays = 1.0, Delays(clock)
    for question in questions:
        if reconnects:
            delays.add("slow", "a handshake", latency, is_handshake=True)
            clock.time += latency
        delays.add("slow", question, latency, question)
        clock.time += latency
    return delays


@given(st.lists(st.sampled_from("abc"), min_size=1, max_size=12), st.integers(2, 9))
def test_the_wait_ends_with_the_last_question_that_is_new(questions, latency):
    last = sent(questions, latency, reconnects=False).last_to_arrive(0.5, 0.5, 1)
    newest = max(questions.index(question) for question in questions)
    assert last.arrives == 1 + latency * (newest + 1)


@given(st.integers(2, 30), st.integers(2, 9))
def test_polling_over_new_connections_does_not_prolong_the_wait(polls, latency):
    last = sent("a" * polls, latency, reconnects=True).last_to_arrive(0.5, 0.5, 1)
    assert last.arrives == 1 + 3 * latency  # one answer, and the handshake that might have led to another question


def test_a_change_makes_an_old_question_new():
    assert sent("aaaa", 4, reconnects=False).last_to_arrive(6, 6, 1).arrives == 13


def test_letting_go_brings_only_that_faults_traffic_forward():
    delays = Delays(Clock())
    delays.add("one", "x", 60)
    delays.add("other", "y", 5)
    delays.let_go("one")
    assert delays.last_to_arrive(-1, 0, 1).what == "y"


def test_a_reply_sent_just_before_a_latency_may_be_caught_by_it():
    clock = Clock()
    delays = Delays(clock)
    traffic = Traffic(delays)
    traffic.replied("connection", 10, "an answer")
    traffic.slow_down("slow", Slowdown(latency=4))
    assert [(delay.what, delay.arrives) for delay in delays.all] == [("an answer", 4)]
    clock.time = 60
    traffic.slow_down("later", Slowdown(latency=4))
    assert len(delays.all) == 1
