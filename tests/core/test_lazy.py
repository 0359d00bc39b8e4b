import re
import subprocess
import sys
from pathlib import Path

import pytest

ARVIZ_FIRST = """
import sys
if sys.version_info >= (3, 12):
    import arviz
import arviz_base
import conjugant as cj
cj.check(cj.Coin(), [1, 0, 1], seed=0)

import jax
from numpyro.infer import MCMC, NUTS
mcmc = MCMC(NUTS(cj.Coin()), num_warmup=10, num_samples=10, progress_bar=False)
mcmc.run(jax.random.key(0), [1, 0, 1])
assert arviz_base.from_numpyro(mcmc).posterior["theta"].shape == (1, 10)
"""


@pytest.mark.slow
def test_numpyro_stays_whole_where_arviz_was_imported_first():
    subprocess.run([sys.executable, "-c", ARVIZ_FIRST], check=True)


def test_numpyro_is_imported_before_any_of_its_submodules():
    """In the module itself, or in the ``__init__`` of its package."""
    root = Path(__file__).parents[2]
    for path in [*(root / "inference").rglob("*.py"), *(root / "models").rglob("*.py")]:
        source = path.with_name("__init__.py").read_text("utf-8") + path.read_text("utf-8")
        first = re.search(r"^(?:from|import) numpyro(\.)?", source, re.M)
        assert not (first and first[1]), path
