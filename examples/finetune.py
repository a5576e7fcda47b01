"""Fine-tune a mindcv model on a folder with one subfolder of images for each class. Needs `pip install mindcv`."""

import argparse
from pathlib import Path

import mindcv
import mindspore as ms
from mindspore import nn
from mindspore.dataset import Dataset, ImageFolderDataset, vision
from mindspore.train import LossMonitor, Model

MEAN, STD = [123.675, 116.28, 103.53], [58.395, 57.12, 57.375]  # of ImageNet, which published weights expect


def prepared(rows: Dataset, side: int, training: bool) -> Dataset:
    if training:
        crop = [vision.RandomResizedCrop(side, scale=(0.5, 1.0)), vision.RandomHorizontalFlip()]
    else:
        crop = [vision.Resize(side * 8 // 7), vision.CenterCrop(side)]
    return rows.map([vision.Decode(), *crop, vision.Normalize(MEAN, STD), vision.HWC2CHW()], "image")


def load_backbone(network: nn.Cell, path: Path) -> None:
    """Load each saved weight that fits. A classifier for another number of classes does not, and starts afresh."""
    saved, own = ms.load_checkpoint(str(path)), network.parameters_dict()
    fitting = {name: saved[name] for name in own if name in saved and saved[name].shape == own[name].shape}
    if len(fitting) < len(own) / 2:
        raise SystemExit(f"{path} has only {len(fitting)} of this model's {len(own)} weights. Give its own --model.")
    for name, value in fitting.items():
        own[name].set_data(value)
    print(f"loaded {len(fitting)} of {len(own)} weights; new: {[name for name in own if name not in fitting]}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("images", type=Path, help="a fifth of them are held out to measure accuracy")
    parser.add_argument("--model", default="resnet18", help="a name from mindcv.list_models()")
    parser.add_argument("--checkpoint", type=Path, help="weights to start from; without it they are random")
    parser.add_argument("--output", type=Path, default=Path("finetuned.ckpt"))
    parser.add_argument("--epochs", type=int, default=3)
    parser.add_argument("--batch-size", type=int, default=32)
    parser.add_argument("--image-size", type=int, default=224)
    parser.add_argument("--learning-rate", type=float, default=0.01)
    args = parser.parse_args()
    if not args.images.is_dir():
        parser.error(f"{args.images} is not a folder. Give one that has a subfolder of images for each class.")
    if not mindcv.is_model(args.model):
        parser.error(f"mindcv has no model named {args.model!r}. See mindcv.list_models().")

    ms.set_context(mode=ms.GRAPH_MODE)
    ms.set_seed(0)
    folder = ImageFolderDataset(str(args.images), shuffle=False)
    classes = folder.get_class_indexing()
    if folder.get_dataset_size() < 5:
        parser.error(f"{args.images} has {folder.get_dataset_size()} images, but holding out a fifth takes 5 or more.")
    training, held_out = folder.split([0.8, 0.2])
    rows = training.get_dataset_size()
    training = prepared(training.shuffle(rows), args.image_size, True)
    training = training.batch(min(args.batch_size, rows), drop_remainder=True)
    held_out = prepared(held_out, args.image_size, False).batch(args.batch_size)

    network = mindcv.create_model(args.model, num_classes=len(classes))
    if args.checkpoint:
        load_backbone(network, args.checkpoint)
    steps = training.get_dataset_size()
    rates = nn.cosine_decay_lr(0.0, args.learning_rate, steps * args.epochs, steps, args.epochs)
    optimizer = nn.Momentum(network.trainable_params(), rates, momentum=0.9, weight_decay=1e-4)
    model = Model(network, mindcv.create_loss("CE", label_smoothing=0.1), optimizer, metrics={"accuracy"})
    model.train(args.epochs, training, LossMonitor(steps), dataset_sink_mode=False)

    args.output.parent.mkdir(parents=True, exist_ok=True)
    ms.save_checkpoint(network, str(args.output))
    print(f"saved {args.output}, for the classes {classes}")
    print(f"held-out accuracy: {model.eval(held_out, dataset_sink_mode=False)['accuracy']:.1%}")


if __name__ == "__main__":
    main()
