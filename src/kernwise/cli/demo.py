"""kernwise demo"""

from pathlib import Path

from kernwise.cli.output import check_outputs, note, show


def demo(*, out: Path = Path("kernwise-demo.png")) -> None:
    """Fit the diabetes data that scikit-learn ships, score the model on held-out patients, and draw the result.

    Parameters
    ----------
    out
        The picture to write.
    """
    check_outputs([out], [])
    note("Predicting how far diabetes progresses in a year, from ten measurements of 442 patients (Efron et al. 2004).")

    from dataclasses import replace

    import numpy as np
    import pyarrow as pa
    from matplotlib.figure import Figure
    from sklearn.datasets import load_diabetes

    from kernwise.cli.evaluate import assess
    from kernwise.cli.examples import Examples
    from kernwise.cli.scores import show_assessment
    from kernwise.estimators.deep_kernel import DeepKernelRegressor
    from kernwise.storage import atomic_path
    from kernwise.tables import Table

    patients = load_diabetes(scaled=False)
    names = ["age", "sex", "body mass index", "blood pressure", "cholesterol", "LDL", "HDL", "cholesterol / HDL"]
    names += ["log triglycerides", "blood sugar", "progression"]
    table = Table.from_arrays(names, [pa.array(values) for values in (*patients.data.T, patients.target)])
    held = np.random.default_rng(0).permutation(len(table)) < len(table) // 4
    train, test = table[~held], table[held]

    model = DeepKernelRegressor(verbose=True).fit(train.drop("progression"), train["progression"])
    examples = Examples(test.drop("progression"), test[["progression"]], test, 0)
    importances = model.column_importances(examples.X, test["progression"])
    (assessment,), _ = assess(model, examples, held_out=True)
    assessment = replace(assessment, importances=importances)

    figure = Figure(figsize=(13, 4), layout="constrained")
    for picture, ax in zip(assessment.pictures(), figure.subplots(1, 3), strict=True):
        picture.draw(ax)
    with atomic_path(out) as scratch:
        figure.savefig(scratch, dpi=120, format=out.suffix[1:] or "png")
    show_assessment(assessment)
    show()
    show(f"Model: {model.choice_}")
    note(f"Drew the result in {out}.")
