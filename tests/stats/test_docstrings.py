import doctest

import pytest

from shiftcert import stats


@pytest.mark.parametrize("name", stats.__all__)
def test_the_example_runs(name):
    public = getattr(stats, name)
    example = doctest.DocTestParser().get_doctest(public.__doc__, vars(stats).copy(), name, None, None)
    result = doctest.DocTestRunner().run(example)
    assert result.attempted
    assert not result.failed
