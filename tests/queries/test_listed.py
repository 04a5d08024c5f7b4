import pickle
import random

import pytest

import parspade
from parspade.errors import InputError
from parspade.queries.customers import listed

pytest.importorskip("sklearn")

from parspade.sklearn import PatternFeatures

WORDS = ["a", " a", "b", "c d", "c\xa0d", "é", "e\u0301", "NA", "", None, 7, "7", 7.0, True, "skip"]
NUMBERS = [1, 2, 3, "2", 3.0, 2.5, "NA", float("nan"), None]


@pytest.mark.parametrize("seed", range(24))
def test_lists_are_transformed_as_the_reader_and_the_idlists_would(seed, monkeypatch):
    rng = random.Random(seed)
    labels = rng.choice([WORDS, WORDS, NUMBERS, [1, 2, 3, 4]])

    def sequences(labels):
        def event():
            return rng.choice(labels) if rng.random() < 0.3 else rng.choices(labels, k=rng.randint(0, 3))

        return [[event() for _ in range(rng.randint(0, 8))] for _ in range(25)]

    options = rng.choice([{}, {"max_gap": 1}, {"max_gap": 2}, {"min_gap": 2}, {"max_window": 3}])
    options |= rng.choice([{}, {"gap_unit": "events"}]) | rng.choice([{}, {"ignore_item": ["skip", 1]}])
    options |= rng.choice([{}, {}, {"time_bucket": "2"}, {"time_bucket": "1.5"}])
    options |= {"min_support": 2, "max_length": 3, "n_jobs": 1}
    training, new = sequences(labels), sequences([*labels, 99])
    fitted = pickle.loads(pickle.dumps(PatternFeatures(**options).fit(training)))
    matrix, ids, _ = parspade.mine(training, **options).features(fitted.patterns_, data=new)
    rows = dict(zip(ids.to_pylist(), matrix.toarray().tolist(), strict=True))
    expected = [rows.get(str(number), [0] * len(fitted.patterns_)) for number in range(1, len(new) + 1)]

    monkeypatch.setattr(listed, "EVENTS_AT_ONCE", 30)
    assert matrix.nnz and matrix.has_canonical_format
    assert fitted.transform(new).toarray().tolist() == expected
    assert [fitted.transform([row]).toarray()[0].tolist() for row in new] == expected


def test_no_patterns_and_bad_sequences():
    fitted = PatternFeatures(2, n_jobs=1).fit([["a"], ["b"]])
    assert fitted.transform([["a"], []]).shape == (2, 0)
    with pytest.raises(InputError, match="sequence 2: 'ab' is not a list of events"):
        fitted.transform([["a"], "ab"])
    with pytest.raises(InputError, match="must be text or a number"):
        fitted.transform([[[["a"]]]])
