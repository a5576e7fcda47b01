"""Unusual image files. MindSpore 2.10 decodes each of these to the pixels that are expected here."""

import io
import os
import struct
import zlib

import numpy as np
import pytest
from PIL import Image

from msjax.dataset import vision


def saved(image, kind, **options):
    file = io.BytesIO()
    (Image.fromarray(image) if isinstance(image, np.ndarray) else image).save(file, kind, **options)
    return file.getvalue()


def chunk(kind, body, damage=0):
    return struct.pack(">I", len(body)) + kind + body + struct.pack(">I", zlib.crc32(kind + body) ^ damage)


@pytest.fixture
def pixels(rng):
    return rng.integers(256, size=(64, 48, 3), dtype=np.uint8)


@pytest.fixture
def read(tmp_path):
    def through_a_file(data):
        (tmp_path / "image").write_bytes(data)
        return vision.read_image(tmp_path / "image")

    return through_a_file


@pytest.mark.parametrize(
    "extra",
    [
        lambda: chunk(b"iCCP", b"name\0\0" + zlib.compress(bytes(3 << 20))),
        lambda: chunk(b"iTXt", b"name\0\1\0\0\0" + zlib.compress(b"x" * (3 << 20))),
        lambda: chunk(b"prVt", bytes(9 << 20)) + chunk(b"gAMA", b"\0\1\0\0") + chunk(b"prVt", bytes(9 << 20)),
        lambda: chunk(b"tEXt", b"name\0text", damage=1),
        lambda: chunk(b"pHYs", b"?"),
        lambda: chunk(b"acTL", bytes(8)),
    ],
)
def test_a_pngs_metadata_does_not_matter(pixels, read, extra):
    data = saved(pixels, "PNG")
    data = data[:33] + extra() + data[33:]
    np.testing.assert_array_equal(vision.Decode()(data), pixels)
    np.testing.assert_array_equal(read(data), pixels)


def test_pillows_limit_on_metadata_is_not_called_damage(pixels):
    data = saved(pixels, "PNG", icc_profile=bytes(3 << 20))
    with pytest.raises(RuntimeError, match="past Pillow's limit"):
        vision.Decode(to_pil=True)(data)


def test_an_animated_png_gives_its_still_picture(pixels):
    frames = [Image.fromarray(pixels // 2), Image.fromarray(pixels // 3)]
    data = saved(pixels, "PNG", save_all=True, default_image=True, append_images=frames)
    np.testing.assert_array_equal(vision.Decode()(data), pixels)


@pytest.mark.parametrize("mode", ["RGB", "L", "CMYK"])
def test_a_jpeg_that_lacks_its_end(pixels, read, mode):
    data = saved(Image.fromarray(pixels).convert(mode), "JPEG")
    whole = vision.Decode()(data)
    np.testing.assert_allclose(whole, Image.open(io.BytesIO(data)).convert("RGB"), atol=1)
    np.testing.assert_array_equal(vision.Decode()(data[:-2]), whole)
    np.testing.assert_array_equal(vision.Decode()(data[:-40])[:47], whole[:47])
    np.testing.assert_array_equal(read(data[: len(data) * 2 // 3])[:15], read(data)[:15])
    for cut in range(200, len(data) * 2 // 3, 7):
        with pytest.raises(RuntimeError, match="cut short"):
            vision.Decode()(data[:cut])


def test_cmyk_is_inverted_only_with_adobes_marker():
    data = saved(Image.new("CMYK", (8, 8), (200, 100, 50, 204)), "JPEG", quality=100)
    start = data.index(b"\xff\xee")
    assert vision.Decode()(data)[0, 0].tolist() == [11, 31, 41]
    assert vision.Decode()(data[: start + 16] + b"\0\xff" + data[start + 16 :])[0, 0].tolist() == [11, 31, 41]
    assert vision.Decode()(data[:start] + data[start + 16 :])[0, 0].tolist() == [160, 80, 40]


@pytest.mark.parametrize("kind", ["PNG", "TIFF"])
def test_16_bit_grey(read, kind):
    values = [0, 3, 255, 1000]
    data = saved(np.uint16([values]), kind)
    assert np.asarray(vision.Decode(to_pil=True)(data))[0, :, 0].tolist() == [0, 3, 255, 255]
    assert vision.Decode()(data)[0, :, 0].tolist() == [0, 0, 0, 3]
    assert read(data).ravel().tolist() == values


def test_read_image_gives_no_alpha(pixels, read):
    np.testing.assert_array_equal(read(saved(np.dstack([pixels, pixels[..., 0]]), "PNG")), pixels)


def test_a_format_that_pillow_lacks():
    assert vision.Decode()(b"P7\nWIDTH 1\nHEIGHT 1\nDEPTH 1\nMAXVAL 255\nENDHDR\n\x09").tolist() == [[[9, 9, 9]]]


def test_pillows_limit_on_pixels_binds_only_pillow(pixels, monkeypatch):
    files = saved(pixels, "PNG"), saved(Image.fromarray(pixels).convert("CMYK"), "JPEG")
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", 100)
    for data in files:
        assert vision.Decode()(data).shape == pixels.shape
        with pytest.raises(RuntimeError, match="MAX_IMAGE_PIXELS"):
            vision.Decode(to_pil=True)(data)


def test_a_large_image_decodes_and_a_larger_is_refused(read):
    def png(side, rows):
        header = chunk(b"IHDR", struct.pack(">2I5B", side, side, 1, 0, 0, 0, 0))
        body = chunk(b"IDAT", zlib.compress(bytes(rows * (1 + side // 8)), 1))
        return b"\x89PNG\r\n\x1a\n" + header + body + chunk(b"IEND", b"")

    assert read(png(12000, 12000)).shape == (12000, 12000, 1)
    with pytest.raises(RuntimeError, match="past the limit"):
        vision.Decode()(png(40000, 1))


@pytest.mark.skipif(os.name == "nt", reason="Windows has no such modes")
def test_written_images_are_private(pixels, tmp_path):
    vision.write_png(tmp_path / "a.png", pixels)
    assert (tmp_path / "a.png").stat().st_mode & 0o777 == 0o600
