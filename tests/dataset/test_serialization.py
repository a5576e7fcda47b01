"""Pipelines as JSON."""

import json

import numpy as np
import pytest
from PIL import Image

import msjax as ms
import msjax.dataset as ds
from msjax.dataset import transforms, vision


def rows(dataset):
    return [[x.tolist() for x in row] for row in dataset.create_tuple_iterator(num_epochs=1, output_numpy=True)]


@pytest.fixture
def photos(tmp_path, rng):
    for number in range(6):
        (folder := tmp_path / "photos" / "ab"[number % 2]).mkdir(parents=True, exist_ok=True)
        Image.fromarray(rng.integers(256, size=(6, 9, 3), dtype=np.uint8)).save(folder / f"{number}.png")
    return tmp_path / "photos"


def test_a_pipeline_gives_the_same_rows_after_a_round_trip(photos, tmp_path):
    (sampler := ds.SubsetSampler([3, 0, 1])).add_child(ds.RandomSampler())
    first = ds.ImageFolderDataset(photos, sampler=sampler, class_indexing={"a": 4, "b": 2})
    (second := ds.ImageFolderDataset(photos)).use_sampler(ds.SequentialSampler(2))
    (both := first + second + second).use_sampler(ds.DistributedSampler(2, 1, shuffle=False))
    steps = [vision.Decode(), vision.Resize(4, vision.Inter.NEAREST), transforms.RandomApply([vision.HorizontalFlip()])]
    data = both.map([*steps, vision.CenterCrop((3, 2)), vision.ToTensor(np.float16)])
    data = data.map([transforms.TypeCast(ms.int64), transforms.OneHot(5)], "label")
    data = data.map(transforms.Concatenate(append=np.array([7])), "label").shuffle(3).batch(2).repeat(2)
    described = ds.serialize(data, tmp_path / "a.json")
    assert described == json.loads((tmp_path / "a.json").read_text()) == data.to_json()
    again = ds.deserialize(json_filepath=tmp_path / "a.json")
    assert rows(again) == rows(data) and len(again) == 6
    assert ds.compare(again, data) and not ds.compare(again, data.take(1))


def test_python_code_is_named_and_refused(photos):
    for data, name in (
        (ds.ImageFolderDataset(photos).map(abs), "abs"),
        (ds.ImageFolderDataset(photos).map(type("Mine", (vision.Decode,), {})()), "Mine"),
        (ds.ImageFolderDataset(photos).split([3, 3])[0], "_Part"),
        (ds.NumpySlicesDataset([1]).batch(1), "NumpySlicesDataset"),
    ):
        with pytest.raises(RuntimeError, match=f"holds '{name}'"):
            ds.deserialize(json.loads(json.dumps(ds.serialize(data))))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('{"op_type": "os.system", "arguments": {}}', "has no stage"),
        ('{"op_type": "serialize", "arguments": {}}', "has no stage"),
        ('{"op_type": "Batch", "batch_size": 2, "children": []}', "MindSpore's own JSON"),
        ('{"op_type": "TakeDataset", "arguments": {"input_dataset": {"child": 0}}}', r"a\.json"),
        ('{"op_type": "Take', r"a\.json"),
        ("[1]", r"a\.json"),
    ],
)
def test_a_foreign_file_makes_nothing(tmp_path, text, message):
    (tmp_path / "a.json").write_text(text)
    with pytest.raises(RuntimeError, match=message):
        ds.deserialize(json_filepath=tmp_path / "a.json")
