"""Draw the README's picture of exact against NUTS.

python -m notebooks.picture
"""

from pathlib import Path

import conjugant as cj

PATH = Path(__file__).resolve().parents[1] / "docs" / "exact-against-nuts.png"

if __name__ == "__main__":
    penguins = cj.datasets.penguins().dropna()
    report = cj.check(cj.LinearRegression("mass ~ flipper"), penguins, seed=0)
    report.plot().savefig(PATH, dpi=110, metadata={"Software": None})
