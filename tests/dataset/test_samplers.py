import itertools

import numpy as np
import pytest

import msjax.dataset as ds


def sampled(size, sampler=None, **options):
    return ds.NumpySlicesDataset(np.arange(size), "x", sampler=sampler, **options)


def column(dataset):
    size = len(dataset)
    found = [row[0].tolist() for row in dataset.create_tuple_iterator(output_numpy=True)]
    assert len(found) == size
    return found


@pytest.mark.parametrize(
    ("sampler", "expected"),
    [
        (ds.SequentialSampler(2, 9), [2, 3, 4, 5, 6]),
        (ds.SequentialSampler(num_samples=2), [0, 1]),
        (ds.SubsetSampler([3, 1, 3]), [3, 1, 3]),
        (ds.DistributedSampler(3, 2, False), [2, 5, 1]),
        (ds.DistributedSampler(3, 0, False, offset=1), [2, 5]),
        (ds.DistributedSampler(20, 19, False), [5]),
        (np.array([6, 0]), [6, 0]),
        (range(1, 7, 2), [1, 3, 5]),
        ((place for place in (4, 2)), [4, 2]),
        (5, [5]),
    ],
)
def test_fixed_orders(sampler, expected):
    dataset = sampled(7, sampler)
    assert column(dataset) == column(dataset) == expected


def test_random_orders():
    assert sorted(column(sampled(30, ds.RandomSampler()))) == list(range(30))
    assert len(set(column(sampled(30, ds.RandomSampler(True))))) < 30
    assert len(set(column(sampled(30, num_samples=29)))) == 29
    odd = column(sampled(30, ds.SubsetRandomSampler(range(1, 30, 2))))
    assert sorted(odd) == list(range(1, 30, 2)) != odd


def test_weights():
    counts = np.bincount(column(sampled(4000, ds.WeightedRandomSampler([1, 0, 3]))))
    np.testing.assert_allclose(counts / 4000, [0.25, 0, 0.75], atol=0.03)
    iterator = sampled(3, ds.WeightedRandomSampler([1, 0, 3], 2, False)).create_tuple_iterator(output_numpy=True)
    orders = [tuple(int(x) for (x,) in iterator) for _ in range(300)]
    assert set(orders) == {(0, 2), (2, 0)}
    assert abs(orders.count((2, 0)) / 300 - 0.75) < 0.08


def test_pk_takes_as_many_of_each_class():
    data = {"x": np.arange(6), "label": [5, 2, 5, 5, 2, 5]}
    assert column(ds.NumpySlicesDataset(data, sampler=ds.PKSampler(3))) == [1, 4, 1, 0, 2, 3]
    mixed = column(ds.NumpySlicesDataset(data, sampler=ds.PKSampler(2, shuffle=True)))
    assert sorted(data["label"][place] for place in set(mixed)) == [2, 2, 5, 5]


def test_a_users_sampler_advances_only_with_real_epochs():
    class Rotating(ds.Sampler):
        def __init__(self):
            self.epoch = 0

        def __iter__(self):
            return ((place + self.epoch) % self.dataset_size for place in range(2))

        def reset(self):
            self.epoch += 1

    dataset = sampled(3, Rotating())
    assert dataset.output_shapes() == [[]]
    assert [column(dataset) for _ in range(3)] == [[0, 1], [1, 2], [2, 0]]
    assert column(sampled(3, itertools.cycle([2, 1]), num_samples=4)) == [2, 1, 2, 1]


def test_chained_samplers():
    dataset = sampled(8, ds.SequentialSampler(2, 4))
    assert len(dataset) == 4
    dataset.add_sampler(ds.DistributedSampler(2, 1, False))
    assert (column(dataset), dataset.is_sharded(), dataset[1]) == ([3, 5], True, (5,))


def test_batch_sampler():
    options = {"source": [1, 2, 3], "column_names": "x", "batch_sampler": [[0, 2], [1]]}
    assert column(ds.GeneratorDataset(**options)) == [[1, 3], [2]]
    assert column(ds.GeneratorDataset(**options, collate_fn=sum)) == [4, 2]


@pytest.mark.parametrize(
    ("action", "kind", "message"),
    [
        (lambda: sampled(3, [3]), RuntimeError, "row 3"),
        (lambda: sampled(3, iter([-1])), RuntimeError, "row -1"),
        (lambda: sampled(3, [0.5]), TypeError, "ints"),
        (lambda: sampled(3, ds.SequentialSampler(3)), RuntimeError, "only 3"),
        (lambda: sampled(3, ds.RandomSampler(), shuffle=True), RuntimeError, "shuffle"),
        (lambda: sampled(3, num_shards=2), RuntimeError, "both"),
        (lambda: sampled(3, num_shards=2, shard_id=2), ValueError, "shard_id"),
        (lambda: sampled(3, ds.WeightedRandomSampler([0, 0])), ValueError, "all zero"),
        (lambda: sampled(3, ds.WeightedRandomSampler([1] * 4)), RuntimeError, "4 weights"),
    ],
)
def test_bad_input(action, kind, message):
    with pytest.raises(kind, match=message):
        column(action())
