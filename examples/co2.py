"""Ten years of CO₂ from the 200 months before. Usage: python co2.py DATA, where DATA holds timeseries/."""

import sys
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np

import kernwise as kw

table = kw.read_table(Path(sys.argv[1]) / "timeseries" / "mauna_loa_co2_monthly.csv")[:320]
year, ppm = table["decimal_year"].numbers(), table["co2_ppm"].numbers()
model = kw.GPRegressor("spectral_mixture").fit(year[:200, None], ppm[:200])
result = model.predict_summary(year[:, None])
print(model.kernel_)

figure, (left, right) = plt.subplots(1, 2, figsize=(12, 3.8), width_ratios=(2, 1), layout="constrained")
band = result.mean, result.lower, result.upper
kw.plots.fit_with_band(year, *band, data=(year, ppm), xlabel="year", ylabel="CO₂, ppm", ax=left)
left.axvline(year[200], color="grey", linestyle=":")
frequencies = np.linspace(0, 4.5, 20_000)
kw.plots.spectral_density(frequencies, model.kernel_.spectral_density(frequencies), ax=right)
right.set_xlabel("cycles a year")
figure.savefig("co2.png", dpi=90)
