"""`UncertaintyEvaluation`, of 1.x's `nn.probability.toolbox`."""

from __future__ import annotations

import copy
from typing import Any

import numpy as np

from msjax import nn, ops, train
from msjax.base.checks import check_bool, check_choice, check_int, check_type
from msjax.base.errors import bad_value
from msjax.core.tensor import Tensor
from msjax.nn.probability.transforms import places, replace

__all__ = ["UncertaintyEvaluation"]

_DRAWS = 10


class _Epistemic(nn.Cell):
    """The network, with dropout after its first Dense or Conv2d unless it has some."""

    def __init__(self, model: nn.Cell) -> None:
        super().__init__()
        self.had_dropout = any(isinstance(cell, nn.Dropout) for *_, cell in places(model))
        if not self.had_dropout:
            first = next((place for place in places(model) if isinstance(place[2], (nn.Dense, nn.Conv2d))), None)
            if first is None:
                raise bad_value("'model' must hold a Dense, Conv2d or Dropout layer.")
            replace(*first[:2], nn.SequentialCell(first[2], nn.Dropout(p=0.5)))
        self.epi_model = model

    def construct(self, x: Tensor) -> Tensor:
        return self.epi_model(x)


class _Aleatoric(nn.Cell):
    """The network with a second output: the noise's scale on the logits, or in a regression its log variance."""

    def __init__(self, model: nn.Cell, classes: int | None) -> None:
        super().__init__()
        self.classes = classes
        if classes is not None:
            self.ale_model, self.var_layer = model, nn.Dense(classes, classes)
            return
        if not (dense := [place for place in places(model) if isinstance(place[2], nn.Dense)]):
            raise bad_value("the 'model' of a regression must end in a Dense layer.")
        parent, name, last = dense[-1]
        replace(parent, name, nn.Flatten())
        self.ale_model, self.var_layer, self.pred_layer = model, nn.Dense(last.in_channels, last.out_channels), last

    def construct(self, x: Tensor) -> tuple[Tensor, Tensor]:
        y = self.ale_model(x)
        return self.pred_layer(y) if self.classes is None else y, self.var_layer(y)


class _NoisyCrossEntropy(nn.Cell):
    def __init__(self) -> None:
        super().__init__()
        self.entropy = nn.SoftmaxCrossEntropyWithLogits(sparse=True, reduction="mean")

    def construct(self, outputs: tuple[Tensor, Tensor], label: Tensor) -> Tensor:
        logits, scale = outputs
        losses = [self.entropy(logits + noise * scale, label) for noise in ops.standard_normal((_DRAWS,))]
        return ops.stack(losses).mean()


class _GaussianLoss(nn.Cell):
    def construct(self, outputs: tuple[Tensor, Tensor], label: Tensor) -> Tensor:
        mean, log_variance = outputs
        return (ops.exp(-log_variance) * (label - mean) ** 2 + log_variance).mean() / 2


class UncertaintyEvaluation:
    """Estimates how unsure a model is, from copies of it that train for `epochs` when first needed.

    With `save_model`, the two paths are folders for the copies' checkpoints. Without it, a path is a checkpoint to
    load instead of training.
    """

    def __init__(
        self, model: nn.Cell, train_dataset: Any, task_type: str, num_classes: int | None = None, epochs: int = 1,
        epi_uncer_model_path: str | None = None, ale_uncer_model_path: str | None = None, save_model: bool = False,
    ) -> None:  # fmt: skip
        self.epi_model, self.ale_model = copy.deepcopy(check_type("model", model, nn.Cell)), copy.deepcopy(model)
        self.task_type = check_choice("task_type", task_type, ("regression", "classification"))
        self.num_classes = check_int("num_classes", num_classes, 1) if task_type == "classification" else None
        self.epochs, self.save_model = check_int("epochs", epochs, 1), check_bool("save_model", save_model)
        if save_model and None in (epi_uncer_model_path, ale_uncer_model_path):
            raise bad_value("'save_model' needs both 'epi_uncer_model_path' and 'ale_uncer_model_path'.")
        self._dataset, self._paths = train_dataset, {"epi": epi_uncer_model_path, "ale": ale_uncer_model_path}
        self.epi_uncer_model: nn.Cell | None = None
        self.ale_uncer_model: nn.Cell | None = None

    def _fit(self, kind: str, network: nn.Cell, loss: nn.Cell) -> None:
        network.update_parameters_name()
        if (path := self._paths[kind]) is not None and not self.save_model:
            train.load_param_into_net(network, train.load_checkpoint(path))
        elif self._dataset is not None:
            callbacks: list[Any] = [train.LossMonitor()]
            if self.save_model:
                config = train.CheckpointConfig(keep_checkpoint_max=self.epochs)
                callbacks.append(train.ModelCheckpoint(f"checkpoint_{kind}_uncer_model", path, config))
            model = train.Model(network, loss, nn.Adam(network.trainable_params()))
            model.train(self.epochs, self._dataset, callbacks, dataset_sink_mode=False)
        elif kind == "ale":
            raise bad_value("aleatoric uncertainty needs 'train_dataset', or a checkpoint in 'ale_uncer_model_path'.")

    def eval_epistemic_uncertainty(self, eval_data: Tensor) -> np.ndarray:
        """Return the variance of each output over ten passes with dropout."""
        if self.epi_uncer_model is None:
            network = _Epistemic(copy.deepcopy(self.epi_model))
            if not network.had_dropout:
                entropy = nn.SoftmaxCrossEntropyWithLogits(sparse=True, reduction="mean")
                self._fit("epi", network, nn.MSELoss() if self.num_classes is None else entropy)
            self.epi_uncer_model = network
        self.epi_uncer_model.set_train(True)
        return np.var([self.epi_uncer_model(eval_data).asnumpy() for _ in range(_DRAWS)], 0)

    def eval_aleatoric_uncertainty(self, eval_data: Tensor) -> np.ndarray:
        """Return, for each sample, the sum of the squares of a second output that learns the data's noise."""
        if self.ale_uncer_model is None:
            network = _Aleatoric(copy.deepcopy(self.ale_model), self.num_classes)
            self._fit("ale", network, _GaussianLoss() if self.num_classes is None else _NoisyCrossEntropy())
            self.ale_uncer_model = network.set_train(False)
        return np.square(self.ale_uncer_model(eval_data)[1].asnumpy()).sum(1)
