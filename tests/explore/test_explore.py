"""The page's server, without a browser."""

import io
import json
import shutil
import socket
import subprocess
import sys
from pathlib import Path

import pyarrow.parquet as pq
import pytest
from click.testing import CliRunner

import parspade
from parspade.cli.main import commands
from parspade.errors import LimitError, ParspadeError
from parspade.explore import download
from parspade.explore.app import create_app
from parspade.model.notation import format_pattern, parse_pattern

EXAMPLES = Path(__file__).parents[2] / "examples"
TOKEN = "the-token"
ROUTES = [
    "generation",
    "overview",
    "condensed",
    "rows",
    "items",
    "neighbours?pattern=tea",
    "customers?pattern=tea",
]
AWKWARD = ["--closed", "-x", "=ls", "it's $(echo a) `b`!", "red\x1b[31m1", "two\nlines é", "back\\slash"]


def client_of(lattice):
    client = create_app(lattice, TOKEN).test_client()
    client.environ_base["HTTP_AUTHORIZATION"] = f"Bearer {TOKEN}"
    return client


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    return parspade.mine(
        EXAMPLES / "shop.csv", min_support=2, store=tmp_path_factory.mktemp("shop") / "store"
    )


@pytest.fixture
def client(shop):
    return client_of(shop)


@pytest.mark.parametrize("headers", [{}, {"Authorization": "Bearer wrong"}, {"Authorization": "Bearer é"}])
def test_every_route_refuses_without_the_token(shop, headers):
    app = create_app(shop, TOKEN)
    rules = [rule for rule in app.url_map.iter_rules() if rule.endpoint != "static"]
    assert len(rules) == len(ROUTES) + 2
    for rule in rules:
        method = "POST" if "POST" in rule.methods else "GET"
        response = app.test_client().open(rule.rule, method=method, headers=headers)
        assert response.status_code == 403
        assert "milk" not in response.text and str(shop.path) not in response.text


@pytest.mark.parametrize(
    ("host", "status"),
    [("127.0.0.1:8000", 200), ("localhost:9999", 200), ("example.invalid", 400), ("localhost.invalid", 400)],
)
def test_host_must_be_local_on_any_port(client, host, status):
    for path in ["/", "/static/main.js", *(f"/api/{route}" for route in ROUTES)]:
        with client.get(path, headers={"Host": host}) as response:
            assert response.status_code == status


def test_the_token_is_not_passed_on(shop):
    client = create_app(shop, TOKEN).test_client()
    for path in ("/", "/api/rows"):
        response = client.get(path, query_string={"token": TOKEN})
        assert response.status_code == 200
        assert TOKEN not in response.text + str(response.headers)
        assert "Set-Cookie" not in response.headers
        assert response.headers["Referrer-Policy"] == "no-referrer"
        assert response.headers["Content-Security-Policy"].startswith(
            "default-src 'none'; script-src 'self';"
        )


@pytest.mark.parametrize(
    ("parameters", "status", "message"),
    [
        ("since=lattice.arrow", 400, "no option 'since'"),
        ("view=rules&taxonomy=groups.csv", 400, "no option 'taxonomy'"),
        ("view=border", 400, "one of patterns, rules"),
        ("only=border", 400, "'closed' or 'maximal'"),
        ("min_length=two", 400, "whole number"),
        ("min_length=3&max_length=2", 400, "Minimum length 3 is above Maximum length 2"),
        ("page=0", 400, "whole number"),
        ("min_support=" + "9" * 50, 400, "too long"),
        ("min_support=1", 409, "parspade update"),
        ("view=rules&min_confidence=2", 400, "Minimum confidence must be a number from 0 to 1"),
        ("min_support=0,250", 400, "not a minimum support"),
    ],
)
def test_bad_parameters_are_explained(client, parameters, status, message):
    for response in (client.get(f"/api/rows?{parameters}"), client.post(f"/api/download?{parameters}")):
        assert (response.status_code, response.mimetype) == (status, "text/plain")
        assert message in response.text


def test_pages_add_up_to_the_query_and_stop_at_the_last():
    shop = parspade.mine(EXAMPLES / "shop.csv", min_support=1)
    client = client_of(shop)
    pages = client.get("/api/rows").json["pages"]
    answers = [client.get(f"/api/rows?page={page}").json for page in range(1, pages + 2)]
    assert pages > 1 and answers[-1] == answers[-2]
    shown = [row["pattern"] for answer in answers[:-1] for row in answer["rows"]]
    assert shown == shop.query()["pattern"].to_pylist()


def test_the_plot_counts_patterns_at_each_support(shop, client):
    plot = client.get("/api/overview").json["plot"]
    highest = shop.query(top=1)["support"][0].as_py()
    assert plot == [[least, shop.query(min_support=least, count=True)] for least in range(2, highest + 1)]


def test_notices_go_to_the_page_not_the_terminal(client, caplog):
    answer = client.get("/api/rows?include=mlik").json
    assert answer["count"] == 0
    assert answer["notices"] == ["The data has no item 'mlik'. Nearest: 'milk'."]
    assert not caplog.records


@pytest.mark.skipif(not shutil.which("bash"), reason="bash is not installed")
def test_the_command_keeps_labels_and_the_store_as_text(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    lattice = parspade.mine([[AWKWARD], [AWKWARD[1:]]], min_support=1, store="-my store")
    answer = client_of(lattice).get("/api/rows", query_string={"include": AWKWARD[1:]}).json
    assert answer["command"].isprintable()
    words = subprocess.check_output(["bash", "-c", f"printf '%s\\0' {answer['command']}"], text=True)
    printed = CliRunner().invoke(commands, [*words.split("\0")[1:-1], "--format", "jsonl"]).stdout
    assert answer["count"] == 2
    assert [json.loads(line)["pattern"] for line in printed.splitlines()] == [
        row["pattern"] for row in answer["rows"]
    ]


def test_items_are_found_by_label_or_name(tmp_path):
    rows = [f"c{number},1,P{number},Green tea {number}\n" for number in range(30)]
    rows += ["c0,2,T,Tea\n", "c0,3,X,\n", "c1,2,P7,Green tea 7\n"]
    (tmp_path / "log.csv").write_text("customer,time,item,name\n" + "".join(rows))
    client = client_of(parspade.mine(tmp_path / "log.csv", min_support=1, item_name="name"))
    found = client.get("/api/items?search=TEA").json
    assert found["count"] == 31 > len(found["items"])
    assert found["items"][:2] == [
        {"label": "T", "name": "Tea", "support": 1},
        {"label": "P7", "name": "Green tea 7", "support": 2},
    ]
    assert client.get("/api/items?search=x").json["items"] == [{"label": "X", "name": "X", "support": 1}]
    assert client.get("/api/items?search=.*").json["count"] == 0
    assert dict(client.get("/api/rows?include=X").json["names"])["T"] == "Tea"


def test_neighbours_are_sorted_by_where_their_item_is():
    lattice = parspade.mine([[["s"], ["a", "x"], ["m"], ["b"], ["b"]], [["a"], ["b"]]], min_support=1)
    answer = client_of(lattice).get("/api/neighbours", query_string={"pattern": "a -> b"}).json
    found = {
        place: [(link["text"], link["item"], link["support"]) for link in answer[place]["links"]]
        for place in ("before", "after", "within", "shorter")
    }
    assert answer["support"] == 2
    assert found == {
        "before": [("s -> a -> b", "s", 1)],
        "after": [("a -> b -> b", "b", 1)],
        "within": [("a -> m -> b", "m", 1), ("a, x -> b", "x", 1)],
        "shorter": [("a", "b", 2), ("b", "a", 2)],
    }


@pytest.mark.parametrize(
    "limits",
    [
        {},
        {"closed": True},
        {"max_gap": "10d"},
        {"max_window": "20d"},
        {"max_length": 2},
        {"max_events": 2},
        {"max_event_size": 1},
        {"ends_with": ["milk", "jam"]},
        {"ends_with": "cookies", "max_gap": "10d"},
    ],
    ids=str,
)
def test_each_frequent_neighbour_is_listed_or_said_not_to_be_mined(limits):
    def supports(**limits):
        rows = parspade.mine(EXAMPLES / "shop.csv", min_support=2, **limits).query().to_pylist()
        return {format_pattern(row["pattern"]): row["support"] for row in rows}

    def one_fewer(text):
        events = parse_pattern(text)
        for place, event in enumerate(events):
            for item in event:
                rest = [*events[:place], [other for other in event if other != item], *events[place + 1 :]]
                yield format_pattern([each for each in rest if each])

    client = client_of(parspade.mine(EXAMPLES / "shop.csv", min_support=2, **limits))
    stored = supports(**limits | {"closed": False})  # a closed store answers for every pattern
    frequent = supports(**{name: limits[name] for name in limits.keys() & {"max_gap", "max_window"}})
    for text in frequent:
        answer = client.get("/api/neighbours", query_string={"pattern": text}).json
        assert answer["support"] == stored.get(text)
        assert ("itself" in answer["unmined"]) == (text not in stored)
        near = {place: set() for place in ("before", "after", "within")}
        for other in (other for other in frequent if text in one_fewer(other)):
            events, own = parse_pattern(other), parse_pattern(text)
            ends = ["before"] * (events[1:] == own) + ["after"] * (events[:-1] == own)
            for place in ends or ["within"]:
                near[place].add(other)
        near["shorter"] = set(one_fewer(text)) & frequent.keys()
        for place, others in near.items():
            listed = {link["text"]: link["support"] for link in answer[place]["links"]}
            assert listed == {other: stored[other] for other in others & stored.keys()}
            assert others <= stored.keys() or place in answer["unmined"]


def test_search_goes_word_by_word_and_prefers_the_exact_spelling(tmp_path):
    rows = [
        "a,1,m,Manual",
        "a,1,M,Manual",
        "b,1,M,Manual",
        "a,1,7,LUNCH BAG  BLACK (C++)",
        "a,1,8,LUNCH BAG RED",
    ]
    (tmp_path / "log.csv").write_text("\n".join(["customer,time,item,name", *rows]))
    client = client_of(parspade.mine(tmp_path / "log.csv", min_support=1, item_name="name"))
    wanted = {"m": "mM", "M": "Mm", "lunch bag black": "7", "red  lunch": "8", "bag 8": "8", "(c++ \\é": ""}
    for text, labels in (wanted | {"(c++": "7", "": "M78m"}).items():
        found = client.get("/api/items", query_string={"search": text}).json["items"]
        assert [item["label"] for item in found] == list(labels)
    names = dict(client.get("/api/rows").json["names"])
    assert (names["m"], names["M"], names["8"]) == ("Manual (m)", "Manual (M)", "LUNCH BAG RED")


def test_a_count_may_be_written_as_the_page_writes_it(client):
    answer = client.get("/api/rows?min_support=1,000").json
    assert answer["min_count"] == 1000 and answer["command"].endswith("--min-support=1000")


def test_advice_fits_the_case(shop, tmp_path):
    def advice(lattice, parameters=""):
        response = client_of(lattice).get(f"/api/rows?{parameters}")
        return response.json["advice"] if response.is_json else response.text

    def lone(lattice):
        return parspade.open(shutil.copy(lattice.path / "lattice.arrow", tmp_path))

    assert advice(shop) is None
    assert advice(shop, "min_support=99") == "No pattern passes. Lower minimum support."
    assert advice(shop, "view=rules&min_length=30") == "No rule passes. Remove a filter."
    assert "Raise or clear Minimum support" in advice(shop, "min_support=1")
    assert "parspade update" not in advice(lone(shop), "min_support=1")
    empty = parspade.mine(EXAMPLES / "shop.csv", min_support=100, store=tmp_path / "empty")
    assert f"parspade update {empty.path} --min-support" in advice(empty)
    assert "can't be updated" in advice(lone(empty))
    empty.update(expire_before="2030-01-01")
    assert "no customers" in advice(empty)
    short = parspade.mine(EXAMPLES / "shop.csv", min_support=2, max_length=1)
    assert "weren't mined" in advice(short, "view=rules")


def test_a_lone_lattice_lacks_only_the_customers(shop, client, tmp_path):
    lone = client_of(parspade.open(shutil.copy(shop.path / "lattice.arrow", tmp_path)))
    assert lone.get("/api/customers?pattern=tea").json == {"count": None, "examples": []}
    assert lone.get("/api/neighbours?pattern=tea").json == client.get("/api/neighbours?pattern=tea").json
    assert lone.get("/api/rows?view=rules").json["rows"] == client.get("/api/rows?view=rules").json["rows"]


def test_a_store_without_patterns_and_then_without_a_file(tmp_path):
    client = client_of(parspade.mine(EXAMPLES / "shop.csv", min_support=100, store=tmp_path / "store"))
    assert [client.get(f"/api/{route}").status_code for route in ROUTES] == [200] * len(ROUTES)
    assert client.get("/api/overview").json["plot"] == []
    assert client.get("/api/rows?view=rules").json["rows"] == []
    (tmp_path / "store" / "lattice.arrow").unlink()
    response = client.get("/api/overview")
    assert response.status_code == 409 and "store" in response.text


def test_parquet_survives_the_stream(shop, client):
    data = client.post("/api/download?view=rules", data={"format": "parquet"}).data
    assert pq.read_table(io.BytesIO(data)).to_pylist() == shop.rules().to_pylist()


def test_a_download_that_fails_midway_does_not_end_cleanly(shop, monkeypatch):
    def write(result, file, format):
        file.write(b"a part")
        raise LimitError("too much")

    monkeypatch.setattr(download, "write", write)
    chunks = download.stream(shop.select(), "csv")
    assert next(chunks) == b"a part"
    with pytest.raises(LimitError):
        next(chunks)


def test_the_command_names_its_extra(shop, monkeypatch):
    monkeypatch.setitem(sys.modules, "flask", None)
    error = CliRunner().invoke(commands, ["explore", str(shop.path)]).exception
    assert isinstance(error, ParspadeError) and "'explore' extra" in str(error)


def test_the_command_explains_a_missing_store_and_a_taken_port(shop, cli):
    assert "not a store" in cli("explore", "nowhere", status=1).stderr
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = str(taken.getsockname()[1])
        assert f"Port {port} is in use" in cli("explore", shop.path, "--port", port, status=1).stderr
