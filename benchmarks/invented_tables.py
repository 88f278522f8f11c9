"""Invented tables that are hard in one way each, and faults to plant in tables of mixed types."""

import numpy as np
import polars as pl


def flows(draw, count):
    """A firewall's log, with long tails and a port that decides the rest."""
    port = draw.choice([53, 80, 443], count, p=[0.45, 0.15, 0.4])
    is_web = port != 53
    packets = np.where(is_web, 3 + draw.lognormal(2.3, 1.2, count), 2).astype(int)
    sent = (packets * draw.lognormal(4.5, 0.4, count)).astype(int)
    received = (packets * draw.lognormal(5.5, 0.7, count)).astype(int)
    seconds = np.where(is_web, 15 + draw.lognormal(3.5, 1, count), 30).astype(int)
    return pl.DataFrame(
        {
            "src_port": draw.integers(49152, 65535, count),
            "dst_port": port,
            "packets": packets,
            "sent": sent,
            "received": received,
            "bytes": sent + received,
            "seconds": seconds,
        }
    )


def with_a_giant(rows):
    giant = {"dst_port": 53, "packets": 10**6, "sent": 75 * 10**7, "received": 25 * 10**7}
    return pl.concat([rows, pl.DataFrame([rows.row(0, named=True) | giant | {"bytes": 10**9}])])


def orders(draw, count):
    quantity, price = draw.integers(1, 9, count), draw.lognormal(3, 0.45, count).round(2)
    return pl.DataFrame(
        {
            "region": draw.choice(["north", "east", "south", "west"], count),
            "quantity": quantity,
            "price": price,
            "total": (quantity * price).round(2),
            "days_to_ship": draw.gamma(4, 1, count).round(1),
        }
    )


#: The median amount of each category, the deviation of its logarithm, and its share.
CATEGORIES = {
    "fuel": (50, 0.25, 0.2),
    "food": (25, 0.8, 0.25),
    "books": (18, 0.7, 0.19),
    "travel": (200, 0.8, 0.2),
    "postage": (6, 0.5, 0.15),
    "court fees": (10_000, 0.4, 0.01),
}


def purchases(draw, count):
    """Each card belongs to one office, and each merchant to one category."""
    medians, deviations, shares = np.transpose([*CATEGORIES.values()])
    kind, card = draw.choice(len(shares), count, p=shares), draw.integers(80, size=count)
    category = np.array([*CATEGORIES])[kind]
    shop = np.where(shares[kind] > 0.1, np.minimum(draw.zipf(1.8, count), 40), 1)
    net = (medians[kind] * draw.lognormal(0, deviations[kind])).round(2)
    return pl.DataFrame(
        {
            "card": [f"C{number:03}" for number in card],
            "office": [f"office {number // 8}" for number in card],
            "city": np.array(["Leeds", "York", "Hull", "Bath", "Ely"])[card // 16],
            "category": category,
            "merchant": [f"{name} shop {n}" for name, n in zip(category, shop, strict=True)],
            "net": net,
            "billed": (1.2 * net).round(2),
        }
    )


def staff(draw, count):
    grade, years = draw.choice(4, count, p=[0.4, 0.3, 0.2, 0.1]), draw.integers(0, 25, count)
    is_full_time = draw.random(count) < 0.8
    salary = 28_000 * 1.6**grade * (1 + years / 100) * draw.lognormal(0, 0.05, count)
    return pl.DataFrame(
        {
            "grade": np.array(["junior", "senior", "lead", "director"])[grade],
            "site": draw.choice(["north", "south", "remote"], count),
            "full_time": is_full_time,
            "hours": (np.where(is_full_time, 39, 20) + draw.normal(0, 1.5, count)).round(1),
            "years": years,
            "salary": salary.round(2),
            "bonus": (salary * draw.lognormal(-2.5, 0.2, count)).round(2),
            "commute": np.where(draw.random(count) < 0.1, np.nan, draw.gamma(5, 3, count).round(1)),
        }
    )


def readings(draw, count, correlation):
    """Consecutive readings of 8 sensors, each an autoregression of order 1."""
    steps = draw.normal(size=(count, 8))
    for row in range(1, count):
        steps[row] = correlation * steps[row - 1] + np.sqrt(1 - correlation**2) * steps[row]
    return steps


def narrow(draw, count, shape, columns):
    """A few numbers of one shape, such as "normal", and a category."""
    numbers = pl.DataFrame(getattr(draw, shape)(size=(count, columns)), orient="row")
    return numbers.with_columns(kind=pl.Series(draw.choice(["a", "b"], count)))


def discounted(draw, count):
    """Orders of which one in twenty has a discount."""
    discount = np.where(draw.random(count) < 0.05, draw.uniform(1, 30, count).round(1), 0)
    return orders(draw, count).with_columns(discount=pl.Series(discount))


def with_a_cluster(draw, count, members):
    """The cluster is the last rows."""
    return np.vstack([draw.normal(size=(count, 6)), draw.normal(5, 0.1, (members, 6))])


#: For each table: the numbers to multiply or divide, by how much, and the text to swap.
FAULTS = {
    flows: ({"sent": 30, "received": 100, "packets": 100, "bytes": 10, "seconds": 300}, []),
    orders: ({"price": 20, "total": 10, "quantity": 20, "days_to_ship": 30}, []),
    purchases: ({"net": 10, "billed": 10}, ["office", "city", "category"]),
    staff: ({"salary": 3, "bonus": 10, "hours": 3, "commute": 20}, []),
}


def planted(draw, table, count):
    """Rows with one wrong cell each; its column; and the value that it had.

    A number is made too large or, unless it is whole, too small. Text becomes that of another
    row, or a new word.
    """
    rows, (factors, swapped) = table(draw, count).fill_nan(None).drop_nulls(), FAULTS[table]
    words = [name for name, dtype in rows.schema.items() if dtype == pl.String]
    faults = [*factors, *swapped, *words[:1]]
    records, columns, truths = rows.to_dicts(), [], []
    for record in records:
        fault = draw.integers(len(faults))
        name = faults[fault]
        columns.append(name)
        truths.append(value := record[name])
        if name in factors:
            is_raised = isinstance(value, int) or draw.random() < 0.5
            record[name] = value * factors[name] if is_raised else value / factors[name]
        elif fault == len(faults) - 1:
            record[name] = "something new"
        else:
            record[name] = str(draw.choice(rows[name].filter(rows[name] != value).to_numpy()))
    return pl.DataFrame(records, rows.schema), columns, truths


def is_named(explanation, column, truth):
    """Whether the column comes first, and a number is expected on the side where it was."""
    if not explanation.causes or (cause := explanation.causes[0]).column != column:
        return False
    return isinstance(truth, str) or (cause.expected > cause.value) == (truth > cause.value)
