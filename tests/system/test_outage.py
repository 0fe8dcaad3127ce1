"""What tally says of itself while its broker is away."""

import json
import os
import signal
import time

from harness.cluster import Cluster
from harness.shop import Shop, events
from harness.topics import Topics
from harness.web import Web

# Several times what it takes on an idle machine.
NOTICE_SECONDS = 30


def metrics(web):
    lines = [line for line in web.ask("/metrics").text.splitlines() if not line.startswith("#")]
    return {line.split("{")[0].split()[0]: float(line.split()[-1]) for line in lines}


def check_disconnected(shop, web, since):
    web.process.wait_until(
        lambda: (
            web.get("/api/status")["state"] == "disconnected"
            or time.monotonic() > since + NOTICE_SECONDS
        )
    )
    command = ["status", "--pipeline", shop.name]
    printed = json.loads(shop.tally(*command, "--format", "json", status=1).stdout)
    for status in [web.get("/api/status"), printed]:
        assert status["state"] == "disconnected" and shop.name in status["outage"]
        assert status["lag"] is None and status["tables"][0]["lag"] is None
    shown = shop.tally(*command, status=1)
    assert "lag         unknown" in shown.stdout and "is waiting for Kafka at" in shown.stderr

    ready = web.ask("/readyz")
    assert (ready.status, ready.json) == (503, {"error": "Kafka does not answer"})
    assert web.get("/api/views/v")["stale"]
    figures = metrics(web)
    assert figures["tally_disconnected"] == figures["tally_stale"] == 1
    assert not [name for name in figures if "lag" in name]


def check_live(shop, web, totals):
    def is_current():
        status = web.get("/api/status")
        return shop.totals() == totals and (status["state"], status["lag"]) == ("live", 0)

    web.wait_for_status("/readyz", 200)
    web.process.wait_until(is_current)
    web.process.wait_until(lambda: metrics(web).get("tally_lag_records") == 0)


def test_a_frozen_or_dead_broker_shows_until_it_returns(tally, private_kafka, redis, name):
    topics = Topics(private_kafka.address)
    alone, together = Shop(tally, redis, f"{name}_a"), Shop(tally, redis, f"{name}_c")

    def send(number):
        for shop in [alone, together]:
            topics.send(shop.name, events(number))

    for shop in [alone, together]:
        topics.create(shop.name)
    send(1)
    cluster = Cluster(tally, together.client, together.path, "--http", 0)
    webs = {alone: Web(alone.start("--http", 0)), together: Web(cluster.add())}

    def check_outage():
        since = time.monotonic()
        for shop, web in webs.items():
            check_disconnected(shop, web, since)
        assert alone.client.hget(f"tally:{{{alone.name}}}", "lag") == "-1"

    def check_return(totals):
        for shop, web in webs.items():
            check_live(shop, web, totals)

    check_return([(1, 1)])
    os.kill(private_kafka.pid, signal.SIGSTOP)
    check_outage()
    os.kill(private_kafka.pid, signal.SIGCONT)
    send(20)
    check_return([(2, 21)])

    private_kafka.kill()
    check_outage()
    private_kafka.start()
    send(300)
    check_return([(3, 321)])
    assert "no record comes" not in webs[alone].process.log
