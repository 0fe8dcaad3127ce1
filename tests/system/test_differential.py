"""Random pipelines against DuckDB, after every tick, with 1, 2 and 5 workers and with restarts.

TALLY_DIFFERENTIAL_SEEDS=FIRST:END picks the pipelines, each of which has 25 views.
"""

import os
from dataclasses import replace

import pytest

from differential.trial import Mismatch, Trial, difference

SEEDS = range(*map(int, os.environ.get("TALLY_DIFFERENTIAL_SEEDS", "0:12").split(":")))

# In the second, plans go by instants. No event is near a change of its clock.
ZONES = ["UTC", "America/New_York"]


@pytest.mark.parametrize("seed", SEEDS)
def test_every_view_equals_duckdb_after_every_tick(seed, record_property):
    trial = replace(Trial.generate(seed), zone=ZONES[seed % 2])
    try:
        counts = trial.check()
    except Mismatch as mismatch:
        pytest.fail(trial.explain(mismatch), pytrace=False)
    assert counts["rows"] > 0
    for name, count in counts.items():
        record_property(name, count)


def test_the_comparison_forgives_only_order_and_last_digits():
    rows = [[1, "a", 0.1], [1, "a", 0.1], [None, "b", float("nan")]]
    assert not difference([rows[2], rows[0], [1, "a", 0.1 + 1e-15]], rows)
    assert difference(rows[1:], rows)
    assert difference([*rows, rows[0]], rows)
    assert difference([*rows[1:], [1, "a", 0.1001]], rows)
    assert difference([*rows[:2], [None, "b", None]], rows)
    assert difference(rows, [])
