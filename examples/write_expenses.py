"""Write a year of invented card expenses with four problems in it, for an audit.

python examples/write_expenses.py expenses.csv
paratope detect expenses.csv
"""

import csv
import random
import sys
from datetime import date, timedelta
from pathlib import Path

#: For each category: the usual amount, and the rate of tax.
CATEGORIES = {"fuel": (55, 0.2), "meals": (24, 0.1), "hotel": (180, 0.1), "equipment": (900, 0.2)}
OFFICES = {"Leeds": "GBP", "Lyon": "EUR", "Basel": "CHF"}


def expenses(count: int = 3000) -> list[dict[str, str]]:
    draw, rows = random.Random(0), []
    for number in range(count):
        category, office = draw.choice(list(CATEGORIES)), draw.choice(list(OFFICES))
        usual, rate = CATEGORIES[category]
        amount = usual * draw.lognormvariate(0, 0.25)
        rows.append(
            {
                "receipt": f"R{10_001 + number}",
                "date": str(date(2025, 1, 1) + timedelta(number * 365 // count)),
                "office": office,
                "currency": OFFICES[office],
                "category": category,
                "amount": f"{amount:.2f}",
                "tax": f"{amount * rate:.2f}",
            }
        )
    meals, fuel = ([row for row in rows if row["category"] == name] for name in ("meals", "fuel"))
    for row in meals[400:409]:  # for some days, a till sent cents
        row["amount"] = f"{100 * float(row['amount']):.2f}"
    for row in fuel[100:700:200]:  # refunds were booked as expenses
        row["tax"] = f"-{row['tax']}"
    rows[1200]["currency"] = "BTC"
    rows[2500]["amount"] = "see note"
    return rows


if __name__ == "__main__":
    with Path(sys.argv[1]).open("w", newline="") as file:
        rows = expenses()
        writer = csv.DictWriter(file, list(rows[0]))
        writer.writeheader()
        writer.writerows(rows)
