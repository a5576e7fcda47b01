import colorsys

import numpy as np

from msjax import ops
from tests.ops.opinfo import OpInfo, Sample, primitive, uniform

IMAGE = uniform(0.1, 0.9, 1, 3, 4, 3)
EDGES = np.array([[[[0.0, 0, 0], [0.5, 0.5, 0.5], [1, 1, 0], [1, 0, 1], [0, 1, 1], [1, 0, 0]]]])


def each_pixel(convert):
    return lambda image, *args: np.apply_along_axis(lambda pixel: np.array(convert(*pixel, *args), float), -1, image)


def turned(red, green, blue, delta):
    hue, saturation, value = colorsys.rgb_to_hsv(red, green, blue)
    return colorsys.hsv_to_rgb((hue + delta) % 1, saturation, value)


def saturated(red, green, blue, scale):
    hue, saturation, value = colorsys.rgb_to_hsv(red, green, blue)
    return colorsys.hsv_to_rgb(hue, np.clip(saturation * scale, 0, 1), value)


RECORDS = [
    OpInfo(primitive(ops.RGBToHSV), each_pixel(colorsys.rgb_to_hsv), [Sample(IMAGE), Sample(EDGES)]),
    OpInfo(primitive(ops.HSVToRGB), each_pixel(colorsys.hsv_to_rgb), [Sample(IMAGE), Sample(EDGES)]),
    OpInfo(
        primitive(ops.AdjustHue),
        each_pixel(turned),
        [Sample(IMAGE, np.array(0.2)), Sample(EDGES, np.array(-0.7)), Sample(IMAGE * 255, np.array(1.3))],
    ),
    OpInfo(
        primitive(ops.AdjustSaturation),
        each_pixel(saturated),
        [Sample(IMAGE, np.array(1.5)), Sample(EDGES, np.array(0.25))],
    ),
]
