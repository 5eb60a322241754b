"""The default deep kernel: a GP on a network's wide hidden layer and on the inputs, tuned on held-out rows.

A network overfits its training rows, and so does a marginal likelihood computed through it. The GP's parameters are
therefore learned by how well it predicts rows that the network never trained on.
"""

from dataclasses import replace

import torch
from torch import Tensor, nn

from kernwise.kernels import Deep, Matern, Parameter
from kernwise.kernels.modulated import Faded, Modulated
from kernwise.prediction.embeddings import Affine, NetworkEmbedding, pooled
from kernwise.prediction.networks import HeadedNetwork, Scaler, run_in_blocks
from kernwise.prediction.prior import FIRST_FEATURE, MEAN, NOISE, NOVELTY, Prior
from kernwise.prediction.rows import Rows
from kernwise.solvers import Exact, Neighbors, Solver
from kernwise.training.candidate import Candidate, novelty_term
from kernwise.training.effort import Effort
from kernwise.training.evidence import learn_on_subset
from kernwise.training.members.pretraining import Pretraining
from kernwise.training.members.tuning import tuned
from kernwise.training.novelty import learn_novelty, principal_axes
from kernwise.training.priors import learned_noise, optimism
from kernwise.training.problem import Problem
from kernwise.training.solver_choice import deep_solver

_COMPONENTS = 16
_MAX_INPUTS = 128
_PROJECTED_INPUTS = 32
_SAMPLE_ROWS = 2048
_SHAPE_QUANTILE = 0.995


def fit_deep_kernel(
    problem: Problem, network: str | nn.Module, solver: str | Solver, effort: Effort, focus: list[int] | None
) -> Candidate:
    """Train the networks, with any ``focus`` on some columns, then tune and judge the GP on top of them."""
    problem.progress.stage("Training the network")
    pretraining = Pretraining.prepare(problem, network)
    # The focus sets the network's shape, so other processes and a resumed fit must not round their way to another.
    problem.checkpoint.keep(agreed := problem.team.agree(problem.checkpoint.begin() or [focus]))
    networks = [trained.module.frozen() for trained in pretraining.ensemble(effort, *agreed)]

    problem.progress.stage("Fitting the GP on its features")
    embedding = _embedding(problem, pretraining.scaler, networks)
    rows = problem.rows.with_inputs(run_in_blocks(embedding, problem.rows.x))
    # The variances follow powers of the noise's shape, which must not be carried past the rows that tuned them.
    max_shape = float(rows.x[problem.held, NOISE].quantile(_SHAPE_QUANTILE))
    rows.x[:, NOISE].clamp_(max=max_shape)
    features = range(FIRST_FEATURE, FIRST_FEATURE + embedding.feature_map.matrix.shape[1])
    # Between the two sides of a jump, familiar inputs have features like no training row's.
    feature_novelty = learn_novelty(rows.x[:, features], (len(features),))
    embedding = replace(embedding, max_shape=max_shape, feature_novelty=feature_novelty)
    inputs = range(features.stop, rows.x.shape[1])
    chosen = deep_solver(solver, problem, effort)
    held = _without_freaks(rows[problem.held][: effort.tuning_rows])
    if isinstance(chosen, Exact | Neighbors):
        may_thin = isinstance(solver, str) and isinstance(chosen, Neighbors)
        start = _prior(problem, held, features, inputs, is_local=True)
        prior, needed = tuned(start, rows[problem.train], held, effort, may_thin)
        chosen = Neighbors(needed) if may_thin else chosen
    else:
        prior = learn_on_subset(_prior(problem, held, features, inputs, is_local=False), held, 1024, 25).prior
    prior = replace(prior, kernel=Faded(prior.kernel, NOVELTY) + novelty_term(problem, rows, inputs))
    return Candidate.judge(
        problem,
        embedding,
        prior,
        rows,
        chosen,
        kernel=Deep(embedding, prior.kernel),
        choice="a deep kernel" + (f" on {len(networks)} networks" if len(networks) > 1 else ""),
        optimism=optimism(prior, len(rows) - problem.n_train),
    )


def _without_freaks(held: Rows) -> Rows:
    """Leave out rows that each make a quarter of the network's error: they would set the parameters by themselves."""
    squares, order = (held.y - held.x[:, MEAN]).square().sort()
    is_usual = (squares <= 0.25 * squares.cumsum(0)) | (torch.arange(len(held), device=order.device) < 0.95 * len(held))
    return held[order[is_usual]]


def _embedding(problem: Problem, scaler: Scaler, networks: list[HeadedNetwork]) -> NetworkEmbedding:
    """Reduce the hidden layer to its main components, and weight the inputs by how much the network uses them."""
    sample = problem.rows.x[problem.train][: min(_SAMPLE_ROWS, max(256, 2**19 // problem.rows.x.shape[1]))]
    with torch.enable_grad():
        scaled = scaler(sample).requires_grad_()
        hidden, mean, noise = pooled(networks, scaled)
        slopes = torch.autograd.grad(mean.sum(), scaled, materialize_grads=True)[0].flatten(1)
    hidden, scaled = hidden.detach(), scaled.detach().flatten(1)
    axes, _ = principal_axes(hidden - hidden.mean(0), _COMPONENTS)
    if scaled.shape[1] <= _MAX_INPUTS:
        directions, squares = scaled.new_ones(()), slopes.square().mean(0) * (scaled.std(0, correction=0) > 0)
    else:
        directions, squares = principal_axes(slopes, _PROJECTED_INPUTS)
    metric = directions * (squares / squares.sum().clamp(min=1e-300) + 1e-8).sqrt()
    maps = _unit_spread(hidden, axes), _unit_spread(scaled, metric)
    return NetworkEmbedding(scaler, networks, *maps, problem.novelty, None, problem.scale, float(noise.detach().mean()))


def _unit_spread(rows: Tensor, matrix: Tensor) -> Affine:
    """The map by ``matrix``, scaled so that the rows' mean squared distance from their centre is 1."""
    spread = float(Affine(rows.mean(0), matrix)(rows).square().sum(1).mean().sqrt())
    return Affine(rows.mean(0), matrix / (spread if spread > 1e-9 else 1.0))


def _prior(problem: Problem, held: Rows, features: range, inputs: range, is_local: bool) -> Prior:
    """The starting point, at the size of the network's held-out error. A basis cannot hold rough terms."""
    error = max(float((held.y - held.x[:, MEAN]).square().mean()), 1e-7 * problem.scale**2)
    weight = 0.8 if is_local else 1.0
    on_features = Matern(2.0, 0.3 * error, nu=0.5 if is_local else 2.5).on(*features)
    kernel = Modulated(on_features, NOISE, Parameter(0.5, (0.0, 1.5), step=0.3))
    variance = 0.5 * error + 0.05 * (1 - weight) ** 2 * problem.scale**2
    smooth = Matern([2.0] * len(inputs), variance, nu=1.5 if is_local else 2.5)
    on_inputs = smooth + Matern([0.3] * len(inputs), 0.3 * error, nu=0.5) if is_local else smooth
    return Prior(
        kernel + on_inputs.on(*inputs),
        noise=learned_noise(problem.scale, 0.1 * error / problem.scale**2),
        mean_weight=Parameter(weight, (0.0, 1.1), step=0.2),
        local_noise=Parameter(0.5 * error),
        noise_power=Parameter(1.0, (0.0, 1.5), step=0.2),
    ).to(held.x.device)
