"""The angle of a face that has been turned. Usage: python faces.py DATA, where DATA holds images/olivetti.npz."""

import sys
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
from scipy.ndimage import gaussian_filter, map_coordinates

import kernwise as kw


def turned_faces(data, people, copies, seed):
    """28×28 crops of each 64×64 face at angles from −90° to 45°. A crop stays inside the photo at any angle."""
    with np.load(Path(data) / "images" / "olivetti.npz") as file:
        chosen = np.isin(file["person"], people)
        faces, person = gaussian_filter(file["X"][chosen].astype(np.float32), (0, 0.6, 0.6)), file["person"][chosen]
    angles = np.random.default_rng(seed).uniform(-90, 45, (len(faces), copies))
    axis = np.linspace(-1, 1, 28) * 31.5 / np.sqrt(2)
    points = (axis + 1j * axis[:, None]) * np.exp(1j * np.radians(angles))[..., None, None] + 31.5 * (1 + 1j)
    crops = [map_coordinates(face, [at.imag, at.real], order=1) for face, at in zip(faces, points, strict=True)]
    return np.concatenate(crops), angles.ravel(), person.repeat(copies)


def train_and_test(data):
    """12,000 images of 30 people, and 2,000 of 10 others."""
    return turned_faces(data, range(30), 40, seed=0), turned_faces(data, range(30, 40), 20, seed=1)


if __name__ == "__main__":
    (X, y, person), (X_test, y_test, _) = train_and_test(sys.argv[1])
    models = {name: kw.DeepKernelRegressor(name).fit(X, y, groups=person) for name in ("rbf", "spectral_mixture")}
    plain = kw.GPRegressor("rbf", effort="fast").fit(X[::6], y[::6], groups=person[::6])

    figure, (top, bottom) = plt.subplots(2, 3, figsize=(12, 7), layout="constrained")
    top[0].imshow(np.block([[X_test[row * 400 + column * 83] for column in range(5)] for row in range(4)]), cmap="gray")
    top[0].set(title="Test images", xticks=[], yticks=[])
    kw.plots.learned_features(models["rbf"].transform(X_test), y_test, name="angle", ax=top[1])
    frequencies = np.linspace(0, 0.15, 600)
    for name, model in models.items():
        print(f"{name}: RMSE {np.sqrt(np.mean((model.predict(X_test) - y_test) ** 2)):.2f}°")
        density = model.kernel_.base.spectral_density(np.column_stack([frequencies, 0 * frequencies]))
        kw.plots.spectral_density(frequencies, density, label=name, ax=top[2])
    titles = ("Deep kernel, RBF", "Deep kernel, spectral mixture", "RBF on the pixels")
    for ax, title, model in zip(bottom, titles, [*models.values(), plain], strict=True):
        kw.plots.kernel_matrix(model.kernel_(X_test[::5]), sort_by=y_test[::5], name="angle", ax=ax).set_title(title)
    figure.savefig("faces.png", dpi=80)
