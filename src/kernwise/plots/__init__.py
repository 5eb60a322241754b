"""Plots that take arrays and return matplotlib axes. Each draws on ``ax``, or on a new pyplot figure."""

from kernwise.plots.kernels import kernel_matrix, learned_features, spectral_density
from kernwise.plots.regression import calibration, column_importances, fit_with_band, predicted_against_actual
from kernwise.plots.stats import dependence, likelihood_curve, two_histograms, witness_curve, witness_map

__all__ = [
    "calibration",
    "column_importances",
    "dependence",
    "fit_with_band",
    "kernel_matrix",
    "learned_features",
    "likelihood_curve",
    "predicted_against_actual",
    "spectral_density",
    "two_histograms",
    "witness_curve",
    "witness_map",
]
