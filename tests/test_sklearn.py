import pickle
import random

import oracle
import pytest

from parspade.errors import UsageError
from parspade.model.notation import parse_pattern

pytest.importorskip("sklearn")

from sklearn import config_context
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline

from parspade.sklearn import PatternFeatures


def labelled(seed, count=120):
    """The class is the order of x and y."""
    rng = random.Random(seed)
    sequences = [[rng.sample("abcd", rng.randint(1, 2)) for _ in range(4)] for _ in range(count)]
    for number, sequence in enumerate(sequences):
        sequence[1:1], sequence[4:4] = ([[item]] for item in ("xy", "yx")[number % 2])
    return sequences, [number % 2 for number in range(count)]


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"min_support": 0.3, "max_gap": 1},
        {"top": 25, "closed": True},
        {"min_support": 9, "closed": True, "max_length": 2},
    ],
)
def test_rows_keep_their_order(options):
    fitted = pickle.loads(pickle.dumps(clone(PatternFeatures(**options)).fit(labelled(0, 30)[0])))
    names = fitted.get_feature_names_out()
    assert len(names) == options.get("top", len(fitted.patterns_)) > 0
    gaps = {name: value for name, value in options.items() if name == "max_gap"}
    for sequences in ([[], *labelled(1, 11)[0], [["new"]], [[], ["a"]], []], [[]], []):
        histories = [dict(enumerate(map(set, sequence))) for sequence in sequences]
        assert fitted.transform(sequences)[:, :300].toarray().tolist() == [
            [oracle.contains(history, parse_pattern(name), **gaps) for name in names[:300]]
            for history in histories
        ]


def test_the_most_contrasting_patterns_are_kept():
    sequences, classes = labelled(2)
    fitted = PatternFeatures(0.2, most_contrasting=3).fit([[], *sequences], [0, *classes])
    assert fitted.get_feature_names_out()[0] in ("x -> y", "y -> x")
    assert len(fitted.patterns_) <= 3
    with pytest.raises(UsageError, match="needs y"):
        fitted.fit(sequences)
    with pytest.raises(NotFittedError):
        PatternFeatures().transform(sequences)


def test_in_a_pipeline_on_two_processes():
    sequences, classes = labelled(3)
    pipeline = make_pipeline(PatternFeatures(0.3), LogisticRegression())
    assert cross_val_score(pipeline, sequences, classes, cv=2, n_jobs=2).min() > 0.95
    grid = {"patternfeatures__max_length": [1, 2], "patternfeatures__most_contrasting": [None, 2]}
    search = GridSearchCV(pipeline, grid, cv=2, n_jobs=2, error_score="raise").fit(sequences, classes)
    assert search.best_params_["patternfeatures__max_length"] == 2
    assert search.score(*labelled(4)) == 1


def test_the_matrix_stays_sparse_where_frames_are_asked_for():
    sequences, classes = labelled(3)
    with config_context(transform_output="pandas"):
        pipeline = make_pipeline(PatternFeatures(0.3), LogisticRegression()).fit(sequences, classes)
        assert pipeline.score(sequences, classes) > 0.95
