import colorsys
import io
import struct

import numpy as np
import pytest
from PIL import Image

import msjax as ms
from msjax.dataset import randomness, transforms, vision
from msjax.dataset.vision import c_transforms, py_transforms


@pytest.fixture
def image(rng):
    return rng.integers(1, 256, (60, 80, 3), np.uint8)


def places(height, width):
    return np.dstack(np.indices((height, width, 1), np.float32)[:2])


@pytest.mark.parametrize("to_pil", [False, True])
@pytest.mark.parametrize("encode", [vision.encode_jpeg, vision.encode_png])
def test_damaged_files_are_refused(image, encode, to_pil):
    data = encode(image).tobytes()
    for bad in (b"", b"not an image", data[:30], data[: len(data) // 2]):
        with pytest.raises(RuntimeError, match=r"Decode.*cut short"):
            vision.Decode(to_pil)(bad)


@pytest.mark.parametrize("to_pil", [False, True])
def test_huge_images_are_refused(image, to_pil):
    data = bytearray(vision.encode_jpeg(image))
    struct.pack_into(">HH", data, data.index(b"\xff\xc0") + 5, 30000, 30000)
    with pytest.raises(RuntimeError, match="past the limit"):
        vision.Decode(to_pil)(bytes(data))
    with pytest.raises(RuntimeError, match="past the limit"):
        vision.Resize(10**5)(image)


def test_files_round_trip(image, tmp_path):
    path = tmp_path / "图.PNG"
    vision.write_png(path, image)
    np.testing.assert_array_equal(Image.open(io.BytesIO(path.read_bytes())), image)
    np.testing.assert_array_equal(vision.read_image(path), image)
    assert vision.read_image(path, vision.ImageReadMode.GRAYSCALE).shape == (60, 80, 1)
    path.write_bytes(b"junk")
    with pytest.raises(RuntimeError, match="图"):
        vision.read_image(path)


def test_crop_decode_resize_equals_its_steps(image):
    data = vision.encode_jpeg(image)
    randomness.reseed(1)
    fused = vision.RandomCropDecodeResize(16)(data)
    randomness.reseed(1)
    np.testing.assert_array_equal(fused, vision.RandomResizedCrop(16)(vision.Decode()(data)))


def test_normalize_in_each_layout(image):
    mean, std = [120, 110, 100], [60, 50, 40]
    expected = (image - np.array(mean, "f")) / np.array(std, "f")
    planes = vision.HWC2CHW()(ms.Tensor(image))
    np.testing.assert_array_equal(py_transforms.Normalize(mean, std)(planes), expected.transpose(2, 0, 1))
    np.testing.assert_array_equal(vision.Normalize(mean, std)(np.stack([image] * 2)), [expected] * 2)
    np.testing.assert_array_equal(vision.NormalizePad(mean, std)(image), np.pad(expected, [(0, 0), (0, 0), (0, 1)]))
    with pytest.raises(RuntimeError, match="is_hwc=False"):
        vision.Normalize(mean, std)(planes)


def test_float_images(rng):
    unit = rng.random((2, 3, 3), np.float32)
    hsv = [colorsys.rgb_to_hsv(*pixel) for pixel in unit.reshape(-1, 3)]
    turned = [colorsys.hsv_to_rgb((h + 0.2) % 1, s, v) for h, s, v in hsv]
    np.testing.assert_allclose(vision.AdjustHue(0.2)(unit).reshape(-1, 3), turned, atol=1e-5)
    np.testing.assert_allclose(vision.AdjustGamma(2, 0.5)(unit), unit * unit / 2, rtol=1e-6)


def test_pad_of_two_in_1x(image, v1):
    np.testing.assert_array_equal(vision.Pad((1, 2))(image), np.pad(image, [(1, 2), (1, 2), (0, 0)]))


def test_1x_decoders(image):
    data = vision.encode_png(image)
    np.testing.assert_array_equal(c_transforms.RgbToBgr()(c_transforms.Decode()(data)), image[..., ::-1])
    (result,) = transforms.Compose([py_transforms.Decode(), py_transforms.ToTensor()])(data)
    np.testing.assert_array_equal(result, (image.transpose(2, 0, 1) / 255).astype("f"))


def test_random_crop_reaches_every_place_and_keeps_columns_together():
    grid, crop = places(4, 5), vision.RandomCrop(3)
    pairs = [crop(grid, grid[..., 1].astype(np.int64)) for _ in range(100)]
    assert {tuple(first[0, 0]) for first, _ in pairs} == set(np.ndindex(2, 3))
    assert all(np.array_equal(first[..., 1], second) for first, second in pairs)


def test_random_resized_crop_draws_area_uniformly_and_ratio_log_uniformly():
    crop, grid = vision.RandomResizedCrop(100, (0.1, 0.4), (0.5, 2), vision.Inter.NEAREST), places(100, 100)
    heights, widths = np.array([out[-1, -1] - out[0, 0] + 1 for out in (crop(grid) for _ in range(1000))]).T
    np.testing.assert_allclose(np.quantile(heights * widths / 1e4, [0.25, 0.5, 0.75]), [0.175, 0.25, 0.325], atol=0.02)
    np.testing.assert_allclose(np.quantile(np.log2(widths / heights), [0.25, 0.5, 0.75]), [-0.5, 0, 0.5], atol=0.1)


def test_random_flip_has_its_probability(image):
    flip = vision.RandomHorizontalFlip(0.3)
    results = [flip(image) for _ in range(500)]
    assert np.mean([np.array_equal(out, image[:, ::-1]) for out in results]) == pytest.approx(0.3, abs=0.06)
    assert not any(np.shares_memory(out, image) for out in results)


@pytest.mark.parametrize(
    ("transform", "on_pil"),
    [
        *[(vision.AutoAugment(policy), False) for policy in vision.AutoAugmentPolicy],
        *[(t, False) for t in (vision.RandAugment(), vision.TrivialAugmentWide(), vision.CutOut(9))],
        *[(t, False) for t in (vision.RandomSolarize(), vision.RandomPosterize((2, 6)), vision.RandomAutoContrast(5))],
        *[(t, False) for t in (vision.RandomInvert(), vision.RandomEqualize(), vision.RandomAdjustSharpness(2))],
        *[(t, True) for t in (vision.RandomPerspective(), vision.RandomGrayscale(0.5))],
        *[(vision.RandomLighting(), on_pil) for on_pil in (False, True)],
        *[(vision.RandomColorAdjust(0.4, 0.4, 0.4, 0.1), on_pil) for on_pil in (False, True)],
        (vision.UniformAugment([vision.Invert(), vision.Equalize()], 1), False),
        (vision.RandomSelectSubpolicy([[(vision.Invert(), 0.5)], [(vision.Equalize(), 1)]]), False),
    ],
)
def test_random_transforms_vary_and_repeat_under_a_seed(image, transform, on_pil):
    source, original, runs = Image.fromarray(image) if on_pil else image, image.copy(), []
    for _ in range(2):
        randomness.reseed(3)
        runs.append(np.stack([transform(source) for _ in range(30)]))
    np.testing.assert_array_equal(*runs)
    assert runs[0].shape == (30, *image.shape) and runs[0].dtype == np.uint8
    assert (runs[0] != runs[0][0]).any()
    np.testing.assert_array_equal(image, original)


def test_random_erasing_paints_one_rectangle():
    hole = vision.RandomErasing(1, (0.25, 0.25), (1, 1))(np.ones((3, 20, 20), "f")) == 0
    assert (hole.sum(), hole.any((0, 1)).sum(), hole.any((0, 2)).sum()) == (300, 10, 10)


@pytest.mark.parametrize(
    "mix", [vision.MixUpBatch(), vision.CutMixBatch(vision.ImageBatchFormat.NCHW), vision.MixUp(6, 1.0)]
)
def test_labels_are_mixed_as_the_pixels_are(mix):
    levels = np.arange(6, dtype="f")
    images, labels = mix(levels.reshape(6, 1, 1, 1) * np.ones((3, 8, 10), "f"), np.eye(6, dtype=np.int32))
    np.testing.assert_allclose(images.mean((1, 2, 3)), labels @ levels, atol=1e-5)
    np.testing.assert_allclose(labels.sum(1), 1, atol=1e-6)
    assert labels.diagonal().min() < 1


def test_boxes_follow_a_random_crop():
    mask = np.zeros((20, 30), np.uint8)
    mask[4:12, 10:19] = 1
    for _ in range(30):
        out, boxes = vision.RandomCropWithBBox((24, 10), 1, True)(mask, np.array([[10, 4, 9, 8]], "f"))
        painted = np.zeros_like(out)
        for x, y, width, height in boxes.astype(int):
            painted[y : y + height, x : x + width] = 1
        np.testing.assert_array_equal(out, painted)


@pytest.mark.parametrize("mode", ["RGB", "RGBA", "L", "P", "1", "F"])
@pytest.mark.parametrize("interpolation", [vision.Inter.NEAREST, vision.Inter.BILINEAR, vision.Inter.BICUBIC])
def test_a_perspective_that_moves_no_point_changes_no_pixel(image, mode, interpolation):
    source, points = Image.fromarray(image).convert(mode), [[2, 1], [24, 3], [25, 17], [1, 18]]
    np.testing.assert_array_equal(vision.Perspective(points, points, interpolation)(source), source)


@pytest.mark.parametrize("seed", range(20))
def test_a_perspective_fills_the_pixels_centred_strictly_inside_its_outline(seed):
    corners = np.array([[0, 0], [24, 0], [24, 20], [0, 20]])
    moved = np.abs(corners - np.random.default_rng(seed).integers(0, 5, (4, 2)))
    result = vision.Perspective(corners.tolist(), moved.tolist(), vision.Inter.NEAREST)(Image.new("L", (24, 20), 255))
    y, x = 2 * np.indices((20, 24)) + 1
    sides = zip(2 * moved, 2 * np.roll(moved, -1, 0), strict=True)
    inside = np.all([(x1 - x0) * (y - y0) > (y1 - y0) * (x - x0) for (x0, y0), (x1, y1) in sides], 0)
    np.testing.assert_array_equal(result, 255 * inside)
