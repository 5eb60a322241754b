"""From each earlier format's description to the next one's. The tensors stay as they are.

A migration speaks only of the two formats, so later changes to the code leave it alone.
"""

from collections.abc import Callable
from typing import Any

# Format 1 named classes. These have a kind in format 2 whose fields are the class's arguments, and then its state.
_TAGS = {
    "Affine": "affine",
    "Bandwidth": "bandwidth",
    "BasisPosterior": "basis_posterior",
    "Beyond": "beyond",
    "Bottleneck": "bottleneck",
    "Calibration": "calibration",
    "CategoryEncoder": "category",
    "ClockEncoder": "time",
    "Columns": "columns",
    "Constant": "constant",
    "DateEncoder": "date",
    "Deep": "deep",
    "EmbeddingPosterior": "embedding_posterior",
    "Encoding": "encoding",
    "Exact": "exact_solver",
    "ExactPosterior": "exact_posterior",
    "Faded": "faded",
    "Features": "features",
    "Fourier": "fourier_solver",
    "FourierBasis": "fourier_basis",
    "Gaps": "gaps",
    "Gated": "gated",
    "GridBasis": "grid_basis",
    "Growing": "growing",
    "Inducing": "inducing_solver",
    "InducingBasis": "inducing_basis",
    "Kiss": "kiss_solver",
    "Lattice": "lattice",
    "LikelihoodCurve": "likelihood_curve",
    "Linear": "linear",
    "Matern": "matern",
    "Modulated": "modulated",
    "Neighbors": "neighbors_solver",
    "NeighborsPosterior": "neighbors_posterior",
    "Novelty": "novelty",
    "NumberEncoder": "number",
    "Parameter": "parameter",
    "Periodic": "periodic",
    "PlainEmbedding": "input_embedding",
    "Prior": "prior",
    "Product": "product",
    "RationalQuadratic": "rational_quadratic",
    "RBF": "rbf",
    "Scaler": "scaler",
    "SideBySide": "side_by_side",
    "Space": "space",
    "SpectralMixture": "spectral_mixture",
    "Sum": "sum",
    "Sums": "sums",
    "Target": "target",
    "TextEmbedding": "text_embedding",
    "TextEncoder": "text",
    "ToeplitzPosterior": "grid_posterior",
    "Validation": "validation",
    "WideEmbedding": "network_embedding",
}
_MODULES = {"ConvNetwork": "conv_module", "PaperNetwork": "paper_module", "TabularNetwork": "tabular_module"}
_ESTIMATORS = {
    "DeepKernelRegressor": "deep_kernel_regressor",
    "GPRegressor": "gp_regressor",
    "KernelRidge": "kernel_ridge",
    "MeanEmbedding": "mean_embedding",
    "PointwiseHSIC": "pointwise_hsic",
}


def _to_format_2(node: Any) -> Any:
    if isinstance(node, list):
        return [_to_format_2(part) for part in node]
    if not isinstance(node, dict):
        return node
    if "class" not in node:
        return {key: _to_format_2(part) for key, part in node.items()}
    name, number = node["class"], {"id": node["id"]}
    arguments = {key: _to_format_2(part) for key, part in node["arguments"].items()}
    stored = _to_format_2(node.get("state"))
    state = dict(stored["dict"]) if isinstance(stored, dict) and "dict" in stored and _has_names(stored) else {}
    if "_outputs" in state:
        # A regressor, perhaps of a user's own subclass.
        state = {"predictor": _predictor(state)}
        stored = {"dict": [list(pair) for pair in state.items()]}
    if name in _ESTIMATORS:
        return {"kind": _ESTIMATORS[name], "arguments": arguments, **state, **number}
    if name in _MODULES:
        return {"kind": _MODULES[name], **arguments, "weights": stored, **number}
    match name:
        case "Predictor":
            return {"kind": "headed_network", "body": _trained(arguments["body"]), "head": _layer(state, "head")}
        case "Fitted":
            # The networks are found within the embedding, and the calibration goes up to the output.
            return {"kind": "gp", **{key: part for key, part in arguments.items() if key != "network"}}
        case "Output":
            return {"kind": "output", **arguments, "calibration": arguments["model"].pop("calibration")}
        case "WideEmbedding":
            arguments = {"networks" if key == "members" else key: part for key, part in arguments.items()}
        case "Bottleneck":
            arguments["network"] = _trained(arguments["network"])
        case "NeighborsPosterior":
            arguments["tree_rows"] = 3000
    if name in _TAGS:
        return {"kind": _TAGS[name], **arguments, **state, **number}
    return node | {"arguments": arguments} | ({"state": stored} if "state" in node else {})


def _has_names(state: dict[str, Any]) -> bool:
    return all(isinstance(key, str) for key, _ in state["dict"])


def _predictor(state: dict[str, Any]) -> dict[str, Any]:
    names = {"encoding": "encoding_", "outputs": "_outputs", "novelty": "_novelty", "target_names": "target_names_"}
    fields = names | {"is_flat": "_is_flat", "order": "_order"}
    return {"kind": "predictor"} | {field: state[old] for field, old in fields.items()}


def _layer(weights: dict[str, Any], name: str) -> dict[str, Any] | None:
    if f"{name}.weight" not in weights:
        return None
    return {"kind": "layer", "weight": weights[f"{name}.weight"], "bias": weights[f"{name}.bias"]}


def _trained(module: dict[str, Any]) -> dict[str, Any]:
    """A dense module as a perceptron, whose sizes are those of its tensors."""
    if module.get("kind") not in ("tabular_module", "paper_module"):
        return module
    weights, is_paper = dict(module["weights"]["dict"]), module["kind"] == "paper_module"
    layers = [layer for position in range(len(weights)) if (layer := _layer(weights, f"layers.{position}"))]
    cosines = None
    if not is_paper:
        cosines = {"kind": "cosines", "focus": module.get("focus")}
        cosines |= {name: weights[name] for name in ("gate", "frequency", "phase", "amplitude")}
    fields = {"cosines": cosines, "layers": layers, "bottleneck": _layer(weights, "bottleneck")}
    return {"kind": "perceptron", "activation": "relu" if is_paper else "silu", **fields}


# Each is keyed by the format that it starts from.
MIGRATIONS: dict[int, Callable[[Any], Any]] = {1: _to_format_2}
