"""The stages of a pipeline, against the same work done on Python lists."""

import itertools

import numpy as np
import pytest

import msjax as ms
import msjax.dataset as ds
from msjax.base import versions
from msjax.dataset import randomness


def numbers(count, **options):
    return ds.NumpySlicesDataset(np.arange(count), ["x"], **({"shuffle": False} | options))


def generated(count):
    return ds.GeneratorDataset(lambda: iter(range(count)), ["x"])


def abc():
    return ds.NumpySlicesDataset({"a": [1, 2], "b": [3, 4], "c": [5, 6]}, shuffle=False)


def ragged():
    return ds.GeneratorDataset(lambda: (np.arange(size) + 1 for size in (1, 3, 2, 5, 4)), ["x"])


def rows(dataset):
    return [[column.tolist() for column in row] for row in dataset.create_tuple_iterator(output_numpy=True)]


def column(dataset):
    return [row[0] for row in rows(dataset)]


def epochs(dataset, count):
    iterator = dataset.create_tuple_iterator(output_numpy=True)
    return [[row[0].tolist() for row in iterator] for _ in range(count)]


class Noise:
    releases_gil = True

    def __call__(self, x):
        return np.asarray(x + randomness.generator().random())


@pytest.mark.parametrize("seed", range(40))
def test_any_chain_of_stages_equals_lists(seed):
    rng = np.random.default_rng(seed)
    size = int(rng.integers(1, 40))
    dataset, truth = (numbers if seed % 2 else generated)(size), list(range(size))
    for choice, k in rng.integers([0, 1], [7, 6], (5, 2)).tolist():
        dataset, truth = [
            lambda d, t, k: (d.map(lambda x: x + k, num_parallel_workers=k), [x + k for x in t]),
            lambda d, t, k: (d.filter(lambda x: x % (k + 1)), [x for x in t if x % (k + 1)]),
            lambda d, t, k: (d.skip(k), t[k:]),
            lambda d, t, k: (d.take(9 * k), t[: 9 * k]),
            lambda d, t, k: (d.repeat(k), t * k),
            lambda d, t, k: (d + numbers(k), t + list(range(k))),
            lambda d, t, k: (d.zip(numbers(20).rename("x", "y")).project("x"), t[:20]),
        ][choice](dataset, truth, k)
    assert (len(dataset), column(dataset)) == (len(truth), truth)
    batches = [truth[start : start + 4] for start in range(0, len(truth), 4)]
    assert (len(dataset.batch(4)), column(dataset.batch(4))) == (len(batches), batches)
    assert column(dataset.batch(4, True)) == batches[: len(truth) // 4]


def test_map_places_its_outputs_as_mindspore_does():
    def first(dataset):
        return {name: int(value) for name, value in next(dataset.create_dict_iterator(output_numpy=True)).items()}

    assert list(first(abc().map(lambda c, a: (c, a), ["c", "a"], ["p", "q"])).items()) == [("q", 1), ("b", 3), ("p", 5)]
    assert list(first(abc().map(lambda c: (c, -c), "c", ["p", "q"]))) == ["p", "q", "a", "b"]
    assert first(abc().map([lambda b, c: b + c, lambda s: ms.Tensor(s * 2)], ["b", "c"], "s")) == {"s": 16, "a": 1}


def test_the_forms_of_1_8():
    assert rows(abc().map(lambda a: -a, "a", column_order=["c", "a"])) == [[5, -1], [6, -2]]
    assert rows(abc().map(lambda a: -a, "a", "z", ["z"], 2)) == [[-1], [-2]]
    assert column(ragged().batch(2, True, pad_info={"x": ([2], 9)})) == [[[1, 9], [1, 2]], [[1, 2], [1, 2]]]


def test_a_pipeline_neither_changes_its_source_nor_trusts_a_buffer():
    data, buffer = np.zeros((3, 2)), np.zeros(1)

    def in_place(x):
        x += 1
        return x

    def reusing():
        for value in range(3):
            buffer[0] = value
            yield buffer

    assert epochs(ds.NumpySlicesDataset(data).map(in_place), 2) == [[[1, 1]] * 3] * 2
    assert epochs(ds.GeneratorDataset(reusing, "x").batch(3), 2) == [[[[0], [1], [2]]]] * 2
    assert epochs(ds.GeneratorDataset(reusing(), "x").map(in_place).batch(3), 2) == [[[[1], [2], [3]]]] * 2


def test_batch_functions():
    assert column(numbers(7).batch(lambda info: info.get_batch_num() + 1)) == [[0], [1, 2], [3, 4, 5], [6]]
    assert len(numbers(7).batch(lambda info: info.get_batch_num() + 1, True)) == 3

    def stamp(values, info):
        return [value + 10 * info.get_batch_num() + 100 * info.get_epoch_num() for value in values], values

    stamped = numbers(3).batch(2, per_batch_map=stamp, output_columns=["stamped", "x"])
    assert epochs(stamped, 2) == [[[0, 1], [12]], [[100, 101], [112]]]
    doubled = abc().batch(2, per_batch_map=lambda b, _: np.array(b) * 2, input_columns="b")
    assert rows(doubled) == [[[1, 2], [6, 8], [5, 6]]]


def test_large_batches_and_views(rng):
    data = rng.random((8, 100, 120), np.float32)
    ((batch,),) = ds.NumpySlicesDataset(data, shuffle=False).map(np.transpose).batch(8)
    np.testing.assert_array_equal(batch.asnumpy(), data.swapaxes(1, 2))


def test_padding_and_buckets_give_what_mindspore_gives():
    assert column(ragged().padded_batch(2, True, pad_info={}))[1] == [[1, 2, 0, 0, 0], [1, 2, 3, 4, 5]]
    assert column(ragged().padded_batch(2, pad_info={"x": ([None], 9)}))[0] == [[1, 9, 9], [1, 2, 3]]
    options = {"pad_info": {"x": ([None], 7)}, "pad_to_bucket_boundary": True}
    buckets = ragged().bucket_batch_by_length(["x"], [3, 6], [2, 2, 2], **options)
    assert column(buckets) == [[[1, 7], [1, 2]], [[1, 2, 3, 7, 7], [1, 2, 3, 4, 5]], [[1, 2, 3, 4, 7]]]
    assert len(buckets) == 3
    with pytest.raises(RuntimeError, match="no boundary"):
        column(ragged().bucket_batch_by_length(["x"], [3], [2, 2], **options))
    words = ds.GeneratorDataset([(["a"],), (["b", "c"],)], "x", shuffle=False)
    assert column(words.padded_batch(2, pad_info={"x": (None, "<pad>")})) == [[["a", "<pad>"], ["b", "c"]]]


def test_shuffle_stays_within_its_buffer_and_changes_each_epoch():
    one, two = epochs(numbers(200).shuffle(5), 2)
    assert sorted(one) == sorted(two) == list(range(200)) != one != two
    assert all(value < place + 5 for place, value in enumerate(one))
    twice = column(numbers(20, shuffle=True).repeat(2))
    assert twice[:20] != twice[20:]


def test_either_seed_makes_a_pipeline_repeat():
    def run(seeder, seed):
        seeder(seed)
        return epochs(numbers(20, shuffle=True).map(Noise()).shuffle(4), 2)

    assert run(ms.set_seed, 1) == run(ds.config.set_seed, 1) != run(ms.set_seed, 2)
    assert ds.config.get_seed() == 2


def test_every_row_stage_and_epoch_has_its_own_stream():
    zeros = ds.NumpySlicesDataset(np.zeros((500, 2)), "x").map(lambda x: tuple(x), "x", ["a", "b"])
    iterator = zeros.map(Noise(), "a").map(Noise(), "b").repeat(2).create_tuple_iterator(output_numpy=True)
    draws = np.array([list(iterator), list(iterator)]).ravel()
    assert len(set(draws)) == 4000
    assert abs(draws.mean() - 0.5) < 0.02


def test_without_a_seed_orders_differ_but_shards_never_overlap(monkeypatch):
    monkeypatch.setattr(randomness, "seed", None)
    assert column(numbers(50, shuffle=True)) != column(numbers(50, shuffle=True))
    shards = [epochs(numbers(51, shuffle=True, num_shards=3, shard_id=k), 2) for k in range(3)]
    for epoch in zip(*shards, strict=True):
        assert sorted(itertools.chain(*epoch)) == list(range(51))
    assert shards[0][0] != shards[0][1]


@pytest.mark.parametrize("seed", [None, 1])
@pytest.mark.parametrize(
    "make",
    [numbers, generated, lambda n: numbers(n, shuffle=True), lambda n: numbers(n, shuffle=True).map(abs).shuffle(8)],
)
def test_the_parts_of_a_split_never_share_a_row(make, seed, monkeypatch):
    monkeypatch.setattr(randomness, "seed", seed)
    parts = make(60).split([0.75, 0.25])
    assert [len(part) for part in parts] == [45, 15]
    for train in epochs(parts[0], 2):
        assert train != sorted(train)
        assert sorted(train + column(parts[1])) == list(range(60))


def test_split_in_order_and_then_shard():
    first, second = numbers(7).split([0.5, 0.5], randomize=False)
    second.use_sampler(ds.DistributedSampler(2, 1, shuffle=False))
    assert (column(first), column(second)) == ([0, 1, 2], [4, 6])


def test_samplers_on_a_concat():
    def sampled(sampler):
        both = numbers(4) + ds.PaddedDataset([{"x": np.array(value)} for value in (10, 11, 12)])
        both.use_sampler(sampler)
        assert len(both) == len(column(both))
        return column(both)

    assert [sampled(ds.DistributedSampler(3, k, False)) for k in range(3)] == [[0, 3, 12], [1, 10], [2, 11]]
    mixed = sampled(ds.RandomSampler())
    assert sorted(mixed) == [0, 1, 2, 3, 10, 11, 12] != mixed


def test_endless_sources():
    counting = ds.GeneratorDataset(itertools.count, "x")
    assert (len(counting.take(3)), column(counting.map(abs).take(3))) == (3, [0, 1, 2])
    assert (len(numbers(2).repeat().take(5)), column(numbers(2).repeat().take(5))) == (5, [0, 1, 0, 1, 0])
    assert column(numbers(2).skip(2).repeat()) == []
    assert len(ds.zip((numbers(2).repeat(), numbers(5).rename("x", "y")))) == 5


def test_flat_map_and_apply():
    flat = abc().apply(lambda d: d.flat_map(lambda a, b, c: ds.NumpySlicesDataset([a, c], "y", shuffle=False)))
    assert (flat.get_col_names(), column(flat)) == (["y"], [1, 5, 2, 6])


def test_descriptions():
    dataset = ragged().padded_batch(2, pad_info={}).repeat(3)
    assert (dataset.get_batch_size(), dataset.get_repeat_count(), dataset.num_classes()) == (2, 3, None)
    assert (dataset.output_shapes(), dataset.output_types()) == ([[2, 3]], [np.int64])
    assert dataset.take(2).output_shapes(estimate=True) == [[2, None]]


def test_iterators():
    iterator = numbers(3).create_dict_iterator(num_epochs=2)
    assert next(iterator)["x"].dtype == ms.int64
    assert [[int(row["x"]) for row in iterator] for _ in range(2)] == [[1, 2], [0, 1, 2]]
    with pytest.raises(RuntimeError, match="num_epochs=2"):
        next(iterator)
    assert [[int(x) for x in row] for row in abc().create_tuple_iterator(["c", "a"])] == [[5, 1], [6, 2]]


def test_strings_and_dicts():
    ((entry, text),) = ds.GeneratorDataset([({"n": 1}, "é"), ({"n": 2}, "long")], ["d", "s"], shuffle=False).batch(2)
    assert (type(entry["n"]), entry["n"].tolist()) == (ms.Tensor, [1, 2])
    assert (type(text), text.tolist()) == (np.ndarray, ["é", "long"])


def test_1_7_gives_strings_as_tensors_and_flat_map_a_whole_row(v1, monkeypatch):
    monkeypatch.setattr(versions, "version", "1.7")
    ((text,),) = abc().take(1).flat_map(lambda row: ds.NumpySlicesDataset([f"{len(row)} columns"]))
    assert (text.dtype, text.asnumpy().item()) == (ms.string, "3 columns")


@pytest.mark.parametrize("batch", [False, True])
def test_an_initial_step_resumes_exactly(batch):
    dataset = numbers(10, shuffle=True).map(Noise())
    dataset = dataset.batch(2) if batch else dataset
    whole = epochs(dataset, 3)
    dataset.set_init_step(len(dataset) + 2)
    assert epochs(dataset, 2) == [whole[1][2:], whole[2]]


@pytest.mark.parametrize(
    ("action", "kind", "message"),
    [
        (lambda: numbers(2).batch(0), ValueError, "batch_size"),
        (lambda: numbers(2).take(0), ValueError, "count"),
        (lambda: numbers(2).map(3), TypeError, "callable"),
        (lambda: numbers(2).map(Noise), TypeError, r"Pass Noise\("),
        (lambda: numbers(2).map(abs, cache=1), TypeError, "cache"),
        (lambda: numbers(2).map(abs, callbacks=[1]), TypeError, "callbacks"),
        (lambda: numbers(2).map(abs, "y"), RuntimeError, r"'y', but the columns are \['x'\]"),
        (lambda: numbers(2).map(lambda x: None), RuntimeError, "got None"),
        (lambda: numbers(2).map(lambda x: (x, x)), RuntimeError, "returned 2 columns"),
        (lambda: ragged().batch(2), RuntimeError, r"\(1,\) and another \(3,\)"),
        (lambda: ds.GeneratorDataset([1, 1.5], "x").batch(2), RuntimeError, "one type"),
        (lambda: ds.GeneratorDataset([(1, 2)], "x"), RuntimeError, "gave 2 columns"),
        (lambda: ds.GeneratorDataset([1], "x", [ms.int32]), RuntimeError, "declared as int32"),
        (lambda: ds.GeneratorDataset(itertools.count, "x", num_shards=2, shard_id=0), ValueError, "__getitem__"),
        (lambda: ds.NumpySlicesDataset(([1], [1, 2])), ValueError, r"\[1, 2\]"),
        (lambda: numbers(2).zip(numbers(2)), RuntimeError, "one name"),
        (lambda: numbers(2) + abc(), RuntimeError, "same columns"),
        (lambda: numbers(2) + numbers(2).map(np.float32), RuntimeError, "one type"),
        (lambda: numbers(4).split([1, 2]), RuntimeError, "add up to 3"),
        (lambda: numbers(4).split([0.99, 0.01]), RuntimeError, "empty"),
        (lambda: numbers(4, num_shards=2, shard_id=0).split([1, 1]), RuntimeError, "sharded"),
    ],
)
def test_bad_input(action, kind, message):
    with pytest.raises(kind, match=message):
        rows(action())


@pytest.mark.parametrize(
    "make", [iter, lambda x: map(abs, x), lambda x: zip(x, strict=True), lambda x: generated(len(x))]
)
def test_counting_does_not_use_up_a_source(make):
    dataset = ds.GeneratorDataset(make([0, 1, 2]), "x", shuffle=False)
    assert (len(dataset), dataset.output_shapes(), epochs(dataset, 2)) == (3, [[]], [[0, 1, 2]] * 2)


def test_rows_keep_their_values_and_types_once_their_transfer_is_compiled():
    data = np.arange(600, dtype=np.uint16).reshape(300, 2)
    tensors = [x for (x,) in ds.NumpySlicesDataset(data, shuffle=False).map(np.flip)]
    assert {x.dtype for x in tensors} == {ms.uint16}
    np.testing.assert_array_equal([x.asnumpy() for x in tensors], data[:, ::-1])


def test_an_estimate_of_the_shapes_sees_every_row():
    data = ds.GeneratorDataset(lambda: ((np.ones((2, 1 + (i == 50))),) for i in range(60)), ["x"])
    assert data.output_shapes(estimate=True) == [[2, None]]
    with pytest.raises(RuntimeError, match="no end"):
        data.repeat().output_shapes(estimate=True)


def test_sizes_declared_as_dynamic_pass_through():
    data = ds.GeneratorDataset(lambda: ((np.ones(n),) for n in (1, 3)), ["x"])
    data.set_dynamic_columns({"x": [None]})
    assert [row[0].shape for row in data] == [(1,), (3,)]
    assert (data.output_shapes(), data.dynamic_min_max_shapes()) == ([[-1]], ([[1]], [[3]]))
    data.set_dynamic_columns({"x": [3]})
    with pytest.raises(RuntimeError, match=r"from \[1\] to \[3\]"):
        data.dynamic_min_max_shapes()
    with pytest.raises(ValueError, match=r"names \['y'\]"):
        data.set_dynamic_columns({"y": [None]})


def test_64_bit_columns_stay_whole_over_many_rows():
    ints, floats = 2**40 + np.arange(600), 1 + np.arange(600) / 2**40
    found = [[x.item() for x in row] for row in ds.NumpySlicesDataset((ints, floats), shuffle=False)]
    assert found == [list(row) for row in zip(ints.tolist(), floats.tolist(), strict=True)]


def test_1x_functions_get_strings_as_bytes_and_bytes_as_uint8(v1):
    words = ds.NumpySlicesDataset(["é", "b"], ["x"], shuffle=False)
    kept = words.filter(lambda x: x.item().decode() != "b").map(lambda x: x.item().decode().upper().encode())
    ((batch,),) = (kept + words).batch(3).create_tuple_iterator(output_numpy=True)
    assert [word.decode() for word in batch] == ["É", "é", "b"]
    ((contents, _),) = ds.GeneratorDataset([(b"a\0", 1)], ["file", "n"], [ms.uint8, None])
    assert contents.tolist() == [97, 0]


def test_output_numpy_reaches_into_a_dict():
    data = ds.GeneratorDataset([({"n": 3, "inner": {"x": [0.5]}, "other": None},)], ["c"])
    ((found,),) = data.create_tuple_iterator(output_numpy=True)
    assert (found["n"].dtype, found["inner"]["x"][0].dtype, found["other"]) == (np.int64, np.float64, None)


def test_a_per_batch_map_of_1x_returns_its_columns_in_a_list(v1):
    data = ds.NumpySlicesDataset(([1, 2], [3, 4]), shuffle=False).batch(2, per_batch_map=lambda a, b, _: [b, a])
    assert [column.tolist() for column in next(iter(data))] == [[3, 4], [1, 2]]
