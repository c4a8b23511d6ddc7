import pyarrow as pa
import pytest

from alignment_datasets.pipeline.read_ahead import read_ahead


def numbered(count):
    return (pa.table({"n": list(range(number))}) for number in range(count))


@pytest.mark.parametrize("count", [0, 2, 9])
def test_every_table_comes_in_order_an_empty_one_too(count):
    assert list(map(len, read_ahead(numbered(count)))) == list(range(count))


def test_a_fault_in_the_thread_reaches_the_caller_after_the_tables_before_it():
    def failing():
        yield from numbered(2)
        raise OSError("cut short")

    tables = read_ahead(failing())
    assert [len(next(tables)), len(next(tables))] == [0, 1]
    with pytest.raises(OSError, match="cut short"):
        next(tables)
