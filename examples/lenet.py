"""Train LeNet-5 on MNIST, with a checkpoint after each epoch. Run it again, and it resumes from the latest one."""

import argparse
from pathlib import Path

import mindspore as ms
from mindspore import Tensor, nn
from mindspore.dataset import Dataset, MnistDataset, transforms, vision
from mindspore.train import CheckpointConfig, LossMonitor, Model, ModelCheckpoint


class LeNet5(nn.Cell):
    def __init__(self) -> None:
        super().__init__()
        self.conv1 = nn.Conv2d(1, 6, 5, pad_mode="valid")
        self.conv2 = nn.Conv2d(6, 16, 5, pad_mode="valid")
        self.fc1 = nn.Dense(16 * 5 * 5, 120)
        self.fc2 = nn.Dense(120, 84)
        self.fc3 = nn.Dense(84, 10)
        self.relu, self.pool, self.flatten = nn.ReLU(), nn.MaxPool2d(2, 2), nn.Flatten()

    def construct(self, x: Tensor) -> Tensor:
        x = self.pool(self.relu(self.conv1(x)))
        x = self.pool(self.relu(self.conv2(x)))
        x = self.relu(self.fc1(self.flatten(x)))
        return self.fc3(self.relu(self.fc2(x)))


def digits(folder: Path, usage: str, workers: int | None) -> Dataset:
    """Read the idx files in `folder`, or in its subfolder "train" or "test"."""
    home = folder / usage if (folder / usage).is_dir() else folder
    rows = MnistDataset(str(home), usage, shuffle=usage == "train", num_parallel_workers=workers)
    prepare = [vision.Resize((32, 32)), vision.Normalize([33.3], [78.6]), vision.HWC2CHW()]
    rows = rows.map(prepare, "image", num_parallel_workers=workers)
    return rows.map(transforms.TypeCast(ms.int32), "label", num_parallel_workers=workers)


def resume(model: Model, folder: Path) -> int:
    """Load the newest checkpoint's weights and optimizer state, and return how many epochs it had finished."""
    newest = max(folder.glob("lenet*.ckpt"), key=lambda path: path.stat().st_mtime_ns, default=None)
    if newest is None:
        return 0
    saved = ms.load_checkpoint(str(newest))
    finished = int(saved.pop("epoch_num"))
    ms.load_param_into_net(model.train_network, saved)
    print(f"resuming after epoch {finished}, from {newest}")
    return finished


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of MNIST's four idx files")
    parser.add_argument("--checkpoints", type=Path, default=Path("checkpoints"), metavar="DIR")
    parser.add_argument("--epochs", type=int, default=5, help="in all, those of earlier runs included")
    parser.add_argument("--batch-size", type=int, default=32)
    parser.add_argument("--threads", type=int, help="for MindSpore's runtime and for each stage of the dataset")
    args = parser.parse_args()
    if not args.data.is_dir():
        parser.error(f"{args.data} is not a folder. Give the folder that holds MNIST's idx files.")

    ms.set_context(mode=ms.GRAPH_MODE)
    if args.threads:
        ms.set_context(runtime_num_threads=args.threads)
    ms.set_seed(0)
    training = digits(args.data, "train", args.threads).batch(args.batch_size, drop_remainder=True)
    test = digits(args.data, "test", args.threads).batch(100)
    network = LeNet5()
    model = Model(network, nn.CrossEntropyLoss(), nn.Adam(network.trainable_params(), 1e-3), metrics={"accuracy"})

    finished = resume(model, args.checkpoints)
    if finished < args.epochs:
        steps = training.get_dataset_size()
        config = CheckpointConfig(save_checkpoint_steps=steps, keep_checkpoint_max=2, append_info=["epoch_num"])
        callbacks = [LossMonitor(steps), ModelCheckpoint("lenet", str(args.checkpoints), config)]
        model.train(args.epochs, training, callbacks, dataset_sink_mode=False, initial_epoch=finished)
    print(f"test accuracy: {model.eval(test, dataset_sink_mode=False)['accuracy']:.1%}")


if __name__ == "__main__":
    main()
