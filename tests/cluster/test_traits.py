import numpy as np
import polars as pl
from matplotlib.figure import Figure

from paratope import AiNet, plot_network
from paratope.cluster.traits import Trait, traits_of
from paratope.data.encoding import Schema
from paratope.data.frames import Frame

DRAW = np.random.default_rng(0)
LABELS = np.repeat([0, 1, 2], 101)
STEPS = np.tile(np.arange(101.0), 3)


def traits(**columns):
    return traits_of(*Schema.learn(Frame(pl.DataFrame(columns))), LABELS, [0, 1, 2])


def test_a_number_is_low_high_or_between_and_noise_is_no_trait():
    found = traits(noise=DRAW.normal(size=303), age=STEPS + 1000 * LABELS)
    assert found == {
        0: [Trait("age is low", "10 to 90, against 1020 to 2080")],
        1: [Trait("age is 1010 to 1090", "against 20 to 2080")],
        2: [Trait("age is high", "2010 to 2090, against 20 to 1080")],
    }


def test_categories_and_missing_cells_are_counted():
    plan = np.where((LABELS == 0) & (STEPS > 10), "pro", DRAW.choice(["a", "b", "c", "d"], 303))
    found = traits(plan=plan, rent=np.where(LABELS == 2, np.nan, STEPS))
    assert found[0][0] == Trait("plan is 'pro'", "89%, against 0%")
    assert found[2] == [Trait("rent is missing", "100%, against 0%")]


def test_close_numbers_get_the_digits_that_tell_them_apart():
    (trait,) = traits(latitude=52 + LABELS / 1000 + STEPS / 1e6)[2]
    assert trait.figures == "52.002 to 52.0021, against 52 to 52.0011"


def test_the_command_and_the_legend_say_what_sets_clusters_apart(run, write):
    name = "$\\frac$[b]\x1b"
    table = pl.DataFrame({name: DRAW.normal(size=300) + np.arange(300) // 200 * 30})
    table = table.with_columns(other=DRAW.normal(size=300))
    shown = run(
        "paratope", "cluster", write("t.csv", table.write_csv()), "-k", 2, "--format", "table"
    )
    assert "$\\frac$[b]\\x1b is high (" in shown.out
    ax = plot_network(AiNet(2).fit(table), table, Figure().add_subplot())
    ax.figure.draw_without_rendering()
    assert [text.get_text() for text in ax.get_legend().get_texts()] == [
        "0: $\\frac$[b]\\x1b is low",
        "1: $\\frac$[b]\\x1b is high",
    ]
