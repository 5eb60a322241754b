"""Kernels for one input column that can carry a trend and a season past the data.

The marginal likelihood rewards filling gaps, and says little about which trend will hold. So the trend is chosen by
forecasting the end of the training rows.
"""

from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from kernwise.kernels import RBF, Constant, Kernel, Linear, Matern, Parameter, Periodic, SpectralMixture
from kernwise.kernels.modulated import Beyond, Growing
from kernwise.kernels.periodogram import strongest_frequencies
from kernwise.prediction.prior import Prior
from kernwise.prediction.rows import Rows
from kernwise.solvers import Exact
from kernwise.training.evidence import Learned, learn_on_all, learn_on_subset, most_likely
from kernwise.training.priors import PriorSettings
from kernwise.training.problem import Problem

_LEAST_ROWS = 20
_MIXTURE_ROWS = 400
_SEASON_ROWS = 512
_COMPONENTS = 10
_WANDER_DEGREE = 7
_RESTARTS = 3
_LEAST_CYCLES = 2.5
# A season must add this much to the log likelihood, since its period was picked from many.
_SEASON_EVIDENCE = 10.0
_ORIGINS = (0.5, 0.6, 0.7, 0.8)
# Those few forecasts overlap, and were made with parameters that had seen their future, so they understate a turn.
_TURN = 2.5
# The forecast error that each degree may have, as a share of the degree before. A curve is allowed more, since it
# suffers more from the shortened history, and on synthetic series it was the better bet up to about 1.5.
_ALLOWED_ERROR = {0: 1.0, 1: 0.9, 2: 1.35}


def with_trend_and_season(problem: Problem, rows: Rows, settings: PriorSettings, smooth: Prior) -> Prior:
    """``smooth``, a learned Matérn, unless a season is much more likely or a straight trend forecasts much better."""
    time = rows.x[:, 0]
    if len(time[:4096].unique()) < _LEAST_ROWS:
        return smooth
    span, recent = float(time.max() - time.min()), _latest(rows, _SEASON_ROWS)
    spread = float(recent.x[:, 0].max() - recent.x[:, 0].min()) or span

    def build(degree: int, period: float | None, nu: float = 1.5) -> Prior:
        variance = float(_detrended(recent, degree).square().mean()) + 1e-8 * problem.scale**2
        kernel: Kernel = Matern(spread / 10, variance / 4, nu)
        if period:
            length = Parameter(period, (0.9 * period, 1.1 * period), step=period**2 / (6 * spread))
            # A season that may be spiky, or may fade within a cycle, would fit any irregular bumps.
            cycle = Periodic(length, Parameter(1.0, (0.25, 30.0)), variance)
            season = cycle * RBF(Parameter(2 * spread, (2 * period, 1e3 * spread)), Parameter(1.0, fixed=True))
            kernel = kernel + (_growing(season, time) if degree else season)
        prior = settings.prior(problem, _on_time(_with_trend(kernel, degree, time, problem.scale), rows))
        return _with_noise(prior, 0.05 * variance)

    def learn(prior: Prior) -> Learned:
        return learn_on_all(prior, recent, 50, 2e-4)

    cycles = strongest_frequencies(recent.x[:, :1], recent.y, 3, problem.start(recent).generator)[0][:, 0]
    periods = [1 / cycle for cycle in cycles.tolist() if cycle * spread >= _LEAST_CYCLES]
    line = learn(build(1, None))
    baseline = most_likely([line, learn(build(1, None, nu=0.5)), learn(smooth)]).value
    # A strong harmonic can outshine the season that it belongs to, so the longest period is tried too.
    values = {period: learn(build(1, period)).value for period in {*periods[:1], *sorted(periods)[-1:]}}
    if values and max(values.values()) > baseline + _SEASON_EVIDENCE / len(recent):
        degrees = _degrees(recent)
        priors = [learn(build(degree, max(values, key=values.__getitem__))).prior for degree in degrees]
        return _with_turn(problem, priors[_best_forecaster(priors, recent, _ALLOWED_ERROR[degrees[-1]])], recent)
    trend = learn_on_subset(line.prior, rows, _SEASON_ROWS, 20).prior
    spread_out = _sorted(rows[:_SEASON_ROWS])
    return _with_turn(problem, trend, spread_out) if _best_forecaster([smooth, trend], spread_out, 0.6) else smooth


def forecasting_mixture(problem: Problem, rows: Rows, settings: PriorSettings) -> Prior:
    """A spectral mixture, beside the polynomial trend that forecasts best, from the most likely of several starts."""
    time, recent = rows.x[:, 0], _latest(rows, _MIXTURE_ROWS)

    def learned(degree: int, restart: int) -> Learned:
        variance = float(_detrended(recent, degree).square().mean()) + 1e-8 * problem.scale**2
        # Slow wandering would pass for long cycles, which then repeat with false confidence. A Matérn takes it.
        residual = _detrended(recent, min(_WANDER_DEGREE, len(recent) // 8))
        wander = Matern(float(time.std()) / 3, 0.2 * variance, nu=1.5)
        mixture = SpectralMixture(max(2, min(_COMPONENTS, len(recent) // 12)))
        start = problem.start(Rows(recent.x[:, :1], residual, recent.known), reach=2.0, restart=restart)
        mixture.initialize(replace(start, variance=float(residual.square().mean()) + 1e-3 * variance))
        kernel = _with_trend((_growing(mixture, time) if degree else mixture) + wander, degree, time, problem.scale)
        prior = _with_noise(settings.prior(problem, _on_time(kernel, rows)), 0.05 * variance)
        return learn_on_all(prior, recent, 80, 2e-4)

    degrees = _degrees(recent) if len(recent) >= _LEAST_ROWS else (0,)
    firsts = [learned(degree, 0) for degree in degrees]
    best = _best_forecaster([first.prior for first in firsts], recent, _ALLOWED_ERROR[degrees[-1]])
    starts = [firsts[best], *(learned(degrees[best], i) for i in range(1, _RESTARTS))]
    prior = most_likely(starts).prior
    return _with_turn(problem, prior, recent) if len(recent) >= _LEAST_ROWS else prior


def _degrees(rows: Rows) -> tuple[int, ...]:
    """The trends worth trying. Where a line explains much, a slow kernel with no trend would only imitate it."""
    return (1, 2) if _detrended(rows, 1).square().mean() < 0.7 * rows.y.var() else (0, 1)


def _sorted(rows: Rows) -> Rows:
    return rows[rows.x[:, 0].argsort()]


def _latest(rows: Rows, count: int) -> Rows:
    """Up to ``count`` rows in time order. Where there are many more, half are the latest and half spread over all."""
    if len(rows) <= 2 * count:
        return _sorted(rows)[-count:]
    latest = rows.x[:, 0].topk(count // 2).indices
    return _sorted(rows[torch.cat([latest, torch.arange(count // 2).to(latest)]).unique()])


def _detrended(rows: Rows, degree: int) -> Tensor:
    time = rows.x[:, 0] - rows.x[:, 0].mean()
    design = torch.vander(time / time.abs().max().clamp(min=1e-300), degree + 1)
    return rows.y - design @ (torch.linalg.pinv(design) @ rows.y) if degree else rows.y


def _with_trend(kernel: Kernel, degree: int, time: Tensor, scale: float) -> Kernel:
    """Add a polynomial whose coefficients have broad priors. Learning their variances would shrink the trend."""
    if degree == 0:
        return kernel
    line = Linear(float(time.std()), 1.0, [float(time.mean())])
    trend = Constant(scale**2) + Constant(scale**2) * line
    if degree == 2:
        trend = trend + Constant(scale**2) * line * line
    return kernel + trend.fixed()


def _growing(kernel: Kernel, time: Tensor) -> Kernel:
    step = 0.1 / float(time.std())
    return Growing(kernel, Parameter(0.0, step=step), float(time.mean()))


def _on_time(kernel: Kernel, rows: Rows) -> Kernel:
    """A date is encoded as a count of days, followed by cycles that these kernels learn for themselves."""
    return kernel if rows.x.shape[1] == 1 else kernel.on(0)


def _with_noise(prior: Prior, variance: float) -> Prior:
    """The prior whose noise, if it is learned, starts at this variance."""
    if prior.noise is None or prior.noise.fixed:
        return prior
    start = float(np.clip(variance, *prior.noise.bounds or (0, None)))
    return replace(prior, noise=Parameter(start, prior.noise.bounds))


def _best_forecaster(priors: list[Prior], rows: Rows, gain: float) -> int:
    """Which best forecasts the sorted rows from a few origins. A later one may have ``gain`` times the error."""
    if len(priors) == 1:
        return 0
    errors = [float(_backtest(prior, rows)[0].norm()) / gain**position for position, prior in enumerate(priors)]
    return errors.index(min(errors))


def _backtest(prior: Prior, rows: Rows) -> tuple[Tensor, Tensor]:
    """The errors of forecasting the sorted rows from a few origins, and how far ahead each was made."""
    cuts = [round(origin * len(rows)) for origin in _ORIGINS]
    residuals = [prior.errors(prior.condition(Exact(), rows[:cut]), rows[cut:])[0] for cut in cuts]
    return torch.cat(residuals), torch.cat([rows.x[cut:, 0] - rows.x[cut - 1, 0] for cut in cuts])


def _with_turn(problem: Problem, prior: Prior, rows: Rows) -> Prior:
    """Let the slope change past the data, by as much as forecasts within them erred beyond the noise.

    A polynomial is far surer of its course than a real trend deserves, and the likelihood cannot show that.
    """
    residuals, ahead = _backtest(prior, rows)
    excess = residuals.square().mean() - prior.data(rows)[2].mean()
    if excess > 0 and ahead.any():
        slope = Constant(_TURN * excess / ahead.square().mean()).fixed()
        return replace(prior, kernel=prior.kernel + Beyond(slope, *map(float, problem.rows.x[:, 0].aminmax())))
    return prior
