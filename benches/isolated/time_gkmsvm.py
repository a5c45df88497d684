# /// script
# requires-python = "==3.11.*"
# dependencies = ["gkmsvm-lite==0.4.0", "numpy"]
# ///
"""gkmsvm-lite's training and prediction. Numba compiles them before the timing."""

import gkmsvm
import numpy as np
from common import time_requested_job


def prepare_train(positives, negatives, **options):
    gkmsvm.train_gkmsvm(positives[:100], negatives[:100], **options)
    return lambda: gkmsvm.train_gkmsvm(positives, negatives, **options)


def prepare_predict(model_path, sequences, expected):
    model = gkmsvm.load_lsgkm_model(model_path)
    np.testing.assert_allclose(model(sequences).ravel(), expected, rtol=0, atol=1e-4)
    return lambda: model(sequences)


if __name__ == "__main__":
    time_requested_job(globals())
