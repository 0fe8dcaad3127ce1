"""The comparison that the other tests rely on notices every kind of difference."""

from decimal import Decimal

import pytest

from harness.oracle import check_view
from harness.pipeline import View

VIEW = View("v", {}, "SELECT k, sum(p) AS total, approx_count_distinct(u) AS users ORDER BY k")
FIRST = {"k": 1, "total": Decimal("10000000000.01"), "mean": 0.1, "users": 1000}
SECOND = {"k": 2, "total": None, "mean": 2.0, "users": 5}


def test_last_digits_sketch_error_and_the_order_of_groups_may_differ():
    close = FIRST | {"mean": 0.1 + 1e-13, "users": 1030}
    check_view(VIEW, [[SECOND], [close]], [FIRST, SECOND])


@pytest.mark.parametrize(
    "groups",
    [
        [[FIRST]],
        [[FIRST, FIRST]],
        [[SECOND, FIRST]],
        [[SECOND, FIRST], []],
        [[FIRST | {"k": "1"}, SECOND]],
        [[FIRST | {"k": True}, SECOND]],
        [[FIRST | {"total": Decimal("10000000000.02")}, SECOND]],
        [[FIRST | {"mean": 0.1000001}, SECOND]],
        [[FIRST | {"users": 1050}, SECOND]],
        [[FIRST, SECOND | {"total": 0}]],
        [[{name.upper(): value for name, value in FIRST.items()}, SECOND]],
    ],
)
def test_anything_else_is_a_mismatch(groups):
    with pytest.raises(AssertionError):
        check_view(VIEW, groups, [FIRST, SECOND])
