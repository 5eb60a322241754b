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
from kernwise.models.candidate import Candidate
from kernwise.models.effort import Effort
from kernwise.models.embeddings import Affine, Bottleneck
from kernwise.models.evidence import learn_on_subset
from kernwise.models.pretraining import Pretraining, freeze, network_maker
from kernwise.models.prior import Prior, learned_noise
from kernwise.models.solver_choice import solver_name
from kernwise.models.task import Rows, Task
from kernwise.networks import Predictor, run_in_blocks
from kernwise.networks.optimizer import Adam, Optimizer
from kernwise.networks.training import DEFAULT_RATE
from kernwise.solvers import Exact, Kiss, Solver

_FEATURES = 2
_BATCH, _SAMPLE_ROWS = 1024, 4096
_NETWORK_RATE, _KERNEL_RATE = 0.1, 0.03
_CHECKS = 3


def pretrain(
    task: Task, network: str | nn.Module, solver: str | Solver, effort: Effort
) -> tuple[Pretraining, Predictor]:
    task.progress.stage("Training the network")
    pretraining = Pretraining.prepare(task, network)
    model = pretraining.untrained(network_maker(network, task, _FEATURES))
    if solver_name(solver) == "kiss":
        check_columns(model.width)
    schedule = effort.schedule(task.all_train, task.is_image, is_large=network == "paper")
    pretraining.train(model, replace(schedule, is_plain=True))
    return pretraining, model


def train_jointly(
    pretraining: Pretraining, model: Predictor, kernel: str | Kernel, solver: str | Solver, steps: int
) -> Candidate:
    """Put a GP on a copy of the pretrained features, take ``steps`` on the marginal likelihood, and keep the best."""
    task, inputs = pretraining.task, pretraining.data[0]
    task.progress.stage("Training the network and the kernel together")
    body = copy.deepcopy(model.body)
    raw = run_in_blocks(lambda part: apply_network(body, part), inputs[task.train][:_SAMPLE_ROWS]).double()
    output_map = Affine(raw.mean(0), 1 / task.start(task.rows.with_inputs(raw)).spread)

    def features(x: Tensor) -> Tensor:
        return output_map(apply_network(body, x).double())

    def embedded(rows: slice | Tensor) -> Rows:
        return Rows(run_in_blocks(features, inputs[rows]), task.rows.y[rows], task.rows.known[rows])

    sample = embedded(slice(0, min(task.n_train, _SAMPLE_ROWS)))
    prior = Prior(_base(kernel, sample.x), learned_noise(task.scale)).to(raw.device)
    prior.kernel.initialize(task.start(sample))
    learn_on_subset(prior, sample, 256, 40)
    on_grid = model.width <= MAX_COLUMNS and prior.kernel.gaussian_terms() is not None
    if solver == "auto" and on_grid:
        solver = "kiss"
    trainer = Kiss() if on_grid and task.n_train > _BATCH else Exact()

    def held_out_loss() -> float:
        posterior = prior.condition(trainer, embedded(slice(0, min(task.n_train, _BATCH))))
        return float(prior.errors(posterior, embedded(task.held))[0].square().mean())

    both = nn.ModuleList([body, prior])
    rates = _NETWORK_RATE * getattr(body, "learning_rate", DEFAULT_RATE), _KERNEL_RATE
    learned = ([weight for weight in part.parameters() if weight.requires_grad] for part in both)
    optimizer = Optimizer([Adam(weights, rate) for weights, rate in zip(learned, rates, strict=True) if weights])
    best = (held_out_loss(), copy.deepcopy(both.state_dict())) if steps and task.n_train < len(inputs) else None
    for step in range(1, steps + 1):
        chosen = torch.randperm(task.n_train)[:_BATCH]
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
        task.progress.advance(1 / steps)
        if best and (steps - step) % math.ceil(steps / _CHECKS) == 0 and (value := held_out_loss()) < best[0]:
            best = value, copy.deepcopy(both.state_dict())
    if best:
        both.load_state_dict(best[1])
    freeze(body)
    embedding = Bottleneck(pretraining.scaler, body, output_map)
    rows = task.rows.with_inputs(run_in_blocks(embedding, task.rows.x))
    choice = f"a deep kernel trained jointly on {model.width} features"
    deep = Deep(embedding, prior.kernel)
    return Candidate.judge(task, embedding, prior, rows, solver, kernel=deep, network=body, choice=choice)


def _base(kernel: str | Kernel, features: Tensor) -> Kernel:
    """The named kernels stay smooth over the features' range: the network has the detail, and the grid stays small."""
    if isinstance(kernel, Kernel):
        return copy.deepcopy(kernel)
    span = float((features.amax(0) - features.amin(0)).max().clamp(min=1.0))
    if kernel == "spectral_mixture":
        return SpectralMixture(4, lengthscale=Parameter(bounds=(0.25 * span, 10 * span)))
    lengthscale = Parameter(bounds=(0.1 * span, 100 * span))
    return Matern(lengthscale) if kernel == "matern" else RBF(lengthscale)
