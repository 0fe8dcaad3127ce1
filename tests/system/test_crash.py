"""No crash or damaged file changes a number. TALLY_TEST_KILLS sets how often `serve` is killed."""

import json
import os
import random
import re
import signal
import stat
import subprocess
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from unittest import mock

import pytest

from harness import ROOT
from harness.everything import EVERYTHING, Everything
from harness.shop import Shop, events
from harness.tripwire import Tripwire

KILLS = int(os.environ.get("TALLY_TEST_KILLS", 4))
MOMENTS = ["checkpoint", "publish", "any time", "start"]


def send(producer, prefix, records):
    for table, key, value in records:
        producer.produce(f"{prefix}_{table}", value, key)
    assert producer.flush(120) == 0


def watch_counts(shop, done):
    """Fails if the total is ever missing or lower. Returns how many totals it saw."""
    seen = [0]
    while not done.wait(0.002):
        row = shop.client.lindex(f"tally:{{{shop.name}}}:totals:rows", 0)
        total = json.loads(row)["n"]
        assert total >= seen[-1]
        seen += [total] * (total > seen[-1])
    return len(seen)


@contextmanager
def trickling(threads, producer, prefix, records):
    """Sends the records a few at a time, and what is left at once when the block ends."""

    def trickle():
        while records and not done.wait(0.005):
            send(producer, prefix, records[:2])
            del records[:2]
        send(producer, prefix, records)

    done = threading.Event()
    sending = threads.submit(trickle)
    try:
        yield
    finally:
        done.set()
        sending.result()


@pytest.fixture(scope="module")
def torn_write(tmp_path_factory):
    library = tmp_path_factory.mktemp("preload") / "torn_write.so"
    source = ROOT / "tests/harness/torn_write.c"
    subprocess.run(["gcc", "-std=gnu23", "-shared", "-fPIC", "-o", library, source], check=True)
    return library


def kill_in_a_checkpoint(shop, torn_write, rng):
    """There must be new input, or no checkpoint is due."""
    newest = (shop.state / "checkpoint").read_bytes()
    tear_at = rng.randrange(1, len(newest) * 3 // 4)
    variables = {
        "LD_PRELOAD": str(torn_write),
        "TEAR_AT_BYTE": str(tear_at),
        "ASAN_OPTIONS": shop.tally.env["ASAN_OPTIONS"] + ":verify_asan_link_order=0",
    }
    with mock.patch.dict(shop.tally.env, variables):
        serve = shop.start("--checkpoint-interval", "1ms", "--workers", rng.randint(1, 4))
    serve.wait(status=-signal.SIGKILL)
    assert (shop.state / "checkpoint.unfinished").stat().st_size == tear_at
    assert (shop.state / "checkpoint").read_bytes() == newest


def kill_at(moment, shop, tripwire, rng):
    tripwire.arm(rng.randrange(300, 30_000) if moment == "publish" else None)
    interval = rng.choice(["1ms", "50ms", "1h"])
    flags = ["--checkpoint-interval", interval, "--workers", rng.randint(1, 4)]
    delay = rng.random()
    serve = shop.start("--redis", tripwire.url, *flags)
    if moment == "publish":
        serve.wait_until(tripwire.tripped.is_set)
    elif moment == "start":
        time.sleep(delay / 10)
    else:
        serve.wait_until(lambda: "loaded the checkpoint" in serve.log)
        time.sleep(delay / 2)
    assert serve.process.poll() is None, serve.log
    serve.kill()


@pytest.mark.threads
def test_killed_at_any_moment_it_equals_duckdb_and_no_count_goes_back(
    shop, kafka, redis, topics, torn_write
):
    tally, name = shop.tally, shop.name
    shop.path.write_text(EVERYTHING.read_text().replace("everything_", f"{name}_"))
    topics.create(f"{name}_sales", 3)
    topics.create(f"{name}_users", 2)
    source, producer = Everything(shop.path, tally.directory), topics.producer()
    send(producer, name, source.step(300))
    shop.serve()

    rng, finished = random.Random(1), threading.Event()
    with Tripwire(redis.address) as tripwire, ThreadPoolExecutor() as threads:
        watching = threads.submit(watch_counts, shop, finished)
        try:
            for round_ in range(KILLS):
                # Sometimes twice running, so that a recovery is itself cut short.
                for moment in [MOMENTS[round_ % 4], *rng.sample(MOMENTS, rng.randrange(2))]:
                    with trickling(threads, producer, name, source.step(300)):
                        if moment == "checkpoint":
                            kill_in_a_checkpoint(shop, torn_write, rng)
                        else:
                            kill_at(moment, shop, tripwire, rng)
                shop.serve("--workers", rng.randint(1, 4), "--interval", "1ms")
                source.check(tally, shop.client, name)
        finally:
            finished.set()
            tripwire.shutdown()
        assert watching.result() > KILLS


def test_redis_keeps_its_snapshot_until_a_restart_has_caught_up(
    tally, kafka, private_redis, topics, name
):
    shop = Shop(tally, private_redis, name)
    topics.create(name)
    topics.send(name, events(1))
    shop.serve()
    early = (shop.state / "checkpoint").read_bytes()
    producer = topics.producer()
    for _ in range(100):
        producer.produce(name, *events(1))
        producer.flush()
    shop.serve()

    (shop.state / "checkpoint").write_bytes(early)
    with shop.client.monitor() as monitor:
        shop.serve("--interval", "1ms", "-X", "max.partition.fetch.bytes=1")
        shop.client.echo("end")
        commands = "\n".join(iter(lambda: monitor.next_command()["command"], "ECHO end"))
    assert set(re.findall(r'{"c":(\d+)', commands)) == {"101"}


@pytest.fixture
def served_twice(shop, kafka, topics, name):
    """Its previous checkpoint holds one record and its newest two. A third is waiting."""
    topics.create(name)
    for number in [1, 20]:
        topics.send(name, events(number))
        shop.serve()
    topics.send(name, events(300))
    return shop


def cut_short(path):
    os.truncate(path, path.stat().st_size // 2)


def flip_a_bit(path):
    data = bytearray(path.read_bytes())
    data[len(data) // 2] ^= 4
    path.write_bytes(data)


@pytest.mark.parametrize("damage", [cut_short, flip_a_bit])
def test_a_damaged_checkpoint_gives_way_to_the_one_before(served_twice, damage):
    shop = served_twice
    previous = (shop.state / "checkpoint.previous").read_bytes()
    damage(shop.state / "checkpoint")
    assert "going back to the checkpoint before it" in shop.serve()
    assert shop.totals() == [(3, 321)]
    assert (shop.state / "checkpoint.previous").read_bytes() == previous

    damage(shop.state / "checkpoint")
    damage(shop.state / "checkpoint.previous")
    assert "no checkpoint can be read" in shop.serve(status=1)
    assert shop.totals() == [(3, 321)]


@pytest.mark.threads
def test_a_full_disk_is_reported_and_loses_nothing(served_twice, topics, name):
    shop = served_twice
    newest = (shop.state / "checkpoint").read_bytes()
    # A failed write removes the link, which is as if space had been freed.
    (shop.state / "checkpoint.unfinished").symlink_to("/dev/full")
    assert "No space left on device" in shop.serve(status=1)
    assert (shop.state / "checkpoint").read_bytes() == newest

    (shop.state / "checkpoint.unfinished").symlink_to("/dev/full")
    serve = shop.start("--checkpoint-interval", "20ms")
    serve.wait_until(lambda: "No space left on device" in serve.log)
    topics.send(name, events(4000))
    serve.wait_until(lambda: shop.totals() == [(4, 4321)])
    serve.stop()
    topics.delete_before(name, 4)
    shop.serve()
    assert shop.totals() == [(4, 4321)]


def test_a_crash_after_a_dead_letter_leaves_one_letter(served_twice, topics, name):
    shop = served_twice
    topics.send(name, events("x", 4000))
    serve = shop.start("--checkpoint-interval", "1h")
    serve.wait_until(lambda: topics.partitions(f"tally-{name}-dead-letters") and shop.letters())
    serve.kill()
    shop.serve()
    assert shop.totals() == [(4, 4321)]
    assert [letter["offset"] for letter in shop.letters()] == [3]
    assert shop.status()["tables"]["events"]["rejects"] == 1


def test_the_directory_is_private_locked_and_one_pipelines(shop, kafka, topics, name):
    topics.create(name)
    topics.send(name, events(1))
    shop.state.mkdir(0o755)
    serve = shop.start()
    serve.wait_until(lambda: topics.committed(f"tally-{name}", name) == 1)
    assert "another tally is using the state directory" in shop.serve(status=1)
    serve.stop()
    paths = [shop.state, *shop.state.glob("checkpoint*")]
    assert [stat.S_IMODE(path.stat().st_mode) for path in paths] == [0o700, 0o600, 0o600]
    assert f'the pipeline "{name}"' in shop.serve("--pipeline", f"{name}_2", status=1)

    shop.state.chmod(0o1777)
    assert "is shared by all users" in shop.serve(status=1)


def test_another_mask_key_is_refused(shop, kafka, topics, name):
    shop.declare("n TEXT", ", mask = 'n'", "SELECT count(DISTINCT n) c FROM events")
    topics.create(name)
    shop.serve()
    shop.tally.env["TALLY_MASK_KEY"] = "another"
    assert "built with another TALLY_MASK_KEY" in shop.serve(status=1)
