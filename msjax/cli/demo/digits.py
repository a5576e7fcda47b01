"""The demo's data: the UCI digits that ship with msjax, or MNIST's idx files."""

from __future__ import annotations

from pathlib import Path

import numpy as np

from msjax.dataset import Dataset, MnistDataset, NumpySlicesDataset

# In both datasets, a row is a float32 image of shape (1, height, width) in [0, 1], and an int32 label.
Splits = tuple[Dataset, Dataset]


def load_uci() -> Splits:
    """Return the training and test sets. Every fifth image is held out."""
    with np.load(Path(__file__).with_name("uci_digits.npz")) as data:
        images, labels = data["images"][:, None] / np.float32(16), data["labels"].astype(np.int32)
    held_out = np.arange(len(labels)) % 5 == 0
    return (
        NumpySlicesDataset({"image": images[~held_out], "label": labels[~held_out]}),
        NumpySlicesDataset({"image": images[held_out], "label": labels[held_out]}, shuffle=False),
    )


def load_mnist(folder: Path) -> Splits:
    """Return the training and test sets from idx files in `folder` or two levels below it, gzipped or not."""
    if not folder.is_dir():
        raise FileNotFoundError(f"{folder} is not a folder. Give the folder that holds MNIST's idx files.")
    files = [path for pattern in ("*", "*/*", "*/*/*") for path in sorted(folder.glob(pattern)) if path.is_file()]
    return _split(folder, files, "train", "train"), _split(folder, files, "test", "t10k")


def _split(folder: Path, files: list[Path], usage: str, prefix: str) -> Dataset:
    starts = f"{prefix}-images", f"{prefix}-labels"
    home = next((path.parent for path in files if path.name.lower().startswith(starts)), folder)
    # Read in full now, so that a bad file is reported before any training.
    whole = MnistDataset(home, usage, shuffle=False)
    if not len(whole):
        raise ValueError(f"the {prefix} files in {home} hold no images.")
    images, labels = next(whole.batch(len(whole)).create_tuple_iterator(num_epochs=1, output_numpy=True))
    if images.shape[1:3] != (28, 28):
        raise ValueError(f"the {prefix} images in {home} have shape {images.shape[1:3]}, but LeNet-5 needs 28 by 28.")
    if labels.max() > 9:
        raise ValueError(f"the {prefix} labels in {home} include {labels.max()}, but digits go from 0 to 9.")
    columns = {"image": images.reshape(-1, 1, 28, 28) / np.float32(255), "label": labels.astype(np.int32)}
    return NumpySlicesDataset(columns, shuffle=usage == "train")
