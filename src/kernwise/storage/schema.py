"""Model format 2: every kind of object that a file can hold, and the fields of each.

A tag and its fields are part of the format, and a class's name and place are not. A kind may gain a field that may be
null. Any other change needs a new format, and a migration to it. ``docs/model-file.md`` explains how types are
written, and ``make reference`` copies this table there.
"""

from typing import NamedTuple


class Kind(NamedTuple):
    """Objects of the class at ``home`` have these ``fields``, and may stand where a field asks for their ``role``.

    ``form`` says how one is made from its fields:

    - "maths": by its constructor, with arrays in the library that the model computes with
    - "numpy": by its constructor, with NumPy arrays
    - "torch": by its constructor, with tensors
    - "module": by ``restored``, with tensors
    - "estimator": by its constructor from the ``arguments``, and then by ``restore_state`` from the other fields
    """

    tag: str
    role: str
    home: str
    form: str
    meaning: str
    fields: dict[str, str]


def _kinds(role: str, form: str, *rows: tuple[str, str, str, str]) -> list[Kind]:
    """From rows of tag, home, meaning and "field: type; …". Without a ``role``, each tag is its own."""
    return [
        Kind(tag, role or tag, home, form, meaning, dict(field.split(": ") for field in fields.split("; ") if field))
        for tag, home, meaning, fields in rows
    ]


_REGRESSOR = "arguments: settings; predictor: predictor"
_SCALES = "lengthscale: parameter; variance: parameter"
_ROWS = "kernel: kernel; x: array[n,d]; y: array[n]; noise: array[n]"
_WEIGHTS = "weights: dict[array]"

# fmt: off
SECTIONS: dict[str, list[Kind]] = {
    "Regressors": [
        *_kinds("regressor", "estimator",
            ("deep_kernel_regressor", "estimators.deep_kernel:DeepKernelRegressor", "`DeepKernelRegressor`",
             _REGRESSOR),
            ("gp_regressor", "estimators.gp:GPRegressor", "`GPRegressor`", _REGRESSOR),
            ("kernel_ridge", "estimators.ridge:KernelRidge", "`KernelRidge`", _REGRESSOR),
        ),
        *_kinds("", "maths",
            ("predictor", "prediction.predictor:Predictor",
             "All that was fitted. `order` is that of the training rows in an exact posterior",
             "encoding: encoding; outputs: list[output]; novelty: novelty; target_names: list[str]?; is_flat: bool; "
             "order: array[n]"),
            ("output", "prediction.output:Output", "One target. `log_jacobian` takes the likelihood to y's units",
             "model: model; calibration: calibration; target: target; validation: validation; log_jacobian: float"),
            ("novelty", "prediction.novelty:Novelty",
             "0 within `radius` of a landmark and 1 far from all, on rows whitened by `directions` and `spreads`",
             "scaler: scaler; directions: array[d,k]; spreads: array[k+1]; landmarks: array[m,k+1]; radius: float"),
            ("prior", "prediction.prior:Prior", "The kernel, and the mean and noise that an embedded row gives",
             "kernel: kernel; noise: parameter?; mean_weight: parameter?; local_noise: parameter?; "
             "noise_power: parameter?"),
        ),
        *_kinds("model", "maths",
            ("gp", "prediction.member:Member", "A GP on embedded rows. `kernel` is the one that `kernel_` shows",
             "embedding: embedding?; prior: prior; posterior: posterior; kernel: kernel; choice: str"),
        ),
        *_kinds("", "numpy",
            ("target", "prediction.target:Target",
             "The GP models y or log y, less `center`. `known` is a new row's known noise variance",
             "center: float; scale: float; is_log: bool; known: float"),
            ("calibration", "prediction.calibration:Calibration",
             "A new observation has the variance `scale` · (the GP's + `floor`). `sizes` are the sorted held-out "
             "errors, in stds",
             "scale: float; floor: float; sizes: array[m]"),
            ("validation", "prediction.results:Validation", "`validation_`",
             "rule: str; rows: array[m]; y: array[m]; mean: array[m]; std: array[m]; lower: array[m]; upper: array[m]; "
             "baseline_mean: float; baseline_std: float"),
        ),
    ],
    "Encoding": [
        *_kinds("", "numpy",
            ("encoding", "tables.encoding.encoding:Encoding",
             "The `columns` seen, the `names` of those used, and for each of those its encoder and the share of y's "
             "variance that an unknown value hides. `sources` maps encoded columns to names",
             "columns: list[str]; names: list[str]; sources: array[d]; encoders: list[encoder]; weights: list[float]; "
             "left_out: dict[str]; missing: list[str]; is_frame: bool; image_shape: list[int]?"),
            ("gaps", "tables.encoding.encoders:Gaps",
             "A missing value becomes `fill`, with an indicator column if `marked`", "fill: float; marked: bool"),
            ("text_embedding", "tables.encoding.text:TextEmbedding", "TF-IDF of character n-grams, along `axes`",
             "grams: list[str]; idf: array[grams]; axes: array[grams,k]"),
        ),
        *_kinds("encoder", "numpy",
            ("number", "tables.encoding.encoders:NumberEncoder",
             "A number, with its decimal mark and unit. Unless that is `as_written`, it is in lower case and never %",
             "gaps: gaps; decimal: str?; unit: str; as_written: bool"),
            ("category", "tables.encoding.categories:CategoryEncoder",
             "An indicator for each of the first levels, then `scores`, whose last row is an unseen level's",
             "levels: list[str]; indicators: int<=levels; scores: array[levels+1,k]; cased: bool; boolean: bool"),
            ("date", "tables.encoding.encoders:DateEncoder",
             "Days since `origin` (days since 1970, and seconds), then a cosine and a sine for each period in days. "
             "A year of two digits lies in the century from `first_year`",
             "gaps: gaps; origin: array[2]; periods: list[float]; order: str?; first_year: int"),
            ("time", "tables.encoding.encoders:ClockEncoder", "Hours since midnight, and their cosine and sine",
             "gaps: gaps"),
            ("text", "tables.encoding.encoders:TextEncoder", "Free text", "embedding: text_embedding"),
        ),
    ],
    "Embeddings and networks": [
        *_kinds("embedding", "maths",
            ("network_embedding", "prediction.embeddings:NetworkEmbedding",
             "[prediction, noise shape, novelty, mapped hidden layers, mapped inputs]",
             "scaler: scaler; networks: list[headed_network]; feature_map: affine; input_map: affine; "
             "novelty: novelty; feature_novelty: novelty?; target_scale: float; typical_noise: float; "
             "max_shape: float"),
            ("input_embedding", "prediction.embeddings:InputEmbedding", "[0, noise shape, novelty, inputs]",
             "novelty: novelty; roughness: posterior?"),
            ("bottleneck", "prediction.embeddings:Bottleneck", "One network's mapped outputs",
             "scaler: scaler; network: network; output_map: affine"),
        ),
        *_kinds("", "maths",
            ("scaler", "prediction.networks:Scaler",
             "z = (x − `center`) / `scale`, then z / √(1 + (z / `limit`)²), in `shape`",
             "center: array[d]; scale: array[d]; shape: list[int]; limit: float?"),
            ("affine", "prediction.embeddings:Affine", "(x − `center`) · `matrix`, where a vector is a diagonal",
             "center: array[d]; matrix: array"),
            ("layer", "prediction.networks:Layer", "x · `weight`ᵀ + `bias`", "weight: array[m,d]; bias: array[m]"),
            ("cosines", "prediction.networks:Cosines",
             "[`gate` · x, `gate` · `amplitude` · cos(`frequency` · x + `phase`)], with the columns in `focus`, or "
             "all, repeated in turn for the cosines",
             "gate: array[d]; frequency: array[m]; phase: array[m]; amplitude: array[m]; focus: list[int]?"),
            ("headed_network", "prediction.networks:HeadedNetwork",
             "Features, and from them a mean and a log noise std", "body: network; head: layer"),
        ),
        *_kinds("network", "maths",
            ("perceptron", "prediction.networks:Perceptron", "Dense layers, each followed by `silu` or `relu`",
             "cosines: cosines?; layers: list[layer]; activation: str; bottleneck: layer?"),
        ),
        *_kinds("network", "module",
            ("conv_module", "networks.architectures:ConvNetwork", "The network for images",
             f"shape: list[int]; paper: bool; outputs: int?; {_WEIGHTS}"),
            ("tabular_module", "networks.architectures:TabularNetwork", "A `network_` for tables, given as a setting",
             f"columns: int; width: int; depth: int; outputs: int?; focus: list[int]?; {_WEIGHTS}"),
            ("paper_module", "networks.architectures:PaperNetwork", "The paper's `network_`, given as a setting",
             f"columns: int; deep: bool; {_WEIGHTS}"),
        ),
        *_kinds("network", "torch",
            ("side_by_side", "networks.architectures:SideBySide", "Several modules' features, given as a setting",
             "networks: list[network]"),
        ),
    ],
    "Kernels": [
        *_kinds("", "numpy",
            ("parameter", "kernels.parameter:Parameter", "A `Parameter`",
             "value: array?; bounds: list[float]?; fixed: bool; step: array?"),
        ),
        *_kinds("kernel", "numpy",
            ("rbf", "kernels.stationary:RBF", "`RBF`", _SCALES),
            ("matern", "kernels.stationary:Matern", "`Matern`", f"{_SCALES}; nu: float"),
            ("rational_quadratic", "kernels.stationary:RationalQuadratic", "`RationalQuadratic`",
             f"{_SCALES}; alpha: parameter"),
            ("periodic", "kernels.stationary:Periodic", "`Periodic`", f"period: parameter; {_SCALES}"),
            ("linear", "kernels.linear:Linear", "`Linear`", f"{_SCALES}; center: array?"),
            ("constant", "kernels.base:Constant", "`Constant`", "variance: parameter"),
            ("spectral_mixture", "kernels.spectral:SpectralMixture", "`SpectralMixture`",
             f"components: int; frequency: parameter; {_SCALES}"),
            ("sum", "kernels.base:Sum", "`Sum`", "parts: list[kernel]"),
            ("product", "kernels.base:Product", "`Product`", "parts: list[kernel]"),
            ("columns", "kernels.base:Columns", "`base` on `columns`, which are names or positions",
             "base: kernel; columns: list[int|str]; positions: list[int]?"),
            ("deep", "kernels.deep:Deep", "`base` on a network's outputs", "network: network|embedding; base: kernel"),
            ("growing", "kernels.modulated:Growing", "`base` with the amplitude 1 + `slope` · (x₀ − `center`)",
             "base: kernel; slope: parameter; center: float"),
            ("beyond", "kernels.modulated:Beyond", "`base` with the amplitude x₀ − clip(x₀, `low`, `high`)",
             "base: kernel; low: float; high: float"),
            ("modulated", "kernels.modulated:Modulated", "`base` with a column to a `power` as its amplitude",
             "base: kernel; column: int; power: parameter"),
            ("faded", "kernels.modulated:Faded", "`base` with 1 less a column as its amplitude",
             "base: kernel; column: int"),
            ("gated", "kernels.modulated:Gated", "`base` with a column as its amplitude", "base: kernel; column: int"),
        ),
    ],
    "Posteriors and solvers": [
        *_kinds("posterior", "maths",
            ("exact_posterior", "solvers.exact:ExactPosterior", "The mean is k(·, `x`) · `weights`",
             f"{_ROWS}; weights: array[n]?"),
            ("neighbors_posterior", "solvers.neighbors:NeighborsPosterior",
             "An exact GP on each row's `count` nearest. From `tree_rows` distinct rows, the search is approximate",
             f"{_ROWS}; count: int; tree_rows: int"),
            ("basis_posterior", "solvers.basis:BasisPosterior", "The mean is the basis's features times `weights`",
             "basis: basis; sums: sums; weights: array[r]?"),
            ("grid_posterior", "solvers.toeplitz:ToeplitzPosterior", "The mean is interpolated from `values`",
             f"{_ROWS}; size: int?; lattice: lattice; values: array[m]"),
        ),
        *_kinds("basis", "maths",
            ("inducing_basis", "bases.inducing:InducingBasis", "Inducing `points`, after the features of a `parent`",
             "kernel: kernel; points: array[m,d]; parent: basis?"),
            ("fourier_basis", "bases.fourier:FourierBasis",
             "Random waves, made from `draws`, or else by torch's generator from `seed`",
             "kernel: kernel; rank: int; seed: int; draws: list[array]?"),
            ("grid_basis", "bases.grid:GridBasis", "A grid on a box, with the eigenpairs of each term and axis",
             "kernel: kernel; low: array[d]; high: array[d]; size: int?; eigenvectors: list[list[array]]; "
             "eigenvalues: list[list[array]]?"),
        ),
        *_kinds("", "maths",
            ("sums", "solvers.basis:Sums", "ΨᵀΨ for Ψ = [Φ, y] / σ, the rows, Σ log σ², and the variance missed",
             "gram: array[r,r]; count: int; log_noise: float; missed: float"),
            ("lattice", "solvers.lattice:Lattice", "`sizes` nodes from `low`, `steps` apart",
             "low: list[float]; steps: list[float]; sizes: list[int]"),
        ),
        *_kinds("solver", "numpy",
            ("exact_solver", "solvers.exact:Exact", "`Exact`, as a setting", ""),
            ("kiss_solver", "solvers.kiss:Kiss", "`Kiss`, as a setting", "size: int?"),
            ("inducing_solver", "solvers.basis:Inducing", "`Inducing`, as a setting", "rank: int"),
            ("fourier_solver", "solvers.basis:Fourier", "`Fourier`, as a setting", "rank: int"),
            ("neighbors_solver", "solvers.neighbors:Neighbors", "`Neighbors`, as a setting", "count: int"),
        ),
    ],
    "Statistics": [
        *_kinds("", "estimator",
            ("mean_embedding", "stats.embedding:MeanEmbedding", "`MeanEmbedding`",
             "arguments: settings; space_: space; choice_: bandwidth; posterior_: embedding_posterior"),
            ("pointwise_hsic", "stats.phsic:PointwiseHSIC", "`PointwiseHSIC`, with the sums of [1, φ]ᵀ[1, ψ]",
             "arguments: settings; features_: list[features]; sums_: array[p,q]"),
        ),
        *_kinds("", "torch",
            ("embedding_posterior", "stats.embedding:EmbeddingPosterior",
             "The embedded `rows`, which are correlated over `memory` rows",
             "space: space; bandwidth: float; rows: array[n,d]; memory: int"),
            ("features", "stats.features:Features",
             "One side's φ: a `basis`, or the rows less `centre`, times `whitening`, of length 1 if `unit`",
             "is_text: bool; embedding: text_embedding?; space: space; bandwidth: float?; basis: basis?; "
             "centre: array[d]?; whitening: array[d,k]?; unit: bool"),
        ),
        *_kinds("", "numpy",
            ("space", "stats.space:Space", "Encoded rows, held within `limits` and divided by `scale`",
             "encoding: encoding; scale: array[d]; continuous: array[d]; limits: array[2,d]"),
            ("bandwidth", "stats.families:Bandwidth", "A bandwidth, and the median heuristic's",
             "value: float; median: float; curve: likelihood_curve?; description: str"),
            ("likelihood_curve", "stats.pseudolikelihood:LikelihoodCurve", "The pseudolikelihood of each bandwidth",
             "bandwidths: array[m]; values: array[m]; best: float"),
        ),
    ],
}
# fmt: on

KINDS = {kind.tag: kind for kinds in SECTIONS.values() for kind in kinds}
