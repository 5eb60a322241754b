"""The public regressors. They check settings, hand the work to ``training`` and ``prediction``, and show the result."""
