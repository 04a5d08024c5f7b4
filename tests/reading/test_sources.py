"""Sources other than a local file: lazy frames, tables that Databricks wrote, and object stores."""

import gzip
import json
import os
import subprocess
import sys
import zipfile
from decimal import Decimal

import polars as pl
import pyarrow as pa
import pyarrow.dataset as ds
import pyarrow.parquet as pq
import pytest
from moto.server import ThreadedMotoServer
from pyarrow.fs import S3FileSystem
from test_log_shapes import supports
from test_reading import HEADER, PARQUET, PLAIN, PLAIN_ROWS, PLAIN_TABLE, rows, written, zipped

import parspade
from parspade.errors import InputError
from parspade.reading.urls import Url


@pytest.mark.parametrize(
    "source",
    [
        lambda folder: ds.dataset(folder, partitioning="hive"),
        lambda folder: ds.dataset(folder, partitioning="hive").filter(ds.field("time") > 0),
        lambda folder: ds.dataset(folder, partitioning="hive").scanner(),
        lambda folder: pl.scan_parquet(folder, hive_partitioning=True),
        lambda folder: f"file://{folder}",
    ],
)
def test_lazy_sources(read, tmp_path, source):
    table = PLAIN_TABLE.append_column("spare", [[1.5, 2.5, 3.5]])
    pq.write_to_dataset(table, tmp_path / "logs", partition_cols=["customer"])
    assert rows(read(source(tmp_path / "logs"))) == PLAIN_ROWS


def test_only_what_databricks_has_committed_is_read(read, tmp_path):
    names = {f"part-00000-tid-{number}-x.csv": number for number in (1, 2, 3, 4)}
    old, overwritten, current, unfinished = names
    for name, number in names.items():
        (tmp_path / name).write_text(HEADER + f"{number},1,a\n")
    (tmp_path / "_committed_2").write_text(json.dumps({"added": [overwritten], "removed": []}))
    (tmp_path / "_committed_3").write_text(json.dumps({"added": [current], "removed": [overwritten]}))
    for number in (2, 3, 4):
        (tmp_path / f"_started_{number}").touch()
    for source in (tmp_path, tmp_path / "*.csv"):
        assert {row[0] for row in rows(read(source))} == {str(names[old]), str(names[current])}
    (tmp_path / "_committed_4").write_text(f'{{"added": ["{unfinished}')
    with pytest.raises(InputError, match="_committed_4"):
        read(tmp_path)


def test_deflate64_is_refused_with_the_way_out(read):
    data = bytearray(zipped(PLAIN))
    data[8] = data[data.index(zipfile.stringCentralDir) + 10] = 9
    with pytest.raises(InputError, match="Unpack it first"):
        read(bytes(data))


@pytest.mark.parametrize(
    ("ids", "expected"),
    [
        (pa.array([Decimal("7.0")], pa.decimal32(5, 1)), "7"),
        (pa.array([Decimal("7")], pa.decimal64(12, 0)), "7"),
        (pa.array([bytes(range(240, 256))], pa.binary(16)), "f0f1f2f3-f4f5-f6f7-f8f9-fafbfcfdfeff"),
    ],
)
def test_rarer_types_of_ids(read, ids, expected):
    assert rows(read(pa.table({"user": ids, "time": [1], "item": ["a"], "n": [1]}))) == {(expected, 1, "a")}


def test_a_maps_keys_are_reached_by_dotted_names(read):
    pairs = [[("page", "a"), ("os", "x")], [("os", "y")], [("page", "b"), ("os", "y")]]
    table = PLAIN_TABLE.append_column("properties", pa.array(pairs, pa.map_(pa.string(), pa.string())))
    for source in (table, written(lambda file: pq.write_table(table, file))):
        assert rows(read(source)) == PLAIN_ROWS
        assert rows(read(source, item="properties.page")) == {("1", 10, "a"), ("2", 10, "b")}
        assert rows(read(source, item="properties.page", where="properties.os=y")) == {("2", 10, "b")}
    with pytest.raises(InputError, match="--time"):
        read(table.drop_columns(["time", "item"]))


def test_days_are_right_with_slim_zone_files(tmp_path):
    """PyPI's tzdata lists no change after 2007 or so, and leaves the rest to a rule."""
    times = ["2024-01-15T22:30:00Z", "2024-07-15T22:30:00Z", "2050-07-15T22:30:00Z", "2024-03-31T00:30:00Z"]
    (tmp_path / "log.csv").write_text(HEADER + "".join(f"{at},{time},a\n" for at, time in enumerate(times)))
    program = (
        "import parspade; found = parspade.mine('log.csv', 1, time_bucket='1d', time_zone='Europe/Paris');"
        "print(found.match('a').sort_by('customer').to_pydict())"
    )
    printed = subprocess.check_output(
        [sys.executable, "-c", program], cwd=tmp_path, env=os.environ | {"PYTHONTZPATH": ""}, text=True
    )
    assert all(day in printed for day in ("(2024, 1, 15,", "(2024, 7, 16,", "(2050, 7, 16,", "(2024, 3, 31,"))


@pytest.fixture(scope="module")
def server():
    """S3 on this machine. The client is told all that it would otherwise look for elsewhere."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("AWS_EC2_METADATA_DISABLED", "true")
        server = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
        server.start()
        yield "{}:{}".format(*server.get_host_and_port())
        server.stop()


@pytest.fixture
def bucket(server, tmp_path):
    name = f"b{abs(hash(tmp_path))}"
    options = {"endpoint_override": server, "scheme": "http", "region": "us-east-1"}
    files = S3FileSystem(access_key="made", secret_key="up-secret", allow_bucket_creation=True, **options)
    files.create_dir(name)

    class Bucket:
        def put(self, key, content):
            with files.open_output_stream(f"{name}/{key}", compression=None) as stream:
                stream.write(content.encode() if isinstance(content, str) else content)

        def delete(self, key):
            files.delete_file(f"{name}/{key}")

        def url(self, key):
            return f"s3://made:up-secret@{name}/{key}?{'&'.join(map('='.join, options.items()))}"

    return Bucket()


def test_objects_are_read_as_files_folders_and_wildcards(read, bucket):
    bucket.put("in/a b.csv.gz", gzip.compress(PLAIN.encode()))
    bucket.put("in/customer=9/b.csv", "time,item\n1,a\n")
    bucket.put("in/c.parquet", PARQUET)
    bucket.put("in/README.md", "Hello")
    for key in ("in/a b.csv.gz", "in/a%20b.csv.gz", "in/c.parquet", "*/*.gz"):
        assert rows(read(bucket.url(key))) == PLAIN_ROWS
    for key in ("in", "in/", ""):
        assert rows(read(bucket.url(key))) == PLAIN_ROWS | {("9", 1, "a")}
    bucket.put("in/_delta_log/0.json", "{}")
    for key in ("in", "in/c.parquet"):
        with pytest.raises(InputError, match="Delta table"):
            read(bucket.url(key))


def test_an_applied_object_is_not_downloaded_again(bucket, tmp_path, monkeypatch):
    downloads, download = [], Url.download
    monkeypatch.setattr(Url, "download", lambda url: downloads.append(url.name) or download(url))
    bucket.put("in/1.csv", HEADER + "ada,1,tea\nkai,1,tea\n")
    lattice = parspade.mine(bucket.url("in"), 2, store=tmp_path / "store", n_jobs=1)
    bucket.put("in/2.csv", HEADER + "ada,2,jam\n")
    lattice.update(bucket.url("in"), n_jobs=1)
    lattice.update(bucket.url("in"), n_jobs=1)
    assert downloads == ["1.csv", "2.csv"]
    bucket.put("in/2.csv", HEADER + "ada,2,jam\nkai,2,jam\n")
    lattice.update(bucket.url("in"), n_jobs=1)
    assert supports(lattice) == supports(parspade.mine([["tea", "jam"]] * 2, 2, n_jobs=1))
    bucket.delete("in/2.csv")
    assert lattice.update(bucket.url("in"), sync=True, n_jobs=1).retracted_batches == [2]
    bucket.put("in/3.csv", HEADER + "eve,1,tea\n")
    lattice.update(bucket.url("in/3.csv"), n_jobs=1)
    assert lattice.update(retract=bucket.url("in/3.csv"), n_jobs=1).customers == 2
    assert not any(b"up-secret" in path.read_bytes() for path in (tmp_path / "store").rglob("*.*"))


def test_the_command_line_takes_urls(bucket, cli):
    bucket.put("a.csv", HEADER + "ada,1,tea\n")
    bucket.put("b.csv", HEADER + "kai,1,jam\n")
    cli("mine", bucket.url("a.csv"), "--min-support", "1", "-o", "store")
    cli("contrast", "store", "--against", bucket.url("b.csv"))
    assert "up-secret" not in cli("update", "store", bucket.url("c.csv"), "--keep-going", status=3).stderr
    assert "up-secret" not in cli("update", "store", "--retract", bucket.url("c.csv"), status=1).stderr
    assert "up-secret" not in cli("scaling", bucket.url("a.csv"), "--min-support", "1", status=1).stderr


def test_a_bad_url_is_named_without_its_keys(read, bucket):
    bucket.put("bad.csv", HEADER + "1,soon,a\n")
    for url, words in (
        (bucket.url("absent.csv"), r"absent\.csv: No such file"),
        (bucket.url("bad.csv"), r"^s3://b\d+/bad\.csv, line 2"),
        (bucket.url("bad.csv") + "&colour=red", "colour"),
    ):
        with pytest.raises(InputError, match=words) as refusal:
            read(url)
        assert "up-secret" not in str(refusal.value)
