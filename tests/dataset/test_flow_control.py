"""`sync_wait`, and what becomes of rows that fail."""

import threading

import pytest

import msjax.dataset as ds
from msjax.dataset.config import ErrorSamplesMode


def values(dataset):
    return [row[0].tolist() for row in dataset.create_tuple_iterator(num_epochs=1, output_numpy=True)]


def numbers(items):
    return ds.NumpySlicesDataset(list(items), ["x"], shuffle=False)


def test_each_batch_sees_the_update_before_it():
    added = [0]
    dataset = numbers(range(40)).sync_wait("step", callback=added.append)
    dataset = dataset.map(lambda x: x + added[-1], num_parallel_workers=2).batch(2)
    for step, (batch,) in enumerate(dataset.create_tuple_iterator(num_epochs=1, output_numpy=True)):
        assert batch.tolist() == [102 * step, 102 * step + 1]
        dataset.sync_update("step", data=100 * (step + 1))
    assert len(added) == 21


def test_rows_wait_for_another_thread():
    updates = []
    dataset = numbers(range(2)).sync_wait("go", callback=updates.append)
    threading.Timer(0.1, dataset.sync_update, ["go", 1, "now"]).start()
    assert (values(dataset), updates) == ([0, 1], ["now"])
    with pytest.raises(RuntimeError, match="no condition 'stop'"):
        dataset.sync_update("stop")


@pytest.fixture
def mode():
    yield ds.config.set_error_samples_mode
    ds.config.set_error_samples_mode(ErrorSamplesMode.RETURN)


@pytest.mark.parametrize("processes", [False, True])
def test_rows_that_fail_are_skipped_or_replaced(mode, processes):
    dataset = numbers([0, 1, 2, 0, 4]).map(
        lambda x: 8 // int(x), num_parallel_workers=2, python_multiprocessing=processes
    )
    mode(ErrorSamplesMode.SKIP)
    assert values(dataset) == [8, 4, 2]
    mode(ErrorSamplesMode.REPLACE)
    assert (len(values(dataset)), set(values(dataset))) == (5, {8, 4, 2})
    with pytest.raises(RuntimeError, match="Every row failed"):
        values(numbers([0]).map(lambda x: 1 // int(x)))
