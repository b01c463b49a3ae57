import datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

from zoo_core import InputError
from zoo_core.cohorts.visit_order import VisitOrder


def in_order(names, others=()):
    backwards = names[::-1]
    return sorted(backwards, key=VisitOrder([*names, *others]).places(names).get)


@pytest.mark.parametrize(
    "names",
    [
        ["5-Mar-20", "4-Mar-21"],
        ["11/2019", "03/2020"],
        ["Baseline", "Nov-19", "Mar-20"],
        ["9 September 2019", "1 March 2020"],
        ["Dec 5, 2019", "Jan 4, 2020"],
        ["05.04.2020", "04.05.2020"],
        ["28/11/2019", "04/03/2020"],
        ["ses-20191128", "ses-20200304"],
        ["28112019", "04032020"],
        ["2019.9.30", "2019.10.2"],
        ["-12", "-6", "0", "1,25", "1,5", "10"],
        ["BL", "V2", "V10"],
    ],
    ids=lambda names: names[-1],
)
def test_visits_are_put_in_the_order_of_time(names):
    assert in_order(names) == names


@given(
    st.lists(
        st.dates(datetime.date(1990, 1, 1), datetime.date(2040, 1, 1)), min_size=2, max_size=4, unique=True
    ),
    st.sampled_from(
        ["%d/%m/%Y", "%m/%d/%Y", "%m/%d/%y", "%y/%m/%d", "%d-%b-%y", "%Y%m%d", "%d.%m.%y", "%Y-%m-%d"]
    ),
)
def test_dates_are_ordered_rightly_or_refused(dates, pattern):
    names = [date.strftime(pattern) for date in sorted(dates)]
    try:
        assert in_order(names) == names
    except InputError:
        assert pattern not in ("%d-%b-%y", "%d.%m.%y", "%Y-%m-%d", "%Y%m%d")


@pytest.mark.parametrize(
    "names", [["03/04/2020", "04/03/2020"], ["visit 5-Mar-20", "visit 4-Mar-21"], ["6m", "1y"]]
)
def test_an_unclear_order_is_refused(names):
    with pytest.raises(InputError, match="no clear order"):
        in_order(names)


def test_another_subjects_date_settles_how_dates_are_written():
    names = ["03/04/2020", "04/03/2020"]
    assert in_order(names, ["12/31/2020"]) == names
    assert in_order(names, ["31/12/2020"]) == names[::-1]
