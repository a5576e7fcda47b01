"""The releases in which MindSpore's public names came and went, as their sources show. msjax offers them all."""

from __future__ import annotations

from msjax.base.versions import RELEASES, span

_ROOMS = ("ops", "nn", "mint", "numpy", "dataset", "experimental", "runtime", "hal", "device_context")

# The first release without each name or module, in the spelling of `short`.
_DROPPED = {
    "1.2": "ops.ControlDepend ops.control_depend",
    "1.9": "ops.reduce_prod",
    "2.0": """
        compression issubclass_ nn.ActQuant nn.Conv2dBnFoldQuant nn.Conv2dBnFoldQuantOneConv nn.Conv2dQuant
        nn.Conv2dBnWithoutFoldQuant nn.DenseQuant nn.FakeQuantWithMinMaxObserver nn.GlobalBatchNorm nn.MulQuant
        nn.TensorAddQuant ops.IsInstance ops.IsSubClass ops.SameTypeShape ops.clip_ops ops.isinstance_ ops.issubclass_
        ops.same_type_shape ops.sparse_concat
    """,
    "2.3": "nn.ResizeBilinear ops.BNTrainingReduce ops.BNTrainingUpdate ops.ReLUV2 ops.ResizeBilinear ops.neg_tensor",
    "2.6": "ms_class ms_function",
    "2.8": """
        check_checkpoint dataset.c_transforms dataset.py_transforms nn.TensorArray ops.BufferAppend ops.BufferGetItem
        ops.BufferSample
    """,
}
# The first release with each. What 1.8 already had is not listed.
_ADDED = {
    "1.9": """
        data_sink dataset.AdjustBrightness dataset.AdjustContrast dataset.AdjustHue dataset.AdjustSaturation
        dataset.AdjustSharpness dataset.Affine dataset.Erase dataset.Perspective dataset.Posterize dataset.RandAugment
        dataset.ResizedCrop dataset.Solarize dataset.TrivialAugmentWide nn.AdaptiveAvgPool3d nn.MultiMarginLoss
        nn.MultilabelMarginLoss nn.TripletMarginLoss nn.Unflatten ops.AdaptiveAvgPool3D ops.AffineGrid ops.Betainc
        ops.CompareAndBitpack ops.ComplexAbs ops.ConjugateTranspose ops.Dilation2D ops.FFTWithSize
        ops.FractionalMaxPoolWithFixedKsize ops.Geqrf ops.HammingWindow ops.Heaviside ops.LeftShift ops.LogSpace
        ops.Logit ops.LuUnpack ops.MatrixExp ops.MaxUnpool2D ops.MaxUnpool3D ops.Median ops.MultiMarginLoss
        ops.MultilabelMarginLoss ops.Mvlgamma ops.NextAfter ops.NuclearNorm ops.Orgqr ops.ParameterizedTruncatedNormal
        ops.RGBToHSV ops.RandomShuffle ops.ResizeArea ops.ResizeBicubic ops.ResizeNearestNeighborV2
        ops.ScatterAddWithAxis ops.SegmentMean ops.SegmentProd ops.Sinc ops.SparseTensorDenseAdd ops.TridiagonalMatMul
        ops.TripletMarginLoss ops.accumulate_n ops.adaptive_avg_pool1d ops.adaptive_avg_pool3d ops.adaptive_max_pool1d
        ops.addcdiv ops.addcmul ops.addmv ops.addr ops.affine_grid ops.batch_norm ops.bias_add ops.binary_cross_entropy
        ops.bmm ops.coalesce ops.conv2d ops.conv3d_transpose ops.coo_add ops.csr_add ops.csr_softmax ops.csr_to_dense
        ops.ctc_loss ops.dropout ops.frac ops.hardsigmoid ops.heaviside ops.iou ops.kron ops.linearize ops.log10
        ops.logit ops.lu_unpack ops.matrix_exp ops.median ops.mirror_pad ops.orgqr ops.prelu ops.random_categorical
        ops.random_poisson ops.relu ops.relu6 ops.remainder ops.rot90 ops.sigmoid ops.sinc ops.softmax ops.sparse_concat
        ops.std ops.svd
    """,
    "2.0": """
        Accuracy BackupAndRestore BleuScore ConfusionMatrix ConfusionMatrixMetric CosineSimilarity Dice F1 Fbeta
        HausdorffDistance Loss MAE MSE MeanSurfaceDistance Metric OcclusionSensitivity Perplexity Precision ROC Recall
        RootMeanSquareDistance TensorType Top1CategoricalAccuracy Top5CategoricalAccuracy TopKCategoricalAccuracy
        XavierNormal auc custom_mixed_precision experimental get_black_list get_grad get_metric_fn get_white_list grad
        jacfwd jacrev jit jit_class jvp rearrange_inputs shard value_and_grad vjp vmap dataset.AddToken
        dataset.ErrorSamplesMode dataset.ImageReadMode dataset.PaddedBatchDataset dataset.Truncate dataset.encode_jpeg
        dataset.encode_png dataset.get_debug_mode dataset.get_error_samples_mode dataset.read_file dataset.read_image
        dataset.write_file dataset.write_jpeg dataset.write_png nn.AvgPool3d nn.CTCLoss nn.ChannelShuffle nn.Dropout1d
        nn.FractionalMaxPool2d nn.FractionalMaxPool3d nn.GLU nn.GaussianNLLLoss nn.HingeEmbeddingLoss nn.KLDivLoss
        nn.LPPool1d nn.LPPool2d nn.MarginRankingLoss nn.MaxPool3d nn.MaxUnpool1d nn.MaxUnpool2d nn.MaxUnpool3d
        nn.MultiLabelSoftMarginLoss nn.MultiheadAttention nn.PixelShuffle nn.PixelUnshuffle nn.PoissonNLLLoss
        nn.ReflectionPad3d nn.ReplicationPad1d nn.ReplicationPad2d nn.ReplicationPad3d nn.Softmax2d nn.Upsample
        ops.BatchToSpaceNDV2 ops.Bincount ops.Cauchy ops.ChannelShuffle ops.CountNonZero ops.CumulativeLogsumexp
        ops.Digamma ops.Eig ops.EuclideanNorm ops.Fmax ops.Fmin ops.GLU ops.IndexPut ops.InplaceIndexAdd ops.Lgamma
        ops.LogNormalReverse ops.MaskedScatter ops.MatrixPower ops.MatrixSolveLs ops.MatrixTriangularSolve
        ops.MaxPoolWithArgmaxV2 ops.MultinomialWithReplacement ops.NanToNum ops.Ormqr ops.Polar ops.Polygamma ops.Qr
        ops.Quantile ops.RandpermV2 ops.StopGradient ops.TensorToTuple ops.TrilIndices ops.TriuIndices ops.addbmm
        ops.addmm ops.adjoint ops.aminmax ops.angle ops.arccos ops.arccosh ops.arcsin ops.arcsinh ops.arctan ops.arctan2
        ops.arctanh ops.argsort ops.argwhere ops.atleast_1d ops.atleast_2d ops.atleast_3d ops.avg_pool1d ops.avg_pool3d
        ops.bartlett_window ops.bincount ops.bitwise_left_shift ops.bitwise_right_shift ops.blackman_window
        ops.block_diag ops.bounding_box_decode ops.bounding_box_encode ops.cartesian_prod ops.cat ops.channel_shuffle
        ops.check_valid ops.choice_with_mask ops.cholesky ops.cholesky_inverse ops.cholesky_solve ops.chunk ops.clamp
        ops.clip ops.column_stack ops.combinations ops.conj ops.conv1d ops.conv3d ops.coo_abs ops.coo_acos ops.coo_acosh
        ops.coo_asin ops.coo_asinh ops.coo_atan ops.coo_atanh ops.coo_ceil ops.coo_concat ops.coo_cos ops.coo_cosh
        ops.coo_exp ops.coo_expm1 ops.coo_floor ops.coo_inv ops.coo_isfinite ops.coo_isinf ops.coo_isnan ops.coo_log
        ops.coo_log1p ops.coo_neg ops.coo_relu ops.coo_relu6 ops.coo_round ops.coo_sigmoid ops.coo_sin ops.coo_sinh
        ops.coo_softsign ops.coo_sqrt ops.coo_square ops.coo_tan ops.coo_tanh ops.copysign ops.cosine_embedding_loss
        ops.cosine_similarity ops.cov ops.crop_and_resize ops.cross ops.csr_abs ops.csr_acos ops.csr_acosh ops.csr_asin
        ops.csr_asinh ops.csr_atan ops.csr_atanh ops.csr_ceil ops.csr_cos ops.csr_cosh ops.csr_exp ops.csr_expm1
        ops.csr_floor ops.csr_inv ops.csr_isfinite ops.csr_isinf ops.csr_isnan ops.csr_log ops.csr_log1p ops.csr_neg
        ops.csr_relu ops.csr_relu6 ops.csr_round ops.csr_sigmoid ops.csr_sin ops.csr_sinh ops.csr_softsign ops.csr_sqrt
        ops.csr_square ops.csr_tan ops.csr_tanh ops.deepcopy ops.det ops.diag_embed ops.diagflat ops.diagonal ops.diff
        ops.digamma ops.dist ops.divide ops.dropout1d ops.dsplit ops.dstack ops.eig ops.einsum ops.elu ops.erfinv
        ops.expand ops.fft ops.fft2 ops.fftn ops.flip ops.fliplr ops.flipud ops.float_power ops.fmax ops.fmin ops.fmod
        ops.fold ops.fractional_max_pool2d ops.fractional_max_pool3d ops.full ops.full_like ops.gaussian_nll_loss
        ops.gelu ops.geqrf ops.get_grad ops.glu ops.hamming_window ops.hann_window ops.hardtanh ops.hinge_embedding_loss
        ops.histc ops.hsplit ops.hstack ops.huber_loss ops.i0 ops.ifft ops.ifft2 ops.ifftn ops.igamma ops.igammac
        ops.imag ops.index_select ops.inplace_index_add ops.inverse ops.is_complex ops.is_floating_point ops.is_tensor
        ops.isinf ops.isneginf ops.isposinf ops.jacfwd ops.jacrev ops.kaiser_window ops.l1_loss ops.leaky_relu
        ops.lgamma ops.log_uniform_candidate_sampler ops.logdet ops.logical_xor ops.logsigmoid ops.logspace
        ops.lp_pool1d ops.lp_pool2d ops.lstsq ops.lt ops.lu_solve ops.margin_ranking_loss ops.matrix_power
        ops.max_pool2d ops.max_unpool1d ops.max_unpool2d ops.max_unpool3d ops.mm ops.moveaxis ops.movedim ops.mse_loss
        ops.msort ops.multi_margin_loss ops.multilabel_margin_loss ops.multilabel_soft_margin_loss
        ops.multinomial_with_replacement ops.mvlgamma ops.nan_to_num ops.nanquantile ops.nansum ops.nextafter ops.numel
        ops.ormqr ops.permute ops.pinv ops.pixel_shuffle ops.pixel_unshuffle ops.polar ops.polygamma ops.positive ops.qr
        ops.quantile ops.rand ops.rand_like ops.randint ops.randint_like ops.randn ops.randn_like ops.randperm ops.ravel
        ops.real ops.reciprocal ops.repeat_interleave ops.reverse ops.roll ops.rrelu ops.rsqrt ops.scatter
        ops.searchsorted ops.sgn ops.shuffle ops.sign ops.signbit ops.silu ops.slogdet ops.softmin ops.softshrink
        ops.std_mean ops.subtract ops.swapaxes ops.swapdims ops.t ops.tanhshrink ops.tensor_split ops.threshold ops.topk
        ops.trace ops.trapz ops.tril ops.tril_indices ops.triplet_margin_loss ops.triu ops.triu_indices ops.true_divide
        ops.unbind ops.unfold ops.unsqueeze ops.upsample ops.var ops.var_mean ops.view_as_real ops.vsplit ops.vstack
        ops.zeta
    """,
    "2.1": """
        COMPATIBLE LAX STRICT lazy_inline nn.GradAccumulationCell nn.TripletMarginWithDistanceLoss numpy.argwhere
        numpy.intersect1d numpy.setdiff1d ops.ApplyAdamWithAmsgradV2 ops.Dense ops.bidense ops.bucketize
        ops.diagonal_scatter ops.eigvals ops.floor_divide ops.is_nonzero ops.logcumsumexp ops.matrix_norm ops.nanmean
        ops.nanmedian ops.row_stack ops.select_scatter ops.slice_scatter ops.soft_margin_loss ops.vander ops.vecdot
        ops.vector_norm
    """,
    "2.2": """
        bfloat16 nn.CellDict ops.clip_by_norm ops.eq ops.softplus
    """,
    "2.3": """
        Generator Layout check_checkpoint default_generator get_process_group_ranks get_rng_state hal initial_seed
        load_checkpoint_async manual_seed mint no_inline recompute set_rng_state numpy.fft ops.embedding ops.fftshift
        ops.group_norm ops.ifftshift ops.irfft ops.layer_norm ops.rfft ops.rms_norm
    """,
    "2.4": """
        ckpt_to_safetensors from_numpy is_tensor safetensors_to_ckpt nn.no_init_parameters ops.ForiLoop ops.Scan
        ops.WhileLoop ops.fftfreq ops.hfft ops.hfft2 ops.hfftn ops.ihfft ops.ihfft2 ops.ihfftn ops.irfft2 ops.irfftn
        ops.rfft2 ops.rfftfreq ops.rfftn ops.rotary_position_embedding
    """,
    "2.5": """
        device_context runtime set_device set_recursion_limit dataset.get_multiprocessing_start_method ops.add_rms_norm
    """,
    "2.6": """
        ops.Morph ops.MoveTo ops.moe_token_permute ops.move_to
    """,
    "2.7": """
        bool cdouble cfloat float int long
    """,
    "2.8": """
        from_dlpack to_dlpack
    """,
}
_FIRST = {name: release for release, names in _ADDED.items() for name in names.split()}
_END = {name: release for release, names in _DROPPED.items() for name in names.split()}


def short(path: str) -> str:
    """Return one spelling for the many paths of a name: "ops.max", "nn.Dense", "export"."""
    parts = path.split(".")
    return f"{parts[1]}.{parts[-1]}" if len(parts) > 2 and parts[1] in _ROOMS else parts[-1]


def lifetimes(path: str) -> dict[str, frozenset[str]]:
    """Return the name and the modules in a dotted path that some releases lack, with the releases that have each."""
    parts = path.split(".")
    if any(part.startswith("_") for part in parts):  # a name that left the public API may live on in a private module
        return {}
    last = next((end for end, part in enumerate(parts, 1) if part[:1].isupper()), len(parts))  # a class ends the path
    names = [short(".".join(parts[:end])) for end in range(2, last + 1)]
    return {n: span(_FIRST.get(n, RELEASES[0]), _END.get(n)) for n in names if n in _FIRST or n in _END}
