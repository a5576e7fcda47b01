"""Transforms against what MindSpore 2.10 returned for the same calls, kept in the .npz beside this file."""

import pickle
from pathlib import Path

import cv2
import numpy as np
import pytest
from PIL import Image

from msjax.dataset import transforms, vision

RECORDED = np.load(Path(__file__).with_suffix(".npz"))


@pytest.mark.parametrize("call", [name for name in RECORDED.files if "(" in name])
def test_equals_mindspore(call, request):
    if call.startswith("Rotate") and "CUBIC" in call and not cv2.__version__.startswith("4."):
        request.applymarker(pytest.mark.xfail(reason="OpenCV 5 puts a rare pixel of a cubic warp one level away"))
    inputs = {name: RECORDED[name] for name in RECORDED.files if "(" not in name}
    names = vars(vision) | vars(transforms) | inputs | {"pil": Image.fromarray(inputs["rgb"])}
    maker, _, arguments = call.rpartition("(")
    result = pickle.loads(pickle.dumps(eval(maker, names)))(*eval(f"[{arguments[:-1]}]", names))
    result = np.concatenate([np.ravel(part) for part in result]) if isinstance(result, tuple) else np.asarray(result)
    assert (result.dtype, result.shape) == (RECORDED[call].dtype, RECORDED[call].shape)
    if result.dtype.kind == "f":
        np.testing.assert_allclose(result, RECORDED[call], rtol=1e-5, atol=1e-5)
    else:
        np.testing.assert_array_equal(result, RECORDED[call])
    for name, value in inputs.items():
        np.testing.assert_array_equal(value, RECORDED[name])
