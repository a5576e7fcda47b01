# Written by `python3 dev.py stubs`.
# mypy: ignore-errors
from . import cifar100_to_mr as cifar100_to_mr, cifar10_to_mr as cifar10_to_mr, csv_to_mr as csv_to_mr, imagenet_to_mr as imagenet_to_mr, mnist_to_mr as mnist_to_mr, tfrecord_to_mr as tfrecord_to_mr
from msjax.dataset.converters import *
from . import cifar100_to_mr as cifar100_to_mr, cifar10_to_mr as cifar10_to_mr, csv_to_mr as csv_to_mr, imagenet_to_mr as imagenet_to_mr, mnist_to_mr as mnist_to_mr, tfrecord_to_mr as tfrecord_to_mr
