"""Record two runs of Python's unittest on a small invented shop: one passes, and one does not.

python examples/record_test_runs.py examples/test-runs
paratope detect examples/test-runs/passing.log examples/test-runs/failing.log
"""

import subprocess
import sys
import tempfile
from pathlib import Path

SHOP = """
import logging, time

log = logging.getLogger("shop")
RATES = {rates}


def total(order, currency, items):
    log.info("pricing order %d with %d items in %s", order, items, currency)
    start = time.perf_counter()
    time.sleep({pause} if order == 1017 else 0.002)
    log.debug("looked up the stock in %d ms", 1000 * (time.perf_counter() - start))
    if order % 10 == 0:
        log.error("the mail server refused the receipt for order %d; will retry", order)
    if {notice} and order % 8 == 0:
        log.warning("discount codes move to the new service on %d March", 1 + order % 28)
    return round(items * 4.5 * RATES[currency], 2)
"""
TESTS = """
import logging, unittest
import shop

logging.basicConfig(level="DEBUG", format="%(asctime)s %(levelname)s %(name)s: %(message)s")


class Totals(unittest.TestCase):
    pass


def case(order, currency):
    def test(self):
        self.assertGreater(shop.total(order, currency, 1 + order % 5), 0)

    return test


for order in range(1000, 1040):
    currency = "CHF" if order % 19 == 0 else ("EUR", "GBP")[order % 2]
    setattr(Totals, f"test_order_{order}", case(order, currency))
"""


def recorded(**settings: object) -> str:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name).resolve()
        (folder / "shop.py").write_text(SHOP.format(**settings))
        (folder / "test_shop.py").write_text(TESTS)
        run = subprocess.run(
            [sys.executable, "-m", "unittest"], cwd=folder, capture_output=True, text=True
        )
    return run.stderr.replace(str(folder), "/src/shop")


if __name__ == "__main__":
    (target := Path(sys.argv[1])).mkdir(parents=True, exist_ok=True)
    rates = {"EUR": 1.0, "GBP": 0.85}
    (target / "passing.log").write_text(
        recorded(rates=rates | {"CHF": 0.95}, pause=0.002, notice=False)
    )
    (target / "failing.log").write_text(recorded(rates=rates, pause=0.8, notice=True))
