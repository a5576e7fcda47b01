"""Train a convolutional network on handwritten digits. This is plain MindSpore: nothing in it is special to msjax."""

import time

import mindspore as ms
from mindspore import nn
from mindspore.dataset import Dataset
from mindspore.train import LambdaCallback, Model, RunContext
from tqdm import tqdm

BATCH_SIZE = 32


def small_network() -> nn.Cell:
    """For images of 8 by 8."""
    return nn.SequentialCell(
        nn.Conv2d(1, 16, 3),
        nn.BatchNorm2d(16),
        nn.ReLU(),
        nn.Conv2d(16, 32, 3),
        nn.ReLU(),
        nn.MaxPool2d(2, 2),
        nn.Flatten(),
        nn.Dropout(p=0.2),
        nn.Dense(32 * 4 * 4, 10),
    )


def lenet5() -> nn.Cell:
    """For images of 28 by 28."""
    return nn.SequentialCell(
        nn.Conv2d(1, 6, 5, pad_mode="same", has_bias=True),
        nn.ReLU(),
        nn.MaxPool2d(2, 2),
        nn.Conv2d(6, 16, 5, pad_mode="valid", has_bias=True),
        nn.ReLU(),
        nn.MaxPool2d(2, 2),
        nn.Flatten(),
        nn.Dense(16 * 5 * 5, 120),
        nn.ReLU(),
        nn.Dense(120, 84),
        nn.ReLU(),
        nn.Dense(84, 10),
    )


def fit(model: Model, training: Dataset) -> None:
    epochs = 10 if len(training) < 10_000 else 2
    batches = training.batch(min(BATCH_SIZE, len(training)), drop_remainder=True)  # so that the step compiles once
    with tqdm(total=epochs * len(batches), desc="training", unit="step") as progress:

        def show(run: RunContext) -> None:
            progress.set_postfix(loss=f"{float(run.original_args().net_outputs):.3f}", refresh=False)
            progress.update()

        model.train(epochs, batches, LambdaCallback(on_train_step_end=show), dataset_sink_mode=False)


def main(training: Dataset, test: Dataset) -> None:
    start = time.perf_counter()
    ms.set_context(mode=ms.GRAPH_MODE)
    ms.set_seed(0)
    network = small_network() if training.output_shapes()[0][-1] == 8 else lenet5()
    optimizer = nn.Adam(network.trainable_params(), learning_rate=2e-3)
    model = Model(network, nn.CrossEntropyLoss(), optimizer, metrics={"accuracy"})
    fit(model, training)
    score = model.eval(test.batch(1000))["accuracy"]
    print(f"device: {ms.get_context('device_target')}")
    print(f"time: {time.perf_counter() - start:.1f} s")
    print(f"test accuracy: {score:.1%} on {len(test)} images")
