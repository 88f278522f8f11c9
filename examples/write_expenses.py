"""Write the invented card expenses that the manual uses.

Usage: python examples/write_expenses.py examples/expenses
"""

import random
import sys
from datetime import date, timedelta
from pathlib import Path

import polars as pl

#: For each category: the usual amount, and the rate of tax.
CATEGORIES = {"fuel": (55, 0.2), "meals": (24, 0.1), "hotel": (180, 0.1), "equipment": (900, 0.2)}
OFFICES = {"Leeds": "GBP", "Lyon": "EUR", "Basel": "CHF"}


def expenses(count: int, first_receipt: int, seed: int) -> list[dict[str, str]]:
    draw, rows = random.Random(seed), []
    for number in range(count):
        category, office = draw.choice(list(CATEGORIES)), draw.choice(list(OFFICES))
        usual, rate = CATEGORIES[category]
        amount = usual * draw.lognormvariate(0, 0.25)
        rows.append(
            {
                "receipt": f"R{first_receipt + number}",
                "office": office,
                "currency": OFFICES[office],
                "category": category,
                "amount": f"{amount:.2f}",
                "tax": f"{amount * rate:.2f}",
            }
        )
    return rows


def with_two_mistakes() -> list[dict[str, str]]:
    rows = expenses(20, 2001, seed=1)
    rows[6] |= {"category": "meals", "amount": "950.00", "tax": "95.00"}
    rows[14] |= {"office": "Lyon", "currency": "GBP"}
    return rows


def broken_export() -> list[dict[str, str]]:
    """One office has dropped out, and the tax is no longer filled in."""
    return [row | {"tax": ""} for row in expenses(300, 4001, seed=3) if row["office"] != "Basel"]


def year_to_audit(count: int = 3000) -> list[dict[str, str]]:
    rows = [
        {"date": str(date(2025, 1, 1) + timedelta(number * 365 // count))} | row
        for number, row in enumerate(expenses(count, 10_001, seed=0))
    ]
    meals, fuel = ([row for row in rows if row["category"] == name] for name in ("meals", "fuel"))
    for row in meals[400:409]:  # for some days, a till sent cents
        row["amount"] = f"{100 * float(row['amount']):.2f}"
    for row in fuel[100:700:200]:  # refunds were booked as expenses
        row["tax"] = f"-{row['tax']}"
    rows[1200]["currency"] = "BTC"
    rows[2500]["amount"] = "see note"
    return rows


if __name__ == "__main__":
    (folder := Path(sys.argv[1])).mkdir(parents=True, exist_ok=True)
    for name, rows in {
        "normal": expenses(500, 1001, seed=4),
        "new": with_two_mistakes(),
        "good-export": expenses(300, 3001, seed=2),
        "broken-export": broken_export(),
        "year": year_to_audit(),
    }.items():
        pl.DataFrame(rows).write_csv(folder / f"{name}.csv", quote_style="never")
