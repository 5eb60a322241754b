"""The default deep kernel: a GP on a network's wide hidden layer and on the inputs, tuned on held-out rows.

A network overfits its training rows, and so does a marginal likelihood computed through it. The GP's parameters are
therefore learned by how well it predicts rows that the network never trained on.
"""

import torch
from torch import Tensor, nn

from kernwise.kernels import Deep, Matern, Parameter
from kernwise.kernels.modulated import Faded, Modulated
from kernwise.models.candidate import Candidate, novelty_term
from kernwise.models.effort import Effort
from kernwise.models.embeddings import Affine, WideEmbedding, pooled
from kernwise.models.evidence import learn_on_subset
from kernwise.models.novelty import Novelty, principal_axes
from kernwise.models.pretraining import Pretraining, freeze, network_maker
from kernwise.models.prior import FIRST_FEATURE, MEAN, NOISE, NOVELTY, Prior, learned_noise
from kernwise.models.solver_choice import SEARCH_ROWS, SOLVERS
from kernwise.models.task import Rows, Task
from kernwise.models.tuning import tune
from kernwise.networks import Predictor, Scaler, run_in_blocks
from kernwise.networks.architectures import SideBySide
from kernwise.solvers import Exact, Inducing, Neighbors, Solver

_COMPONENTS = 16
_MAX_INPUTS = 128
_PROJECTED_INPUTS = 32
_SAMPLE_ROWS = 2048
_EXACT_ROWS = 4000
_INDUCING_RANK = 256
_SHAPE_QUANTILE = 0.995


def fit_wide(
    task: Task, network: str | nn.Module, solver: str | Solver, effort: Effort, focus: list[int] | None
) -> Candidate:
    """Train the networks, with any ``focus`` on some columns, then tune and judge the GP on top of them."""
    task.progress.stage("Training the network")
    pretraining = Pretraining.prepare(task, network)
    # The focus sets the network's shape, so other processes and a resumed fit must not round their way to another.
    task.checkpoint.keep(agreed := task.team.agree(task.checkpoint.begin() or [focus]))
    make = network_maker(network, task, None, *agreed)
    members = [member for member, _ in pretraining.ensemble(make, effort)]
    for member in members:
        freeze(member)

    task.progress.stage("Fitting the GP on its features")
    embedding = _embedding(task, pretraining.scaler, members)
    rows = task.rows.with_inputs(run_in_blocks(embedding, task.rows.x))
    # The variances follow powers of the noise's shape, which must not be carried past the rows that tuned them.
    embedding.max_shape = float(rows.x[task.held, NOISE].quantile(_SHAPE_QUANTILE))
    rows.x[:, NOISE].clamp_(max=embedding.max_shape)
    features = range(FIRST_FEATURE, FIRST_FEATURE + embedding.feature_map.matrix.shape[1])
    # Between the two sides of a jump, familiar inputs have features like no training row's.
    embedding.feature_novelty = Novelty.learn(rows.x[:, features], (len(features),))
    inputs = range(features.stop, rows.x.shape[1])
    chosen = _solver(solver, task, effort)
    held = _without_freaks(rows[task.held][: effort.tuning_rows])
    if isinstance(chosen, Exact | Neighbors):
        prior = _prior(task, held, features, inputs, is_local=True)
        may_thin = isinstance(solver, str) and isinstance(chosen, Neighbors)
        needed = tune(prior, rows[task.train], held, effort, may_thin)
        chosen = Neighbors(needed) if may_thin else chosen
    else:
        prior = _prior(task, held, features, inputs, is_local=False)
        learn_on_subset(prior, held, 1024, 25)
    prior.kernel = Faded(prior.kernel, NOVELTY) + novelty_term(task, rows, inputs)
    return Candidate.judge(
        task,
        embedding,
        prior,
        rows,
        chosen,
        kernel=Deep(embedding, prior.kernel),
        network=members[0].body if len(members) == 1 else SideBySide([member.body for member in members]),
        choice="a deep kernel" + (f" on {len(members)} networks" if len(members) > 1 else ""),
        optimism=prior.optimism(len(rows) - task.n_train),
    )


def _without_freaks(held: Rows) -> Rows:
    """Leave out rows that each make a quarter of the network's error: they would set the parameters by themselves."""
    squares, order = (held.y - held.x[:, MEAN]).square().sort()
    is_usual = (squares <= 0.25 * squares.cumsum(0)) | (torch.arange(len(held), device=order.device) < 0.95 * len(held))
    return held[order[is_usual]]


def _solver(name: str | Solver, task: Task, effort: Effort) -> Solver:
    if isinstance(name, Solver):
        return name
    if name == "auto":
        rows = len(task.rows)
        name = "inducing" if task.rest or rows > SEARCH_ROWS else "neighbors" if rows > _EXACT_ROWS else "exact"
    sized = {"neighbors": Neighbors(effort.neighbors), "inducing": Inducing(_INDUCING_RANK)}
    return sized.get(name) or SOLVERS[name]()


def _embedding(task: Task, scaler: Scaler, members: list[Predictor]) -> WideEmbedding:
    """Reduce the hidden layer to its main components, and weight the inputs by how much the network uses them."""
    sample = task.rows.x[task.train][: min(_SAMPLE_ROWS, max(256, 2**19 // task.rows.x.shape[1]))]
    with torch.enable_grad():
        scaled = scaler(sample).requires_grad_()
        hidden, mean, noise = pooled(members, scaled)
        slopes = torch.autograd.grad(mean.sum(), scaled, materialize_grads=True)[0].flatten(1)
    hidden, scaled = hidden.detach(), scaled.detach().flatten(1)
    axes, _ = principal_axes(hidden - hidden.mean(0), _COMPONENTS)
    if scaled.shape[1] <= _MAX_INPUTS:
        directions, squares = scaled.new_ones(()), slopes.square().mean(0) * (scaled.std(0, correction=0) > 0)
    else:
        directions, squares = principal_axes(slopes, _PROJECTED_INPUTS)
    metric = directions * (squares / squares.sum().clamp(min=1e-300) + 1e-8).sqrt()
    maps = _unit_spread(hidden, axes), _unit_spread(scaled, metric)
    return WideEmbedding(scaler, members, *maps, task.novelty, None, task.scale, float(noise.detach().mean()))


def _unit_spread(rows: Tensor, matrix: Tensor) -> Affine:
    """The map by ``matrix``, scaled so that the rows' mean squared distance from their centre is 1."""
    spread = float(Affine(rows.mean(0), matrix)(rows).square().sum(1).mean().sqrt())
    return Affine(rows.mean(0), matrix / (spread if spread > 1e-9 else 1.0))


def _prior(task: Task, held: Rows, features: range, inputs: range, is_local: bool) -> Prior:
    """The starting point, at the size of the network's held-out error. A basis cannot hold rough terms."""
    error = max(float((held.y - held.x[:, MEAN]).square().mean()), 1e-7 * task.scale**2)
    weight = 0.8 if is_local else 1.0
    on_features = Matern(2.0, 0.3 * error, nu=0.5 if is_local else 2.5).on(*features)
    kernel = Modulated(on_features, NOISE, Parameter(0.5, (0.0, 1.5), step=0.3))
    variance = 0.5 * error + 0.05 * (1 - weight) ** 2 * task.scale**2
    smooth = Matern([2.0] * len(inputs), variance, nu=1.5 if is_local else 2.5)
    on_inputs = smooth + Matern([0.3] * len(inputs), 0.3 * error, nu=0.5) if is_local else smooth
    return Prior(
        kernel + on_inputs.on(*inputs),
        noise=learned_noise(task.scale, 0.1 * error / task.scale**2),
        mean_weight=Parameter(weight, (0.0, 1.1), step=0.2),
        local_noise=Parameter(0.5 * error),
        noise_power=Parameter(1.0, (0.0, 1.5), step=0.2),
    ).to(held.x.device)
