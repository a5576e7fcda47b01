import numpy as np
import pytest
from PIL import Image

import msjax as ms
import msjax.dataset as ds
from msjax.dataset import vision


def images(folder, side=2):
    (folder / "a").mkdir()
    for i in range(6):
        Image.fromarray(np.full((side, side, 3), i, np.uint8)).save(folder / "a" / f"{i}.png")
    return ds.ImageFolderDataset(str(folder), shuffle=True)


def shades(rows):
    found = []
    for image, _ in rows:
        found.append(int(image[0, 0, 0]))
        image[:] = 99
    return found


def test_later_epochs_need_no_files_and_are_still_shuffled(tmp_path):
    ms.set_seed(1)
    data = images(tmp_path).map(vision.Decode(), cache=ds.DatasetCache(1))
    rows = data.create_tuple_iterator(output_numpy=True)
    first = shades(rows)
    for path in tmp_path.glob("a/*"):
        path.unlink()
    second, third = shades(rows), shades(rows)
    assert sorted(first) == sorted(second) == sorted(third) == list(range(6)) and first != second


def test_rows_past_the_size_are_made_again(tmp_path):
    cache = ds.DatasetCache(1, size=1)
    rows = images(tmp_path, 400).map(vision.Decode(), cache=cache).create_tuple_iterator(output_numpy=True)
    assert sorted(shades(rows)) == sorted(shades(rows)) == list(range(6))
    assert 0 < cache._bytes <= 1 << 20


def test_a_random_transform_is_never_frozen(tmp_path):
    decoded = images(tmp_path).map(vision.Decode())
    with pytest.raises(RuntimeError, match="random transform"):
        list(decoded.map(vision.RandomHorizontalFlip(), cache=ds.DatasetCache(1)))
    with pytest.warns(ms.MsjaxWarning, match="Python function"):
        list(decoded.map(lambda image: image, cache=ds.DatasetCache(1)))
