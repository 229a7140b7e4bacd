"""The order of the runs that wait for a slot."""
import signal

import pytest

from records import hold_slot, records, states, suspended


def join(sbx, slots=1, **options):
    waiter = sbx.start("--", "true", settings={"lifecycle.slots": slots}, **options)
    return waiter.wait_for("waiting", "stderr")


def start_order(sbx, jobs):
    ids = [job.wait().expect().report["attempt_id"] for job in jobs]
    return [ids.index(record["attempt_id"]) for record in records(sbx)
            if record["event"] == "started" and record["attempt_id"] in ids]


@pytest.mark.parametrize("killed", [False, True])
def test_first_come_first_served(sbx_user, killed):
    holder = hold_slot(sbx_user)
    waiters = [join(sbx_user) for _ in range(12)]
    if killed:
        holder.signal(signal.SIGKILL)
    holder.wait()
    newcomer = sbx_user.start("--", "true", settings={"lifecycle.slots": 1})
    assert start_order(sbx_user, [*waiters, newcomer]) == list(range(13))
    assert not list(sbx_user.state.glob("queue/*"))


def test_dead_and_suspended_waiters_are_passed_over(sbx_user):
    holder = hold_slot(sbx_user)
    dead, *stopped, last = (join(sbx_user) for _ in range(5))
    dead.signal(signal.SIGKILL)
    for waiter in stopped:
        waiter.signal(signal.SIGSTOP)
        suspended(waiter)
    holder.wait().expect()
    last.wait().expect()
    sbx_user.run("--", "true", settings={"lifecycle.slots": 1}).expect()
    assert states(sbx_user) == ["WAITING"] * 3
    for waiter in stopped:
        waiter.signal(signal.SIGCONT)
        waiter.wait().expect()
    assert not list(sbx_user.state.glob("queue/*"))


def test_a_waiter_holds_up_nobody_who_may_use_more_slots(sbx_user):
    first, second = hold_slot(sbx_user), hold_slot(sbx_user)
    modest, roomy = join(sbx_user, 1), join(sbx_user, 2)
    sbx_user.run("--", "true", settings={"lifecycle.slots": 3}).expect()
    second.wait().expect()
    roomy.wait().expect()
    assert states(sbx_user) == ["RUNNING", "WAITING"]
    first.wait().expect()
    modest.wait().expect()
