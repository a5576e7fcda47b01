"""MindSpore's many module paths, and the modules of msjax whose names each one offers."""

from __future__ import annotations

_OPS, _NN = ("msjax.ops", "msjax.compat.data_queue", "msjax.compat.overflow", "msjax.compat.collectives"), ("msjax.nn",)
_FUNCTIONS = (*_OPS, "msjax.compat.mint_names")
_GENERATED = ("msjax.compat.generated", "msjax.compat.seeded", *_FUNCTIONS, "msjax.ops.nn.paged_attention")
_LAYERS = (*_NN, "msjax.compat.layers", "msjax.nn.layers.recurrent")
_DATA = ("msjax.dataset", "msjax.compat.data_names")
_CONTEXT = ("msjax.runtime.context", "msjax.runtime.parallel_context")
_PARALLEL = (
    "msjax.communication.parallel", "msjax.runtime.parallel_context", "msjax.core.sharding", "msjax.compat.parallel",
    "msjax.train.checkpoint.distributed", "msjax.train.checkpoint.strategy_files",
)  # fmt: skip
_TRANSFORMER = (
    "msjax.nn.transformer", *(f"msjax.nn.transformer.{name}" for name in ("configs", "inputs", "layers", "stacks")),
    "msjax.compat.validator",
)  # fmt: skip
_TRANSFORMER_FILES = "layers loss moe op_parallel_config transformer"
_METRIC_FILES = "metrics metrics.metric metrics.accuracy metrics.error metrics.fbeta metrics.loss metrics.topk"


def _each(parent: str, children: str, sources: tuple[str, ...]) -> dict[str, tuple[str, ...]]:
    return {f"{parent}.{child}": sources for child in children.split()}


# From the path after "mindspore" to its sources. The first source that has a name wins.
# After a change here, run `python3 dev.py stubs`.
MODULES: dict[str, tuple[str, ...]] = {
    "": (
        "msjax",
        "msjax.compat.parameter_server",
        "msjax.compat.top_level",
        "msjax.compat.symbol",
        "msjax.compat.function",
    ),
    ".context": (*_CONTEXT, "msjax.compat.parameter_server"),
    **_each(".communication", "management _comm_helper", ("msjax.communication",)),
    ".communication": ("msjax.communication",),
    ".communication.comm_func": ("msjax.communication.comm_func",),
    ".mint.distributed": ("msjax.communication.distributed",),
    **_each(".mint.distributed", "distributed", ("msjax.communication.distributed",)),
    ".parallel": _PARALLEL,
    **_each(".parallel", "_utils _auto_parallel_context _cost_model_context algo_parameter_config shard", _PARALLEL),
    **_each(".parallel", "checkpoint_convert checkpoint_transform function transform_safetensors", _PARALLEL),
    ".parallel.auto_parallel": ("msjax.nn.training.auto_parallel",),
    ".parallel.nn": ("msjax.nn.training.micro_batches", "msjax.compat.parallel", "msjax.nn.transformer"),
    ".ops.operations.comm_ops": (*_OPS, "msjax.communication"),
    ".nn.wrap.grad_reducer": _NN,
    ".dtype": ("msjax.dtype",),
    ".onnx": ("msjax.onnx",),
    ".onnx.onnx_export": ("msjax.onnx",),
    ".common": ("msjax", "msjax.compat.function"),
    ".common._grad_function": ("msjax.compat.function", "msjax.core.tensor"),
    ".common._stub_tensor": ("msjax.compat.internals",),
    ".common.np_dtype": ("msjax.compat.numpy_dtypes",),
    ".common.dtype": ("msjax.dtype",),
    ".common.initializer": ("msjax.core.initializer", "msjax.compat.initializers", "msjax"),
    ".common.hook_handle": ("msjax.nn.cell.hooks",),
    ".common.sparse_tensor": ("msjax.core.sparse", "msjax.compat.internals"),
    **_each(".common", "tensor parameter generator mutable jit_config", ("msjax",)),
    **_each(".common", "recompute _register_for_recompute", ("msjax", "msjax.compat.recomputing")),
    ".common.symbol": ("msjax.compat.symbol",),
    ".common.seed": ("msjax", "msjax.compat.operator_seeds"),
    ".version": ("msjax.base.versions",),
    ".profiler": ("msjax.profiler",),
    **_each(".profiler", "profiler profiling", ("msjax.profiler",)),
    **_each("", "hal runtime", ("msjax.compat.hardware.hal", "msjax.compat.hardware.streams")),
    ".device_context": ("msjax.compat.hardware",),
    **_each(".device_context", "cpu cpu.op_tuning", ("msjax.compat.hardware.cpu",)),
    **_each(".device_context", "gpu gpu.op_precision gpu.op_tuning", ("msjax.compat.hardware.gpu",)),
    **_each(
        ".device_context",
        "ascend ascend.op_debug ascend.op_precision ascend.op_tuning",
        ("msjax.compat.hardware.ascend",),
    ),
    ".common.api": ("msjax", "msjax.compat.internals", "msjax.compat.executor"),
    "._c_expression": ("msjax.compat.native",),
    "._c_expression.amp": ("msjax.compat.native",),
    "._c_expression.typing": ("msjax.compat.dtype_classes", "msjax.dtype"),
    ".log": ("msjax.log", "msjax.compat.training"),
    **_each("", "utils utils.dlpack", ("msjax.core.tensor",)),
    ".log.logging": ("logging",),
    ".ops": _OPS,
    **_each(".ops", "communication function.comm_func", ("msjax.compat.collectives",)),
    ".ops._primitive_cache": ("msjax.compat.internals",),
    **_each(".ops", "_grad _grad.grad_base _grad_experimental _grad_experimental.grad_base", _OPS),
    **_each(".ops", "functional function composite", _OPS),
    # `ops.P` and `dataset.ds` are imports in MindSpore's own files, which programs import in turn.
    **_each(".ops", "operations P", ("msjax.compat.operations", *_OPS)),
    ".ops.primitive": (*_OPS, "msjax.compat.internals"),
    ".ops.auto_generate": _GENERATED,
    **_each(".ops.auto_generate", "gen_ops_def gen_ops_prim", _GENERATED),
    **_each(
        ".ops.operations",
        "array_ops control_ops custom_ops debug_ops image_ops inner_ops linalg_ops manually_defined math_ops nn_ops "
        "manually_defined.ops_def other_ops random_ops rl_ops spectral_ops _grad_ops _quant_ops "
        "_rl_inner_ops _sequence_ops",
        (*_OPS, "msjax.compat.operations", "msjax.compat.seeded"),
    ),
    ".ops.operations.sparse_ops": (
        *_OPS,
        *(f"msjax.ops.sparse.{family}_operators" for family in ("coordinate", "matrix", "segment")),
        "msjax.compat.operations",
    ),
    ".ops.operations._inner_ops": ("msjax.ops.array.inner_arrays", *_OPS, "msjax.compat.operations"),
    **_each(
        ".ops.function",
        "array_func clip_func debug_func fft_func grad image_func linalg_func math_func other_func "
        "parameter_func sparse_func sparse_unary_func spectral_func vmap_func",
        _FUNCTIONS,
    ),
    ".ops.function.grad.grad_func": (*_FUNCTIONS, "msjax.compat.function"),
    ".ops.function.nn_func": (*_FUNCTIONS, "msjax.compat.layers"),
    ".ops.function.random_func": (*_FUNCTIONS, "msjax.compat.operator_seeds", "msjax.compat.internals"),
    **_each(".ops.composite", "array_ops base clip_ops math_ops random_ops", _OPS),
    ".dataset": _DATA,
    ".dataset.core.validator_helpers": ("msjax.compat.data_names",),
    **_each("", "_c_dataengine dataset.core.datatypes", ("msjax.compat.data_engine",)),
    ".dataset.context": _CONTEXT,
    **_each(".dataset", "callback callback.ds_callback core ds engine", _DATA),
    **_each(".dataset", "config core.config engine.config", ("msjax.dataset.config",)),
    **_each(".dataset", "samplers engine.samplers", ("msjax.dataset.samplers",)),
    **_each(
        ".dataset.engine",
        "datasets datasets_audio datasets_standard_format datasets_text datasets_user_defined datasets_vision "
        "graphdata serializer_deserializer",
        _DATA,
    ),
    ".dataset.engine.iterators": (*_DATA, "msjax.dataset.iterators"),
    ".mindrecord": ("msjax.mindrecord", "msjax.dataset.converters"),
    **_each(
        ".mindrecord.tools",
        "cifar10_to_mr cifar100_to_mr csv_to_mr imagenet_to_mr mnist_to_mr tfrecord_to_mr",
        ("msjax.dataset.converters",),
    ),
    ".mindrecord.tools": ("msjax.dataset.converters",),
    **_each(".mindrecord", "common common.exceptions filereader filewriter", ("msjax.mindrecord",)),
    ".numpy": ("msjax.numpy",),
    ".numpy.fft": ("msjax.numpy.fft",),
    **_each(".numpy", "array_creations array_ops dtypes logic_ops math_ops", ("msjax.numpy",)),
    ".scipy": ("msjax.scipy",),
    ".scipy.fft": ("msjax.scipy.fft",),
    ".scipy.linalg": ("msjax.scipy.linalg",),
    **_each(".scipy", "ops ops_wrapper", ("msjax.scipy.ops",)),
    ".scipy.optimize": ("msjax.scipy.optimize",),
    **_each(".scipy.optimize", "line_search linear_sum_assignment minimize", ("msjax.scipy.optimize",)),
    ".scipy.sparse": ("msjax.scipy.sparse",),
    ".scipy.sparse.linalg": ("msjax.scipy.sparse.linalg",),
    ".scipy.utils": ("msjax.compat.scipy_names",),
    ".mint": ("msjax.mint",),
    ".mint.nn": ("msjax.mint.nn",),
    **_each(".mint", "functional nn.functional", ("msjax.mint.nn.functional",)),
    ".mint.linalg": ("msjax.mint.linalg",),
    ".mint.special": ("msjax.mint.special",),
    ".mint.optim": ("msjax.mint.optim",),
    **_each(".mint.optim", "adam adamw sgd", ("msjax.mint.optim",)),
    ".experimental": ("msjax.experimental",),
    ".experimental.optim": ("msjax.experimental.optim",),
    ".experimental.optim.lr_scheduler": ("msjax.experimental.optim.lr_scheduler", "msjax.experimental.optim"),
    **_each(
        ".experimental.optim",
        "optimizer adadelta adagrad adam adamax asgd nadam radam rmsprop rprop sgd",
        ("msjax.experimental.optim",),
    ),
    ".experimental.optim.adamw": ("msjax.experimental.optim", "msjax.experimental.optim.adam"),
    "._checkparam": ("msjax.compat.validator",),
    **_each("", "nn.transformer parallel._transformer", ("msjax.nn.transformer",)),
    **_each(".nn.transformer", _TRANSFORMER_FILES, _TRANSFORMER),
    **_each(".parallel._transformer", _TRANSFORMER_FILES, _TRANSFORMER),
    **_each(".parallel.nn", _TRANSFORMER_FILES, ("msjax.nn.transformer",)),
    ".nn.layer.quant": ("msjax.nn.quantization.observers", *_NN),
    ".compression": ("msjax.nn.quantization",),
    **_each(".compression", "common common.constant", ("msjax.dtype",)),
    **_each(".compression", "quant quant.qat quant.quant_utils quant.quantizer", ("msjax.nn.quantization.conversion",)),
    ".nn.layer.flash_attention": ("msjax.nn.layers.flash_attention",),
    ".boost": ("msjax.nn.boost",),
    **_each(
        ".boost",
        "adasum base boost boost_cell_wrapper grad_accumulation grad_freeze less_batch_normalization",
        ("msjax.nn.boost",),
    ),
    "._extends": ("msjax.nn.cell.decorators",),
    "._extends.parse": ("msjax.compat.compiler_options",),
    ".amp": ("msjax.nn.amp.levels",),
    **_each(".train", "amp loss_scale_manager", ("msjax.nn.amp.levels", "msjax.compat.training")),
    **_each(".train", "train_thor train_thor.convert_utils train_thor.model_thor", ("msjax.train.thor",)),
    ".train.train_thor.dataset_helper": ("msjax.train.feeding",),
    ".train": ("msjax.train", "msjax", "msjax.compat.request_exit"),
    # Programs also import from these two whatever MindSpore's own files happen to import.
    ".train.model": ("msjax.train", "msjax"),
    ".train.serialization": ("msjax.train", "msjax.train.checkpoint.restoring", "msjax.compat.checkpoints", "msjax"),
    ".train.serialization.context": _CONTEXT,
    ".train._utils": ("msjax.train.checkpoint.disk",),
    ".train.dataset_helper": ("msjax.train.feeding",),
    ".train.node_strategy_pb2": ("msjax.train.checkpoint.strategy_files",),
    ".train.summary_pb2": ("msjax.train.mindspore_events",),
    ".train.callback": ("msjax.train.callback", "msjax.compat.training", "msjax.compat.request_exit"),
    **_each(
        ".train.callback",
        "_backup_and_restore _callback _checkpoint _early_stop _history _lambda_callback _loss_monitor "
        "_lr_scheduler_callback _reduce_lr_on_plateau _summary_collector _time_monitor",
        ("msjax.train.callback", "msjax.compat.training"),
    ),
    **_each(".train", "summary summary.summary_record", ("msjax.train.summary",)),
    **_each(".train", _METRIC_FILES, ("msjax.nn.metrics",)),
    **_each(".nn", _METRIC_FILES, ("msjax.nn.metrics",)),
    **_each(".dataset", "audio audio.transforms audio.utils", ("msjax.dataset.audio",)),
    **_each(".dataset", "text text.utils", ("msjax.dataset.text", "msjax.compat.data_names")),
    ".dataset.text.transforms": ("msjax.dataset.text", "msjax.compat.data_names", "msjax.compat.data_engine"),
    ".dataset.transforms": ("msjax.dataset.transforms",),
    **_each(".dataset.transforms", "transforms c_transforms", ("msjax.dataset.transforms",)),
    ".dataset.transforms.validators": ("msjax.compat.transform_checks",),
    ".dataset.transforms.py_transforms": ("msjax.dataset.transforms.py_transforms", "msjax.dataset.transforms"),
    ".dataset.vision": ("msjax.dataset.vision",),
    **_each(".dataset.vision", "transforms utils", ("msjax.dataset.vision",)),
    ".dataset.vision.c_transforms": ("msjax.dataset.vision.c_transforms", "msjax.dataset.vision"),
    ".dataset.vision.py_transforms": ("msjax.dataset.vision.py_transforms", "msjax.dataset.vision"),
    ".dataset.transforms.vision": ("msjax.dataset.vision",),
    ".dataset.transforms.vision.c_transforms": ("msjax.dataset.vision.c_transforms", "msjax.dataset.vision"),
    ".dataset.transforms.vision.py_transforms": ("msjax.dataset.vision.py_transforms", "msjax.dataset.vision"),
    ".dataset.vision.py_transforms_util": ("msjax.dataset.vision.py_transforms_util",),
    ".nn": _NN,
    ".nn.generator": ("msjax.core.random",),
    ".nn.dynamic_lr": ("msjax.nn.optim.dynamic_lr",),
    ".nn.probability": ("msjax.nn.probability",),
    ".nn.probability.bijector": ("msjax.nn.probability.bijector",),
    **_each(
        ".nn.probability",
        "bnn_layers bnn_layers.bnn_cell_wrapper bnn_layers.conv_variational bnn_layers.dense_variational "
        "bnn_layers.layer_distribution",
        ("msjax.nn.probability.bnn_layers",),
    ),
    **_each(".nn.probability", "dpn dpn.vae dpn.vae.cvae dpn.vae.vae", ("msjax.nn.probability.dpn",)),
    **_each(
        ".nn.probability",
        "infer infer.variational infer.variational.elbo infer.variational.svi",
        ("msjax.nn.probability.infer",),
    ),
    **_each(
        ".nn.probability",
        "toolbox toolbox.anomaly_detection toolbox.uncertainty_evaluation",
        ("msjax.nn.probability.toolbox", "msjax.compat.uncertainty"),
    ),
    **_each(".nn.probability", "transforms transforms.transform_bnn", ("msjax.nn.probability.transforms",)),
    ".nn.probability.distribution": ("msjax.nn.probability.distribution",),
    **_each(
        ".nn.probability.distribution",
        "bernoulli beta categorical cauchy distribution exponential gamma geometric gumbel half_normal laplace "
        "log_normal logistic normal poisson student_t transformed_distribution uniform",
        ("msjax.nn.probability.distribution",),
    ),
    ".nn.learning_rate_schedule": ("msjax.nn.optim.schedules",),
    ".nn.wrap.loss_scale": ("msjax.nn.amp.loss_scale",),
    **_each(".nn", "cell optim wrap grad", _NN),
    **_each(".nn", "layer layer.math", ("msjax.nn.layers.reductions", *_NN)),
    **_each(".nn", "loss loss.loss", (*_NN, "msjax.nn.loss.loss")),
    **_each(".nn", "utils utils.init", ("msjax.nn.cell.decorators",)),
    ".nn.wrap.cell_wrapper": (*_NN, "msjax.nn.training.wrappers", "msjax.nn.training.micro_batches"),
    ".nn.optim.thor": ("msjax.nn.optim.thor",),
    ".nn.optim.optimizer": (*_NN, "msjax.nn.optim.subclassing"),
    **_each(
        ".nn.layer",
        "activation basic container conv dense embedding image normalization padding pooling rnn_cells rnns "
        "transformer combined timedistributed channel_shuffle thor_layer",
        _LAYERS,
    ),
    **_each(
        ".nn.optim",
        "adam momentum sgd rmsprop ada_grad adadelta adafactor adamax asgd ftrl lamb lars lazyadam rprop "
        "proximal_ada_grad adasum",
        _NN,
    ),
}

# Where a module and a function share a name, the attribute is the function, as in MindSpore.
FUNCTIONS_FIRST = frozenset({".common.mutable", ".common.recompute", ".ops.function.grad", ".parallel.shard"}).union(
    (f".scipy.optimize.{name}" for name in ("line_search", "linear_sum_assignment", "minimize")), {".nn.optim.thor"}
)
