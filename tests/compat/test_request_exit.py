import signal

import numpy as np

import msjax as ms
from msjax import nn, train
from msjax.compat.request_exit import OnRequestExit
from tests.train.regression import X, batches, descent, line, model_of


def test_a_signal_ends_training_and_the_next_run_resumes(tmp_path):
    def ask(context):
        if context.original_args().cur_step_num == 2:
            signal.raise_signal(signal.SIGTERM)

    handler, watcher = signal.getsignal(signal.SIGTERM), OnRequestExit(directory=tmp_path / "saved")
    model_of(line()).train(5, batches(), [train.LambdaCallback(on_train_step_begin=ask), watcher])
    assert signal.getsignal(signal.SIGTERM) is handler
    wanted = descent([0.1] * 2)[0]
    exported = nn.GraphCell(ms.load(str(tmp_path / "saved" / "Net_train.mindir")))
    np.testing.assert_allclose(exported(ms.Tensor(X[:2])).asnumpy(), X[:2] @ wanted.T, rtol=1e-5)
    model_of(net := line(), metrics={"loss"}).eval(batches(), watcher)
    np.testing.assert_allclose(net.weight.asnumpy(), wanted, rtol=1e-5)
    assert not list(tmp_path.glob("saved/Net_eval*"))
