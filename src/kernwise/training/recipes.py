"""How each estimator fits one target."""

import copy
from dataclasses import replace

from kernwise.kernels import Constant, Kernel, Parameter, Product
from kernwise.training.candidate import Validated
from kernwise.training.effort import EFFORTS, Effort
from kernwise.training.members.gp import fit_gp
from kernwise.training.members.published import pretrain, train_jointly
from kernwise.training.priors import PriorSettings, named_kernel
from kernwise.training.problem import Problem
from kernwise.training.selection import better_of_both, deep_alone
from kernwise.training.settings import Settings
from kernwise.training.solver_choice import solver_name

_LEAST_ALPHA = 1e-12


def fit_target(problem: Problem, settings: Settings) -> Validated:
    recipe = {"deep": _deep_kernel, "gp": _gp, "ridge": _ridge}[settings.recipe]
    return recipe(problem, settings, EFFORTS[settings.effort])


def _deep_kernel(problem: Problem, settings: Settings, effort: Effort) -> Validated:
    kernel, network, solver = settings.kernel, settings.network, settings.solver
    if kernel == "auto" and network == "auto" and solver_name(solver) != "kiss":
        return better_of_both(problem, solver, effort)
    if len(problem.rows) < 2:
        raise ValueError("a network cannot be trained on 1 sample")
    if kernel in ("auto", "matern") and network != "paper" and solver_name(solver) != "kiss":
        return deep_alone(problem, network, solver, effort)
    pretrained = pretrain(problem, network, solver, effort)
    return train_jointly(*pretrained, kernel, solver, effort.joint_steps).finish(problem)


def _gp(problem: Problem, settings: Settings, effort: Effort) -> Validated:
    noise = settings.noise
    if not isinstance(noise, Parameter) and (noise is not None or problem.rows.known.any()):
        # With no noise at all, a repeated row would make the kernel matrix singular.
        noise = Parameter(noise or 1e-14 * problem.scale**2, fixed=True)
    return fit_gp(problem, PriorSettings(settings.kernel, noise), settings.solver, effort)


def _ridge(problem: Problem, settings: Settings, effort: Effort) -> Validated:
    if settings.alpha is None and isinstance(settings.kernel, str):
        return fit_gp(problem, PriorSettings(settings.kernel), settings.solver, effort)
    # The mean is the same for any common factor of the kernel and the noise, so the evidence sets that factor.
    kernel = _with_given_values_fixed(named_kernel(settings.kernel, problem))
    if settings.alpha is None:
        scaled = PriorSettings(Product([Constant(), kernel]))
    else:
        ratio = max(settings.alpha, _LEAST_ALPHA)
        noise = Parameter(problem.scale**2 * ratio / (1 + ratio))
        scaled = PriorSettings(Product([Constant(noise), Constant(1 / ratio).fixed(), kernel]), noise)
    validated = fit_gp(problem, scaled, settings.solver, effort)
    product = validated.member.kernel
    assert isinstance(product, Product)
    return replace(validated, member=replace(validated.member, kernel=product.parts[-1]))


def _with_given_values_fixed(kernel: Kernel) -> Kernel:
    kernel = copy.deepcopy(kernel)
    for part in kernel.modules():
        if isinstance(part, Parameter) and part.is_set and part.bounds is None:
            part.fix()
    return kernel
