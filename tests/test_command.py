import re
import subprocess
import sys

import pytest

import conjugant as cj
from conjugant import command
from conjugant.inference.conjugate.dirichlet import Chances
from conjugant.inference.distributions.continuous import Beta
from conjugant.inference.posteriors.coin import CoinPosterior


def run(capsys, *arguments):
    try:
        status = command.main(arguments)
    except SystemExit as exit:
        status = exit.code
    return status, *capsys.readouterr()


def test_help_names_every_model_and_option(capsys, monkeypatch):
    monkeypatch.setenv("COLUMNS", "1000")
    status, out, _ = run(capsys, "--help")
    assert status == 0
    assert all(word in out for word in [*command.EXAMPLES, "--seed", "--report", "exit status"])


def test_the_module_runs_as_a_program_and_gives_its_version():
    out = subprocess.check_output([sys.executable, "-m", "conjugant", "--version"], text=True)
    assert out == f"conjugant {cj.__version__}\n"


def test_only_the_chosen_model_runs_and_only_once(capsys):
    status, out, _ = run(capsys, "coin", "coin")
    assert status == 0
    assert out.endswith("1 of 1 models agree with NUTS.\n")
    exact_mean = re.search(r"^theta +(\S+)", out, re.M)[1]
    assert float(exact_mean) == pytest.approx((551 + 1) / (944 + 2), abs=5e-5)


def test_the_seed_fixes_the_output(capsys):
    first, again, other = (run(capsys, "coin", "--seed", seed)[1] for seed in "112")
    assert first == again != other


def test_a_wrong_closed_form_fails_the_command_and_is_reported(capsys, monkeypatch, tmp_path):
    monkeypatch.setattr(CoinPosterior, "prior", Chances("theta", Beta(11.0, 1.0)))
    status, out, _ = run(capsys, "coin", "--report", str(tmp_path / "out.html"))
    assert status == 1
    assert "Not in agreement: coin." in out
    page = (tmp_path / "out.html").read_text("utf-8")
    assert all(words in page for words in (">disagree<", "Clinton", "Fails", "image/png"))


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["con"], "unknown model 'con'"),
        (["--seed", "-1"], "at least 0"),
        (["--report", "absent/out.html"], "a folder that exists"),
        (["--report", "."], "must name a file"),
    ],
)
def test_misuse_is_refused_before_any_work(capsys, monkeypatch, tmp_path, arguments, words):
    monkeypatch.chdir(tmp_path)
    status, out, err = run(capsys, *arguments)
    assert (status, out) == (2, "")
    assert words in err
