"""The start of the long campaign, and every seed that it has ever failed on."""

import pytest

from . import campaign, realistic

# Kinds of case that were once wrong or refused.
ONCE_FAILED = {
    1048: "under max, rows that tied only beside a wild outlier were forced onto the bound",
    2419: "under mape, the padding's multipliers passed for a row's",
    4627: "likewise, where a kink was far steeper than the curvature",
    7133: "a direction of slope 1e-7 was lost in Cholesky's method",
    12272: "under a one-sided loss, the minimum lay millions of misses away",
    14689: "beside a very faint curvature, the proximal term alone did not converge",
    37477: "a kink on a cell's edge left its rounding in the losses of all the values beyond",
    68842: "an end of a wide flat bottom lost its digits, being measured from the middle",
    102867: "under a curved loss, a wild outlier in a row that no free weight moves swamped the others",
    104584: "with categories, an ordinary table was refused",
    104879: "likewise",
    105288: "likewise",
    131546: "the loose bound of a narrowed column made QR take it for zero",
    131572: "likewise, in a copy",
    131653: "the length of a fit of zero overflowed",
    136532: "an outlier among the few rows that moved threw the start too far off",
}


@pytest.mark.parametrize(
    "first",
    [
        *range(0, 400, 40),
        *(kind + at for kind, n in [(campaign.CODED, 240), (campaign.SLOPED, 200)] for at in range(0, n, 40)),
    ],
)
def test_the_first_cases(first):
    assert {campaign.run(seed) for seed in range(first, first + 40)} == {"right"}


@pytest.mark.parametrize("seed", ONCE_FAILED)
def test_cases_that_once_failed(seed):
    assert campaign.run(seed) == "right"


@pytest.mark.parametrize("seed", [5, 14, 24, 25, 37, 210, 2003, 2008, 2011, 2601, 2609])
def test_realistic_tables(seed):
    assert {loss: fault for loss, fault in realistic.run(seed)[1].items() if fault} == {}


@pytest.mark.parametrize(
    ("seed", "loss"),
    [
        pytest.param(315, "quantile:0.99", id="nearly weightless levels kept the steps short"),
        pytest.param(909, "mse", id="the dual's shift was too coarse along a near copy"),
        pytest.param(1264, "max", id="putting tied rows on the bound pushed others over it"),
        pytest.param(2051, "mae", id="only two light rows told two categories apart"),
        pytest.param(2110, "early:2.0+late:3.0", id="rows without pull on their light levels blocked the steps"),
        pytest.param(2212, "mae", id="a sentinel and its level hid a direction of slope 1e-9"),
        pytest.param(2212, "max", id="the turned basis left out the levels"),
        pytest.param(2220, "max", id="a slope of 1e-13 was lost beside the forces on the worst rows"),
        pytest.param(2403, "early:6.0+late:0.6000000000000001", id="lifted rows kept the steps short in a dead zone"),
        pytest.param(2621, "huber:0.005", id="a heavy row of scale 0 hid that its level was light"),
        pytest.param(2690, "max", id="with slopes of timestamps and of a heavy tail, the solver diverged"),
        pytest.param(2705, "early+4*late+6*late:1.0", id="two heavy rows shared a level"),
        pytest.param(2766, "quantile:0.01", id="the weight of a column of weightless rows was flung far"),
        pytest.param(2779, "early+4*late+6*late:1.0", id="a slight slope lasted for ten million ordinary misses"),
        pytest.param(2901, "quantile:0.01", id="heavy rows of one level stopped just short of their kinks"),
    ],
)
def test_realistic_tables_that_were_once_refused(seed, loss):
    table = realistic.cases(seed)[0]
    result = realistic.fit(table.loaded(), loss)
    realistic.check_fits(table, loss, result, result)
