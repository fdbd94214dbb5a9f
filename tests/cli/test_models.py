"""`tamiz select --model`, on a file with labels, gaps and an identifier."""

import pytest

from tamiz.criteria.models.named import MODEL_NAMES

FAST = {"knn", "naive-bayes", "lda", "qda", "logistic", "linear", "ridge"}


@pytest.mark.parametrize("model", MODEL_NAMES)
def test_every_model(tamiz, loans, model):
    words = ["--model", model, "-k", 1, "--cv", 3, "--jobs", 1]
    words += ["--model-param", "n_estimators=5"] if model in ("forest", "boosting") else []
    words += ["--target", "salary"] if model == "linear" else ["--ignore", "salary"]
    result = tamiz("select", loans, *words, "--no-reasons", "--json").json
    assert (result["selected"], result["optimistic"]) == (["income"], True)
    assert any("fast path" in note.lower() for note in result["notes"]) == (model in FAST)


def test_the_score_is_labelled_optimistic(tamiz, loans):
    words = "--model", "lda", "--scoring", "roc_auc", "--groups", "branch", "--size-rule", "one-se"
    lines = tamiz("select", loans, *words).out.splitlines()
    scores = [line for line in lines if line.startswith(("Score", "Best score"))]
    assert len(scores) == 2
    assert all("optimistic" in line for line in scores)


def test_a_model_with_eliminate_is_embedded(tamiz, loans):
    words = "--model", "logistic", "--search", "eliminate", "-k", 2, "--ignore", "salary"
    result = tamiz("select", loans, *words, "--json").json
    assert (result["criterion"], result["selected"]) == ("embedded", ["income", "region"])
