import itertools

import pytest

from ablate.study.scheduler import cohorts_for


@pytest.mark.parametrize(
    ("runs", "among", "largest", "slots", "expected"),
    [
        (20, 20, 15, 2, 2),
        (100, 100, 15, 2, 8),  # seven would leave a slot idle through the last round
        (100, 100, 15, 1, 7),
        (5, 60, 15, 4, 1),  # other arms fill the other slots
        (3, 3, 15, 16, 3),
        (5, 5, 1, 2, 5),
    ],
)
def test_cohorts_are_large_and_fill_every_slot(runs, among, largest, slots, expected):
    assert cohorts_for(runs, among, largest, slots) == expected


def test_no_cohort_is_empty_or_too_large():
    for runs, others, largest, slots in itertools.product(
        range(1, 70), (0, 9), (1, 10, 15), (1, 2, 3, 16)
    ):
        assert runs / largest <= cohorts_for(runs, runs + others, largest, slots) <= runs
