"""A fitted model as plain arrays and pure functions. Nothing here imports training, torch or scikit-learn."""
