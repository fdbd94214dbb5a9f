"""`tamiz select --model`, on a file with labels, gaps and an identifier."""

import pytest

from tamiz.models.registry import MODEL_NAMES

FAST = {"knn", "naive-bayes", "lda", "qda", "logistic", "linear", "ridge", "boosting"}
SPARSE = {"lasso", "elastic-net"}
FEWER_TREES = {
    **dict.fromkeys(("forest", "lightgbm", "xgboost"), "n_estimators=5"),
    "boosting": "max_iter=5",
    "catboost": "iterations=5",
}


@pytest.mark.parametrize("model", [name for name in MODEL_NAMES if name != "cox"])
def test_every_model(tamiz, loans, model):
    if model in ("lightgbm", "xgboost", "catboost"):
        pytest.importorskip(model)
    words = ["--model", model, "-k", 1, "--cv", 3, "--jobs", 1]
    words += ["--model-param", FEWER_TREES[model]] if model in FEWER_TREES else []
    words += ["--target", "salary"] if model == "linear" else ["--ignore", "salary"]
    result = tamiz("select", loans, *words, "--no-reasons", "--json").json
    assert (result["selected"], result["optimistic"]) == (["income"], model not in SPARSE)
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


def test_an_elimination_shows_the_held_out_scores_that_chose_its_size(tamiz, loans):
    words = "--model", "ridge", "--search", "eliminate", "--cv", 2, "--jobs", 1, "--no-reasons"
    result = tamiz("select", loans, *words, "--json").json
    sizes = result["best_by_size"]
    assert int(max(sizes, key=lambda size: sizes[size]["held_out"])) == len(result["selected"])
    assert "Held out (optimistic)" in tamiz("select", loans, *words).out


def test_a_discriminant_passes_over_subsets_that_it_cannot_fit(tamiz, tmp_path):
    rows = [f"{row % 7 + row % 3},{int(row % 3 == 0)},{'abc'[row % 3]}" for row in range(60)]
    (tmp_path / "split.csv").write_text("\n".join(["size,is_a,class", *rows]))
    words = "select", "split.csv", "--model", "lda", "-k", 1, "--jobs", 1, "--no-reasons"
    outcome = tamiz(*words, "--json")
    assert outcome.json["selected"] == ["size"]
    assert "failed on the columns 'is_a'" in outcome.err
    assert "error_score=nan" in tamiz(*words, "--criterion-param", "error_score=raise").error


@pytest.mark.parametrize(
    ("model", "setting"), [("lightgbm", "feature_fraction=0.5"), ("catboost", "learning_rate=0.9")]
)
def test_a_parameter_that_the_library_does_not_list(tamiz, loans, model, setting):
    pytest.importorskip(model)
    words = "select", loans, "--model", model, "--search", "rank", "-k", 2, "--no-reasons", "--json"
    words += "--model-param", FEWER_TREES[model]
    changed = tamiz(*words, "--model-param", setting).json
    assert changed["feature_scores"] != tamiz(*words).json["feature_scores"]
    assert "Unknown parameter" in tamiz(*words, "--model-param", "lerning_rate=1").err


@pytest.mark.parametrize(("every", "is_named"), [(10, True), (2, False)])
def test_a_wrapper_says_when_a_rare_class_changes_its_score(tamiz, tmp_path, every, is_named):
    rows = [f"{(row % every == 0) + row % 7 / 5},{row % every == 0}" for row in range(100)]
    (tmp_path / "rare.csv").write_text("\n".join(["risk,fraud", *rows]))
    done = tamiz("select", tmp_path / "rare.csv", "--model", "lda", "--no-reasons")
    assert (done.status, "The score is ROC AUC" in done.out) == (0, is_named)
