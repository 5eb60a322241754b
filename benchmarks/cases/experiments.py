"""The deep kernel paper's image and step experiments."""

from pathlib import Path

import numpy as np

import kernwise as kw
from benchmarks.data import Fold
from benchmarks.harness import Table, case
from benchmarks.internals import network_alone
from examples import faces, step


def _three_models(fold: Fold, groups: np.ndarray | None = None) -> tuple:
    plain = kw.GPRegressor("rbf", kw.solvers.Inducing(2048)).fit(fold.X, fold.y, groups=groups).predict(fold.X_test)
    deep = kw.DeepKernelRegressor().fit(fold.X, fold.y, groups=groups).predict_summary(fold.X_test)
    errors = map(fold.rmse, (plain, network_alone(fold, groups)[0], deep.mean))
    return *errors, f"{fold.coverage(deep.lower, deep.upper):.1%}"


@case("images", "Images")
def images(data: Path) -> Table:
    """Test RMSE. The plain GP is an RBF on the pixels with 2,048 inducing points. The network alone is the default one,
    trained on all training rows. Faces are turned by −90° to 45°, with 12,000 images of 30 people to train and 2,000 of
    10 others to test. On MNIST the paper gives 1.25, 0.59 and 0.53."""
    with np.load(data / "images" / "mnist.npz") as file:
        digits = Fold(file["X_train"], file["y_train"].astype(float), file["X_test"], file["y_test"].astype(float))
    (X, y, person), test = faces.train_and_test(data)
    rows = [
        ("MNIST digit value", *_three_models(digits)),
        ("Face angle, °", *_three_models(Fold(X, y, *test[:2]), person)),
    ]
    return Table(("", "Plain GP", "Network alone", "Deep kernel", "Its 95% coverage"), rows)


@case("step", "The step function")
def step_function(_: Path) -> Table:
    """300 points, four jumps and noise of 2% of the range; means over seeds 3 to 7. The error is against the true
    function. The last column is the mean std within 0.01 of a jump, over the median std elsewhere."""
    scores: dict[str, list[tuple]] = {}
    for seed in range(3, 8):
        fold = Fold(*step.sample(300, seed), *step.sample(5000, 100 + seed))
        x = fold.X_test[:, 0]
        near = step.steps(x - 0.01) != step.steps(x + 0.01)
        for name, model in (step.models() | {"Default, which may choose a plain GP": kw.DeepKernelRegressor()}).items():
            mean, std = model.fit(fold.X, fold.y).predict(fold.X_test, return_std=True)
            run = np.median(np.abs(mean - step.steps(x))), fold.nll(mean, std), std[near].mean() / np.median(std[~near])
            scores.setdefault(name, []).append(run)
    rows = [(name, *np.mean(runs, 0).tolist()) for name, runs in scores.items()]
    return Table(("Model", "Median absolute error", "NLL", "Widening at the jumps"), rows)
