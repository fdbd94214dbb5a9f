"""Read a saved selection or extraction."""

import os

from tamiz.extraction.extractor import FeatureExtractor
from tamiz.persistence.format import one_of, read_document, reporting_damage
from tamiz.persistence.settings import read_settings
from tamiz.selection.selector import FeatureSelector

_KINDS = {"selection": FeatureSelector, "extraction": FeatureExtractor}


def load(path: str | os.PathLike[str]) -> FeatureSelector | FeatureExtractor:
    """Read a file that `FeatureSelector.save` or `FeatureExtractor.save` wrote.

    The file is JSON, and loading it runs no code that it names. So a function or a model among
    the settings comes back as its description, and there is no `estimator_`.

    Parameters
    ----------
    path : str or path-like
        The saved file.

    Returns
    -------
    FeatureSelector or FeatureExtractor
        Fitted, with the saved settings and scores.

    Raises
    ------
    ValueError
        If the file is missing, damaged, or from a newer tamiz.

    See Also
    --------
    FeatureSelector.save, FeatureExtractor.save : Write the file.

    Examples
    --------
    >>> import tempfile
    >>> from sklearn.datasets import load_wine
    >>> import tamiz
    >>> X, y = load_wine(return_X_y=True, as_frame=True)
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     tamiz.FeatureSelector("anova-f", n_features=2).fit(X, y).save(f"{folder}/wine.json")
    ...     selector = tamiz.load(f"{folder}/wine.json")
    >>> list(selector.transform(X))
    ['flavanoids', 'proline']
    """
    with reporting_damage(path):
        document = read_document(path)
        kind = _KINDS[document.get("kind", one_of(*_KINDS))]
        settings = read_settings(document.part("settings"), kind)
        if kind is FeatureSelector:
            settings.setdefault("criterion", "cfs")  # what its absence means in format version 1
        estimator: FeatureSelector | FeatureExtractor = kind(**settings)
        estimator.restore(document)
    return estimator
