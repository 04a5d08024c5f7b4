import pickle
import random

import oracle
import pyarrow as pa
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


def test_a_pipeline_works_where_frames_are_asked_for():
    sequences, classes = labelled(3)
    with config_context(transform_output="pandas"):
        pipeline = make_pipeline(PatternFeatures(0.3), LogisticRegression()).fit(sequences, classes)
        assert pipeline.score(sequences, classes) > 0.95


def long_frame(seed, count=60):
    """The class is whether y comes within an hour of x. Positions alone can't tell."""
    pd = pytest.importorskip("pandas")
    rng, rows = random.Random(seed), []
    for user in range(count):
        start = pd.Timestamp("2025-03-01") + pd.Timedelta(hours=rng.randrange(99))
        rows += [(user, start, "x"), (user, start + pd.Timedelta(minutes=30 if user % 3 else 300), "y")]
    rng.shuffle(rows)
    frame = pd.DataFrame(rows, columns=["user", "when", "page"])
    return frame, frame.groupby("user")["user"].first() % 3 > 0


@pytest.mark.parametrize("kind", ["pandas", "categories", "indexed", "polars", "arrow"])
def test_a_long_frame_gives_a_row_for_each_customer(kind):
    frame, soon = long_frame(0)
    given = {
        "pandas": lambda: frame,
        "categories": lambda: frame.astype({"user": "category", "page": "category"}),
        "indexed": lambda: frame.assign(note=[1, "a"] * 60).set_index("user"),
        "polars": lambda: pytest.importorskip("polars").from_pandas(frame),
        "arrow": lambda: pa.table(frame),
    }[kind]()
    options = {"max_gap": "1h", "time": "when", "item": "page", "most_contrasting": 1}
    fitted = pickle.loads(pickle.dumps(PatternFeatures(**options).fit(given, soon)))
    assert list(fitted.get_feature_names_out()) == ["x -> y"]
    assert fitted.transform(given).toarray().ravel().tolist() == soon.tolist()
    by_id = PatternFeatures(log=given, **options).fit(list(range(30)), soon[:30].tolist())
    assert by_id.transform([59, 3, 777, 59]).toarray().ravel().tolist() == [1, 0, 0, 1]
    assert by_id.transform([777]).toarray().tolist() == [[0]]
    with pytest.raises(UsageError, match="list of its customers"):
        by_id.transform(given)
    with pytest.raises(UsageError, match="must be a data frame"):
        PatternFeatures(log="log.csv").fit([1])
    with pytest.raises(UsageError, match="another order"):
        clone(fitted).fit(given, soon[::-1])
    with pytest.raises(UsageError, match="as it was in fit"):
        fitted.transform([[["x"]]])


def test_the_customers_of_a_log_are_cross_validated():
    frame, soon = long_frame(1)
    features = PatternFeatures(log=frame, customer="user", time="when", item="page", max_gap="1h")
    assert cross_val_score(make_pipeline(features, LogisticRegression()), soon.index, soon, cv=2).min() == 1


def test_frames_come_out_where_they_are_asked_for():
    frame, soon = long_frame(2)
    features = PatternFeatures(time="when", item="page", max_gap="1h")
    with config_context(transform_output="pandas"):
        assert features.fit_transform(frame)["x -> y"].to_dict() == soon.to_dict()
        assert list(PatternFeatures(1.0).fit_transform([[["a"], ["b"]]])) == ["a", "b", "a -> b"]
    pipeline = make_pipeline(features, LogisticRegression()).set_output(transform="pandas").fit(frame, soon)
    assert list(pipeline[-1].feature_names_in_) == ["x", "y", "x -> y"]
    assert pipeline.score(frame, soon) == 1
