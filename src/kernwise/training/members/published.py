"""The published method (Wilson et al. 2016): pretrain a narrow network, then train it and the kernel together."""

import copy
import math
from dataclasses import replace

import torch
from torch import Tensor, nn

from kernwise.bases import blocks
from kernwise.bases.grid import MAX_COLUMNS, check_columns
from kernwise.errors import FitError
from kernwise.kernels import RBF, Deep, Kernel, Matern, Parameter, SpectralMixture
from kernwise.kernels.deep import apply_network
from kernwise.networks.conversion import frozen
from kernwise.networks.optimizer import Adam, Optimizer
from kernwise.networks.training import DEFAULT_RATE
from kernwise.prediction.embeddings import Affine, Bottleneck
from kernwise.prediction.networks import run_in_blocks
from kernwise.prediction.prior import Prior
from kernwise.prediction.rows import Rows
from kernwise.solvers import Exact, Kiss, Solver
from kernwise.training.candidate import Candidate
from kernwise.training.effort import Effort
from kernwise.training.evidence import learn_on_subset
from kernwise.training.members.pretraining import Pretraining, Trained, new_body
from kernwise.training.priors import learned_noise, started
from kernwise.training.problem import Problem
from kernwise.training.solver_choice import solver_name

_FEATURES = 2
_BATCH, _SAMPLE_ROWS = 1024, 4096
_NETWORK_RATE, _KERNEL_RATE = 0.1, 0.03
_CHECKS = 3


def pretrain(
    problem: Problem, network: str | nn.Module, solver: str | Solver, effort: Effort
) -> tuple[Pretraining, Trained]:
    problem.progress.stage("Training the network")
    pretraining = Pretraining.prepare(problem, network)
    if solver_name(solver) == "kiss" and isinstance(network, nn.Module):
        check_columns(pretraining.width_of(new_body(network, problem, None, None, torch.Generator())))
    schedule = effort.schedule(problem.all_train, problem.is_image, is_large=network == "paper")
    return pretraining, pretraining.train(replace(schedule, is_plain=True), problem.seed, _FEATURES)


def train_jointly(
    pretraining: Pretraining, trained: Trained, kernel: str | Kernel, solver: str | Solver, steps: int
) -> Candidate:
    """Put a GP on a copy of the pretrained features, take ``steps`` on the marginal likelihood, and keep the best."""
    problem, inputs = pretraining.problem, pretraining.data[0]
    problem.progress.stage("Training the network and the kernel together")
    model, generator = trained.module, torch.Generator().manual_seed(trained.seed)
    body = copy.deepcopy(model.body)
    raw = run_in_blocks(lambda part: apply_network(body, part), inputs[problem.train][:_SAMPLE_ROWS]).double()
    output_map = Affine(raw.mean(0), 1 / problem.start(problem.rows.with_inputs(raw)).spread)

    def features(x: Tensor) -> Tensor:
        return output_map(apply_network(body, x).double())

    def embedded(rows: slice | Tensor) -> Rows:
        return Rows(run_in_blocks(features, inputs[rows]), problem.rows.y[rows], problem.rows.known[rows])

    sample = embedded(slice(0, min(problem.n_train, _SAMPLE_ROWS)))
    prior = started(Prior(_base(kernel, sample.x), learned_noise(problem.scale)), problem, sample)
    prior = learn_on_subset(prior, sample, 256, 40).prior
    on_grid = model.width <= MAX_COLUMNS and prior.kernel.gaussian_terms(raw) is not None
    if solver == "auto" and on_grid:
        solver = "kiss"
    trainer = Kiss() if on_grid and problem.n_train > _BATCH else Exact()

    def held_out_loss() -> float:
        posterior = prior.condition(trainer, embedded(slice(0, min(problem.n_train, _BATCH))))
        return float(prior.errors(posterior, embedded(problem.held))[0].square().mean())

    rates = _NETWORK_RATE * getattr(body, "learning_rate", DEFAULT_RATE), _KERNEL_RATE
    learned = ([weight for weight in part.parameters() if weight.requires_grad] for part in (body, prior))
    optimizer = Optimizer([Adam(weights, rate) for weights, rate in zip(learned, rates, strict=True) if weights])
    best = (held_out_loss(), copy.deepcopy((body, prior))) if steps and problem.n_train < len(inputs) else None
    for step in range(1, steps + 1):
        chosen = torch.randperm(problem.n_train, generator=generator)[:_BATCH]
        rows = embedded(chosen)
        with torch.enable_grad():
            # Two passes: the likelihood's gradient in the features, then back through the network a block at a time.
            rows.x.requires_grad_()
            (-prior.log_likelihood(trainer, rows) / len(rows)).backward()
            for block in blocks(len(rows), inputs[0].numel()):
                if (part := features(inputs[chosen[block]])).requires_grad and rows.x.grad is not None:
                    part.backward(rows.x.grad[block])
        if not optimizer.step(min(step / 3, 1 - (step - 1) / steps)):
            raise FitError(f"joint training diverged at step {step}: the likelihood's gradient is NaN or infinite")
        problem.progress.advance(1 / steps)
        if best and (steps - step) % math.ceil(steps / _CHECKS) == 0 and (value := held_out_loss()) < best[0]:
            best = value, copy.deepcopy((body, prior))
    if best:
        body, prior = best[1]
    embedding = Bottleneck(pretraining.scaler, frozen(body), output_map)
    rows = problem.rows.with_inputs(run_in_blocks(embedding, problem.rows.x))
    choice = f"a deep kernel trained jointly on {model.width} features"
    deep = Deep(embedding, prior.kernel)
    return Candidate.judge(problem, embedding, prior, rows, solver, kernel=deep, choice=choice)


def _base(kernel: str | Kernel, features: Tensor) -> Kernel:
    """The named kernels stay smooth over the features' range: the network has the detail, and the grid stays small."""
    if isinstance(kernel, Kernel):
        return kernel
    span = float((features.amax(0) - features.amin(0)).max().clamp(min=1.0))
    if kernel == "spectral_mixture":
        return SpectralMixture(4, lengthscale=Parameter(bounds=(0.25 * span, 10 * span)))
    lengthscale = Parameter(bounds=(0.1 * span, 100 * span))
    return Matern(lengthscale) if kernel == "matern" else RBF(lengthscale)
