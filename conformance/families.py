#!/usr/bin/env python3
"""Build the smallest model of each family of mindcv 0.3.0, unmodified, and train it for one step.

    pip install mindcv==0.3.0
    python families.py [--graph] [--trace-only] [FAMILY ...]

A family passes if its loss and its weights are finite after the step, and its first and last weights have changed.
Each runs in a process of its own, at a batch of 2. With --graph, set MSJAX_STRICT_GRAPH=1 to forbid eager fallback.
"""

import argparse
import multiprocessing
import sys
import time
import traceback
from concurrent.futures import ProcessPoolExecutor

import mindcv
import mindspore as ms
import numpy as np
from mindspore import nn

CLASSES = 16

# Each family's smallest model, and the side of its images: 32 unless the model needs more. At 32, HRNet normalises
# over two values in many layers, and its gradients overflow.
FAMILIES = {
    "bit": ("BiT_resnet50", 32),
    "cait": ("cait_xxs24_224", 224),
    "cmt": ("cmt_tiny", 160),
    "coat": ("coat_lite_tiny", 224),
    "convit": ("convit_tiny", 224),
    "convnext": ("convnextv2_atto", 32),
    "crossvit": ("crossvit_9", 240),
    "densenet": ("densenet121", 32),
    "dpn": ("dpn92", 32),
    "edgenext": ("edgenext_xx_small", 32),
    "efficientnet": ("efficientnet_b0", 32),
    "ghostnet": ("ghostnet_050", 32),
    "googlenet": ("googlenet", 32),
    "halonet": ("halonet_50t", 256),
    "hrnet": ("hrnet_w32", 96),
    "inceptionv3": ("inception_v3", 299),
    "inceptionv4": ("inception_v4", 75),
    "mae": ("mae_b_16_224_finetune", 224),
    "mixnet": ("mixnet_s", 32),
    "mlpmixer": ("mlp_mixer_s_p32", 224),
    "mnasnet": ("mnasnet_050", 32),
    "mobilenetv1": ("mobilenet_v1_025", 32),
    "mobilenetv2": ("mobilenet_v2_035_96", 32),
    "mobilenetv3": ("mobilenet_v3_small_075", 32),
    "mobilevit": ("mobilevit_xx_small", 64),
    "nasnet": ("nasnet_a_4x1056", 224),
    "pit": ("pit_ti", 224),
    "pnasnet": ("pnasnet", 32),
    "poolformer": ("poolformer_s12", 32),
    "pvt": ("pvt_tiny", 224),
    "pvtv2": ("pvt_v2_b0", 32),
    "regnet": ("regnet_x_200mf", 32),
    "repmlp": ("repmlp_t224", 224),
    "repvgg": ("repvgg_a0", 32),
    "res2net": ("res2net50", 32),
    "resnest": ("resnest14", 32),
    "resnet": ("resnet18", 32),
    "resnetv2": ("resnetv2_50", 32),
    "rexnet": ("rexnet_09", 32),
    "senet": ("seresnet18", 32),
    "shufflenetv1": ("shufflenet_v1_g3_05", 32),
    "shufflenetv2": ("shufflenet_v2_x0_5", 32),
    "sknet": ("skresnet18", 32),
    "squeezenet": ("squeezenet1_1", 32),
    "swintransformer": ("swin_tiny", 224),
    "swintransformerv2": ("swinv2_tiny_window8", 256),
    "vgg": ("vgg11", 224),
    "visformer": ("visformer_tiny", 224),
    "vit": ("vit_b_32_224", 224),
    "volo": ("volo_d1", 224),
    "xception": ("xception", 32),
    "xcit": ("xcit_tiny_12_p16_224", 224),
}


def train_once(family: str, graph: bool, trace_only: bool) -> str:
    """Return a summary of the step, or raise what was wrong with it."""
    ms.set_context(mode=ms.GRAPH_MODE if graph else ms.PYNATIVE_MODE, runtime_num_threads=1)
    ms.set_seed(0)
    name, side = FAMILIES[family]
    net = mindcv.create_model(name, num_classes=CLASSES)
    weights = net.trainable_params()
    loss_fn = mindcv.create_loss("CE", aux_factor=0.4)  # it takes Inception's second output too
    step = nn.TrainOneStepCell(nn.WithLossCell(net, loss_fn), nn.SGD(weights, 0.1)).set_train()
    images = ms.Tensor(np.random.default_rng(0).standard_normal((2, 3, side, side), np.float32))
    labels = ms.Tensor([3, 11], ms.int32)
    if trace_only:
        step.compile(images, labels)
        return "traced"
    before = [weight.asnumpy().copy() for weight in weights]
    loss = float(step(images, labels))
    broken = [weight.name for weight in weights if not np.isfinite(weight.asnumpy()).all()]
    if broken or not np.isfinite(loss):
        raise ArithmeticError(f"the loss is {loss}, and {len(broken)} weights are not finite: {broken[:3]}")
    changed = [not np.array_equal(old, weight.asnumpy()) for old, weight in zip(before, weights, strict=True)]
    summary = f"loss {loss:.3f}, {sum(changed)} of {len(weights)} weights changed"
    if not (changed[0] and changed[-1]):
        raise ArithmeticError(f"{summary}, but not both of {weights[0].name} and {weights[-1].name}")
    return summary


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("families", nargs="*", metavar="FAMILY")
    parser.add_argument("--graph", action="store_true", help="run in GRAPH_MODE")
    parser.add_argument("--trace-only", action="store_true", help="trace the step, but neither compile nor run it")
    parser.add_argument("--tb", action="store_true", help="show tracebacks")
    args = parser.parse_args()
    families, passed = args.families or mindcv.list_modules(), 0
    if unknown := sorted(set(families) - set(FAMILIES)):
        parser.error(f"no model is listed for {unknown}. The families are {', '.join(FAMILIES)}.")
    for family in families:
        start = time.perf_counter()
        try:
            # Importing mindcv makes Tensors, after which a fork is not safe.
            with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
                outcome = process.submit(train_once, family, args.graph, args.trace_only).result()
            passed += 1
        except Exception as failure:
            outcome = f"FAILED, {type(failure).__name__}: {failure}"[:300]
            if args.tb:
                traceback.print_exc()
        print(f"{family:18}{FAMILIES[family][0]:24}{time.perf_counter() - start:6.1f} s  {outcome}", flush=True)
    print(f"{passed} of {len(families)} families {'trace' if args.trace_only else 'train'}")
    return 0 if passed == len(families) else 1


if __name__ == "__main__":
    sys.exit(main())
