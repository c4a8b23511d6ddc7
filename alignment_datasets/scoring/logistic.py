"""The logistic regression of the probe, and of balancing."""

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.special import expit

Floats = NDArray[np.float64]

_ROUGH = {"maxiter": 30, "maxcor": 5, "ftol": 1e-5}
_PRECISE = {"maxiter": 1000, "maxcor": 30, "ftol": 1e-14}


def fit(
    examples: Floats | sparse.csr_array,
    weights: Floats | float = 1.0,
    *,
    penalty: float,
    precise: bool = False,
) -> Floats:
    """Coefficients under which every example should come out above 0. A rough fit is enough to rank by."""
    from scipy.optimize import minimize  # Slow to import, and every build imports this module.

    examples = examples.astype(np.float64)

    def loss(coefficients: Floats) -> tuple[float, Floats]:
        margins = examples @ coefficients
        total = (weights * np.logaddexp(0, -margins)).sum() + penalty / 2 * np.square(coefficients).sum()
        return total, penalty * coefficients - examples.T @ (weights * expit(-margins))

    start, settings = np.zeros(examples.shape[1]), _PRECISE if precise else _ROUGH
    return np.asarray(minimize(loss, start, jac=True, method="L-BFGS-B", options=settings).x)
