"""Every published value, to the digits that its source prints."""

import pytest

from published import SOURCES, share, value


@pytest.mark.parametrize("source", SOURCES, ids=lambda source: source.__name__)
def test_published_values_are_reproduced(source, data_file):
    rows = list(source(data_file))
    assert rows and [row for row in rows if not share(row) <= 1] == []


@pytest.mark.parametrize("wrong", [2.1, float("nan")])
def test_one_wrong_entry_of_a_table_is_noticed(wrong):
    assert not share(value("", "", [1, 2, 3], [1, wrong, 3.01], 0.05)) <= 1
