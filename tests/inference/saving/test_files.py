import datetime
import json
import os
import subprocess
import sys
import zipfile
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
from dateutil import tz

import conjugant as cj
from conjugant.inference.saving.records import decode
from tests.cases import assert_same, over


@pytest.fixture
def path(tmp_path):
    return tmp_path / "fit.conjugant"


def rewrite(path, change):
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    manifest = json.loads(members["manifest.json"])
    change(manifest)
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in (members | {"manifest.json": json.dumps(manifest)}).items():
            archive.writestr(name, content)


@over()
def test_a_loaded_posterior_is_the_same_and_still_updates(case, path):
    data, post = case.fit()
    post.save(path)
    loaded = cj.load(path)
    assert loaded.model == post.model
    assert loaded.summary().equals(post.summary())
    assert_same(case.call(loaded.update, data), case.call(post.update, data))


@pytest.mark.parametrize(
    "labels",
    [
        [1, 2],
        ["1", "ü\0"],
        [False, True],
        [0.5, np.inf],
        [b"a", b"b"],
        [Decimal("0.10"), Decimal(2)],
        [datetime.date(2020, 1, 1), datetime.date(2021, 1, 1)],
        pd.date_range("2020-03-28", periods=2, tz="Europe/Paris"),
        pd.period_range("2020", periods=2, freq="Q"),
        pd.to_timedelta([1, 2], unit="h"),
        pd.cut([1, 7], [0, 5, 10]),
        pd.Series([("a", 1), ("b", 2)]),
    ],
    ids=lambda labels: type(labels[0]).__name__,
)
def test_labels_keep_their_types(labels, path):
    post = cj.exact(cj.Coin(), [0, 1], by=labels)
    post.save(path)
    assert cj.load(path).groups == post.groups == tuple(labels)
    assert list(map(repr, cj.load(path).groups)) == list(map(repr, post.groups))


def test_a_formula_keeps_its_encoding(path):
    birds = cj.datasets.penguins().dropna()
    formula = (
        "mass ~ scale(flipper) + poly(bill_depth, 2) + cr(bill_length, df=4, constraints='center')"
    )
    post = cj.exact(cj.LinearRegression(f"{formula} + species + C(year, contr.sum)"), birds)
    post.save(path)
    np.testing.assert_array_equal(
        cj.load(path).predict(birds[:3]).mean(), post.predict(birds[:3]).mean()
    )


def test_no_code_in_a_file_is_run(path, tmp_path):
    cj.exact(cj.LinearRegression("y ~ x"), {"x": [1, 2], "y": [1, 3]}).save(path)
    formula = f"y ~ open({str(tmp_path / 'made')!r}, 'w')"
    rewrite(path, lambda manifest: manifest["model"]["LinearRegression"].update(formula=formula))
    with pytest.raises(cj.DataError, match="not a known transform"):
        cj.load(path)
    rewrite(path, lambda manifest: manifest.update(model={"Path": {}}))
    with pytest.raises(cj.DataError, match="'Path', which this version does not know"):
        cj.load(path)
    assert not (tmp_path / "made").exists()


def test_a_newer_file_asks_for_an_upgrade(path):
    cj.exact(cj.Coin(), [1]).save(path)
    rewrite(path, lambda manifest: manifest.update(version=99))
    with pytest.raises(cj.DataError, match=r"format 99.*upgrade"):
        cj.load(path)


def test_a_truncated_damaged_or_foreign_file_is_refused(path, tmp_path):
    cj.exact(cj.Coin(), 3, trials=10).save(path)
    whole = path.read_bytes()
    np.savez(tmp_path / "other.npz", x=1)
    damaged = whole.replace(np.float64(3).tobytes(), np.float64(8).tobytes())
    cuts = (whole[:size] for size in range(0, len(whole), 37))
    for content in (*cuts, damaged, b"a,b\n1,2\n", (tmp_path / "other.npz").read_bytes()):
        path.write_bytes(content)
        with pytest.raises(cj.DataError, match="not a saved posterior, or it is truncated"):
            cj.load(path)


def test_what_cannot_be_saved_leaves_the_old_file(path):
    cj.exact(cj.Coin(), [1]).save(path)
    with pytest.raises(cj.DataError, match="cannot be saved"):
        cj.exact(cj.Coin(), [1], by=[frozenset()]).save(path)
    assert cj.load(path).groups is None
    assert list(path.parent.iterdir()) == [path]


def test_a_process_killed_in_mid_save_leaves_the_old_file(path):
    cj.exact(cj.Coin(), [1]).save(path)
    script = (
        "import os, sys, numpy as np, conjugant as cj\n"
        "np.lib.format.write_array = lambda *a, **k: os.kill(os.getpid(), 9)\n"
        "cj.exact(cj.Coin(), [0, 0]).save(sys.argv[1])"
    )
    assert subprocess.run([sys.executable, "-c", script, path], check=False).returncode == -9
    assert cj.load(path).n == 1


ZONES = {
    "zoneinfo": "Europe/London",
    "dateutil": tz.gettz("Europe/London"),
    "dateutil offset": tz.tzoffset(None, 7200),
    "offset named as a zone": datetime.timezone(datetime.timedelta(hours=1), "CET"),
    "offset of another name": datetime.timezone(datetime.timedelta(hours=2), "CEST"),
}


@pytest.mark.parametrize("zone", ZONES)
def test_a_time_zone_keeps_its_offsets(path, rng, zone):
    days = pd.date_range("2021", periods=200, tz=ZONES[zone])
    series = pd.Series(rng.normal(size=200), days)
    cj.exact(cj.AutoRegression(1), series[:60]).save(path)
    post = cj.load(path)
    assert [t.isoformat() for t in post.forecast(140).labels] == [t.isoformat() for t in days[60:]]
    assert post.update(series[60:]).n == 199


@pytest.mark.parametrize("name", ["tzoffset(None, 7200)", "CEST"])
def test_a_zone_name_that_is_unknown_leaves_the_written_offset(name):
    time = decode({"Timestamp": ["2021-01-01T00:00:00+02:00", name]}, None)
    assert time.isoformat() == "2021-01-01T00:00:00+02:00"


def test_a_zone_with_no_name_is_refused_and_the_old_file_stays(path):
    cj.exact(cj.Coin(), [1]).save(path)
    with open(ZONES["dateutil"]._filename, "rb") as file:
        nameless = tz.tzfile(file, "localtime copy")
    with pytest.raises(cj.DataError, match="has no name"):
        cj.exact(cj.Die(), [pd.Timestamp("2021", tz=nameless)]).save(path)
    assert cj.load(path).n == 1


@pytest.mark.filterwarnings("ignore")  # NumPy warns of some damaged headers
def test_no_flipped_bit_in_a_large_arrays_header_goes_unseen(path, rng):
    cj.exact(cj.LinearRegression(), rng.normal(size=(80, 40)), rng.normal(size=80)).save(path)
    whole = path.read_bytes()
    with zipfile.ZipFile(path) as archive:
        largest = max(archive.infolist(), key=lambda member: member.file_size)
    start = whole.index(b"\x93NUMPY", largest.header_offset)
    for byte in range(start + 6, start + 76):
        for bit in range(8):
            damaged = bytearray(whole)
            damaged[byte] ^= 1 << bit
            path.write_bytes(damaged)
            with pytest.raises(cj.DataError, match="damaged"):
                cj.load(path)


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda path: path.touch(0o444), "read-only"),
        (os.mkfifo, "not a regular file"),
        (os.mkdir, "not a regular file"),
    ],
)
def test_only_a_writable_file_is_replaced(path, make, cause):
    make(path)
    before = path.stat()
    with pytest.raises(cj.DataError, match=rf"fit\.conjugant cannot be written: it is {cause}"):
        cj.exact(cj.Coin(), [1]).save(path)
    assert path.stat() == before
    assert list(path.parent.iterdir()) == [path]


def test_a_missing_folder_is_named_as_the_user_wrote_it(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(cj.DataError, match=r"^absent/fit cannot be written: No such") as caught:
        cj.exact(cj.Coin(), [1]).save("absent/fit")
    assert isinstance(caught.value, OSError)


def test_a_replaced_file_keeps_its_permissions_and_its_links(path, tmp_path):
    path.touch(0o600)
    (link := tmp_path / "latest").symlink_to(path)
    cj.exact(cj.Coin(), [1]).save(link)
    assert (cj.load(path).n, path.stat().st_mode & 0o777, link.is_symlink()) == (1, 0o600, True)
