"""Computing ahead on other cores."""

import os
import select
import signal
import subprocess
import sys
import threading
import time

import pytest
from random_specs import loaded

import lwcc
from lwcc.compiler import passes, tuning, work, workers
from lwcc.compiler.search import builds, search, streamed
from lwcc.compiler.workers import Workers, usable_cores

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="workers are forked only on Linux")

CIPHER = """
encrypt(x: u16[2] little, key: u16[2] little) {
    for r in 0..12 {
        x = [x[1], ((x[0] >>> 7) + x[1]) ^ key[0] ^ (r * r)]
        key = [key[1] + (key[0] <<< 3), key[0] ^ r]
    }
    return x
}"""
PATIENCE = 30  # seconds


@pytest.fixture
def cores(monkeypatch):
    """Sets their number, whatever the machine has and whatever threads the test runner keeps."""
    monkeypatch.setattr(workers.threading, "active_count", lambda: 1)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(64))
    monkeypatch.setattr(tuning, "WORK_WORTH_A_WORKER", 0)
    monkeypatch.setenv("LWCC_JOBS", "3")
    return lambda count: monkeypatch.setenv("LWCC_JOBS", str(count))


def begun(pool, *keys):
    pool.expect(keys)
    deadline = time.monotonic() + PATIENCE
    while not pool._begun >= set(keys):
        assert time.monotonic() < deadline
        pool._listen(10)
    return [worker.pid for worker in pool._workers]


def is_gone(pid):
    return not os.path.exists(f"/proc/{pid}")


def test_answers_come_from_other_processes_with_their_times(cores):
    def compute(key):
        return passes.run("square", None, pow, key, 2), os.getpid()

    with passes.observed(observer := passes.Observer()), Workers(compute) as pool:
        pids = begun(pool, 2, 3)
        assert [pool.take(key, []) for key in (2, 3, 4)] == [(4, pids[0]), (9, pids[1]), None]
    assert observer.runs == {"square": 2}
    assert all(map(is_gone, pids))


@pytest.mark.parametrize("fail", [lambda _: 1 / 0, lambda _: os.kill(os.getpid(), signal.SIGKILL), lambda _: lambda: 0])
def test_what_a_worker_fails_at_is_left_to_the_caller(cores, fail, capfd):
    with Workers(fail) as pool:
        begun(pool, 1)
        assert pool.take(1, [2]) is None
    assert capfd.readouterr() == ("", "")


def test_gathering_keeps_the_order_and_raises_the_first_error(cores):
    assert list(workers.gathered(str, range(20)).items()) == [(n, str(n)) for n in range(20)]
    with pytest.raises(KeyError, match="2"):
        workers.gathered({0: "a", 1: "b"}.__getitem__, range(6))


def test_an_interruption_ends_busy_workers(cores):
    with pytest.raises(KeyboardInterrupt), Workers(time.sleep) as pool:
        pids = begun(pool, 1000, 1001)
        raise KeyboardInterrupt
    assert len(pids) == 2 and all(map(is_gone, pids))


def test_busy_workers_end_with_a_killed_parent():
    script = """
import os, time
from lwcc.compiler import workers
workers.usable_cores, workers.tuning.WORK_WORTH_A_WORKER = lambda: 3, 0
with workers.Workers(lambda key: (os.write(1, b"."), time.sleep(key))) as pool:
    pool.expect([100, 101])
    time.sleep(100)"""
    with subprocess.Popen([sys.executable, "-c", script], stdout=subprocess.PIPE, bufsize=0) as parent:
        assert parent.stdout.read(1) + parent.stdout.read(1) == b".."
        parent.kill()
        # The pipe ends when the last process that holds it does.
        assert select.select([parent.stdout], [], [], PATIENCE)[0] and parent.stdout.read() == b""


def test_nothing_is_forked_for_a_tiny_job_on_one_core_or_beside_another_thread(monkeypatch):
    def expect():
        with Workers(abs) as pool:
            pool.expect([1])
            return pool.take(1, [2])

    monkeypatch.setattr(os, "fork", pytest.fail)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(2))
    monkeypatch.setenv("LWCC_JOBS", "2")
    assert expect() is None
    monkeypatch.setattr(tuning, "WORK_WORTH_A_WORKER", 0)
    monkeypatch.setenv("LWCC_JOBS", "1")
    assert expect() is None
    monkeypatch.setenv("LWCC_JOBS", "2")
    other = threading.Thread(target=(done := threading.Event()).wait)
    other.start()
    try:
        assert expect() is None
    finally:
        done.set()
        other.join()


def test_a_failed_fork_is_no_error(cores, monkeypatch):
    def refuse():
        raise BlockingIOError

    monkeypatch.setattr(os, "fork", refuse)
    before = os.listdir("/proc/self/fd")
    with Workers(abs) as pool:
        assert pool.take(1, [2, 3]) is None
    assert os.listdir("/proc/self/fd") == before


@pytest.mark.parametrize("given", ["0", "-1", "two", "1.5", "²"])
def test_a_bad_number_of_cores_is_refused(given, monkeypatch):
    monkeypatch.setenv("LWCC_JOBS", given)
    with pytest.raises(lwcc.InputError, match="LWCC_JOBS"):
        usable_cores()


def test_a_receipt_is_refused_where_the_work_might_have_gone_otherwise():
    def trial():
        work.spend(work.Stage.CODE, 1000)
        return work.is_short(work.UNITS / 2)

    with work.limited():
        was_short, receipt = work.itemised(trial)
        assert (was_short, work.spent()) == (False, 0)
        assert work.accept(receipt) and work.spent() == 1000
        work.spend(work.Stage.CODE, work.UNITS / 2)
        assert not work.accept(receipt) and work.spent() == 1000 + work.UNITS / 2


@pytest.mark.parametrize(
    "options",
    [{"arch": "avr", "opt": "speed"}, {"arch": "armv7m", "opt": "ram"}, {"arch": "msp430", "max_code": 600}],
    ids=str,
)
def test_a_job_gives_the_same_bytes_and_work_on_any_number_of_cores(options, cores, monkeypatch):
    class Eager(Workers):
        """Has a worker compute every answer, however the processes are scheduled."""

        def take(self, key, later):
            if key not in self._begun and usable_cores() > 1:
                begun(self, key)
            return super().take(key, later)

    def outcome(count, pool):
        cores(count)
        for module in (search, streamed):
            monkeypatch.setattr(module, "Workers", pool)
        with work.limited(0.3), passes.observed(passes.Observer()):
            made = lwcc.compile(cipher, lwcc.Options(effort=0.3, emit=["key_schedule", "ctr"], **options))
            return made, work.spent()

    cipher, accepted, accept = lwcc.Cipher(loaded(CIPHER)), [], work.accept
    monkeypatch.setattr(builds.work, "accept", lambda receipt: accepted.append(receipt) or accept(receipt))
    outcome(1, Workers)  # which also runs the spec's tests
    alone = outcome(1, Workers)
    assert not accepted
    assert outcome(2, Eager) == alone
    assert accepted
    assert outcome(4, Workers) == alone
