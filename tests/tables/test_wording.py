from milk.tables.wording import spelled_date


def test_a_date_is_spelt_however_far_off_it_is():
    assert spelled_date(86_400e6) == "1970-01-02"
    assert [spelled_date(moment) for moment in (-1e300, float("inf"))] == ["-144169-06-28", "148108-07-06"]
