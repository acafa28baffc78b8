"""The start of the long campaign, and every seed that it has ever failed on."""

import pytest

from . import campaign

ONCE_FAILED = {
    1623: "the factor spread a huge row's rounding over the others",
    2815: "likewise, with one feature",
    2022: "Newton's method went on after its loss had overflowed",
    7338: "the least loss of a sweep was not scored at the middle of its interval",
    2383: "boxes were centred on one huge row",
    1922: "likewise, where that row had most of the weight",
    10694: "under max, the rounding of a huge row passed for a flat bottom",
    3410: "a Huber width below rounding passed for a flat bottom",
}


@pytest.mark.parametrize("first", range(0, 320, 40))
def test_the_first_cases(first):
    assert [campaign.run(seed) for seed in range(first, first + 40)].count("right") > 30


@pytest.mark.parametrize("seed", ONCE_FAILED)
def test_cases_that_once_failed(seed):
    assert campaign.run(seed) == ("refused" if seed == 2022 else "right")
