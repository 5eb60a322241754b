"""Ozone and weather in Los Angeles (Breiman and Friedman 1985), with learned kernels and with median bandwidths.

    python examples/ozone.py DATA_FOLDER [PICTURE]

The folder holds causal/ozone_prewhitened.csv, in which the trend over the year is removed.
"""

import sys
from pathlib import Path

from matplotlib.figure import Figure

import kernwise as kw

table = kw.read_table(Path(sys.argv[1]) / "causal" / "ozone_prewhitened.csv")
learned = kw.discover(table, n_subsamples=20)
median = kw.discover(table, n_subsamples=20, bandwidth="median")
print(f"Learned kernels: {learned}\n\nMedian bandwidths: {median}")

figure = Figure(figsize=(11, 4), layout="constrained")
left, right = figure.subplots(1, 2)
learned.plot(left, beside=median).set_title("Learned kernels")
median.plot(right, beside=learned).set_title("Median bandwidths")
figure.savefig(sys.argv[2] if len(sys.argv) > 2 else "ozone.png", dpi=90)
