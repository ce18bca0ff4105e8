from unittest.mock import Mock

from hypothesis import given
from hypothesis import strategies as st

from benchmark.reporting.ranking import ranks
from benchmark.reporting.rows import Cell
from benchmark.reporting.stats import Design, Estimate


def official(figures):
    cells = {Mock(transductive=False): Cell(None, {}, Estimate(*figure)) for figure in figures}
    (found,) = ranks([cells], Design.EPISODES, official=True)
    return [found[row] for row in cells]


def test_the_official_rank_vector():
    figures = [(65.20, 1.00), (61.67, 0.95), (59.90, 1.02), (59.00, 1.00), (48.11, 1.14), (48.03, 0.99)]
    assert official(figures) == [1, 2, 3.5, 3.5, 5.5, 5.5]


def test_ties_do_not_chain():
    assert official([(48, 1), (50, 1), (49, 1)]) == [3, 1.5, 1.5]


@given(st.lists(st.tuples(st.floats(0, 100), st.floats(0, 20)), min_size=1, max_size=9))
def test_ranks_share_out_the_places_in_order(figures):
    found = official(figures)
    assert sum(found) == len(figures) * (len(figures) + 1) / 2
    assert found[figures.index(max(figures))] == min(found)
