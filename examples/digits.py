"""The value of a handwritten digit, as a number. Usage: python digits.py DATA, where DATA holds images/mnist.npz."""

import sys
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np

import kernwise as kw

digits = np.load(Path(sys.argv[1]) / "images" / "mnist.npz")
images, values = digits["X_test"], digits["y_test"]
model = kw.DeepKernelRegressor().fit(digits["X_train"], digits["y_train"])
mean, std = model.predict(images, return_std=True)
print(f"RMSE {np.sqrt(np.mean((mean - values) ** 2)):.3f}")

figure, axes = plt.subplots(2, 10, figsize=(12, 3.2), layout="constrained")
for row, label, chosen in zip(axes, ("first ten", "least sure"), (range(10), np.argsort(-std)[:10]), strict=True):
    row[0].set_ylabel(label)
    for ax, i in zip(row, chosen, strict=True):
        ax.imshow(images[i], cmap="gray_r")
        ax.set(title=f"{mean[i]:.1f} ± {std[i]:.1f}", xlabel=f"is {values[i]}", xticks=[], yticks=[])
figure.savefig("digits.png", dpi=80)
