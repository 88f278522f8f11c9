import os
import signal

import numpy as np
import pytest
from PIL import Image

from paratope import read_cities, read_tour

HEAD = "NAME : box\nTYPE : TSP\nDIMENSION : 4\nEDGE_WEIGHT_TYPE : EUC_2D\n"
BOX = HEAD + "NODE_COORD_SECTION\n1 0 0\n2 3.2 4\n3 3.2 0\n4 0 4\nEOF\n"
TOUR = "NAME : box.tour\nCOMMENT : Length = 14\nTYPE : TOUR\nDIMENSION : 4\nTOUR_SECTION\n1\n3\n2\n4\n-1\nEOF\n"  # noqa: E501


@pytest.mark.parametrize(
    "content",
    [
        BOX,
        BOX.lower().replace(" : ", ":").replace("eof\n", ""),
        ("\n" + BOX.replace("\n", " \r\n\r\n").replace("1 0 0", "1\t0e0\t0")).encode("utf-16"),
        BOX.replace("1 0 0\n2 3.2 4", "2 3.2 4\n1 0 0").replace(
            "TSP\n", "TSP (by A)\nCOMMENT: 1\n"
        ),
    ],
)
def test_a_tsplib_file_gives_a_tsplib_tour(run, write, content):
    assert run("paratope", "tour", write("box.txt", content)).out == TOUR


def test_other_results(run, write, tmp_path):
    path = write("box.tsp", BOX.replace("EUC", "CEIL"))
    run("paratope", "tour", path, "-o", tmp_path / "t", "--plot", tmp_path / "t.png")
    assert read_cities(path).length(read_tour(tmp_path / "t")) == 16
    with Image.open(tmp_path / "t.png") as picture:
        assert picture.size == (1200, 1050)
    assert run("paratope", "tour", path, "--format", "table").out == "1 > 3 > 2 > 4 > 1\n"
    assert run("paratope", "tour", path, "-o", path).refused("is an input")


@pytest.mark.parametrize("half", ["UPPER", "LOWER"])
@pytest.mark.parametrize("diagonal", ["", "_DIAG"])
@pytest.mark.parametrize("way", ["ROW", "COL"])
def test_every_layout_of_a_matrix(run, write, tmp_path, half, diagonal, way):
    matrix = np.triu(np.arange(16).reshape(4, 4), 1)
    matrix += matrix.T
    cells = [(a, b) if way == "ROW" else (b, a) for a in range(4) for b in range(4)]
    wanted = [(a, b) for a, b in cells if ((a < b) == (half == "UPPER") if a != b else diagonal)]
    weights = " ".join(str(matrix[cell]) for cell in wanted)
    layout = f"EXPLICIT\nEDGE_WEIGHT_FORMAT: {half}{diagonal}_{way}\nEDGE_WEIGHT_SECTION\n{weights}"
    path = write("m.tsp", HEAD.replace("EUC_2D", layout))
    assert (read_cities(path).rows == matrix).all()
    assert run("paratope", "tour", path, "--plot", tmp_path / "m.svg").status == 0


@pytest.mark.parametrize(
    ("table", "options"),
    [
        ("town,people,X (m),Y (m)\nA,9,0,0\nB,7,3,4\nC,1,3,0\nD,5,0,4\n", ["--id", "town"]),
        ("Stops\n\ntown;east;north\nA;0,5;0\nB;3,5;4\nC;3,5;0\nD;0,5;4\n", []),
        ("A 0 0\nB 3 4\nC 3 0\nD 0 4\n", []),
        ("n,a,b,c\nA,0,1,0\nB,3,8,4\nC,3,1,0\nD,0,2,4\n", ["--columns", "a,c", "--id", "n"]),
    ],
)
def test_tables_of_coordinates(run, write, table, options):
    rows = run("paratope", "tour", write("t.txt", table), "--format", "csv", *options).rows
    assert [(row["city"], row["distance_to_next"]) for row in rows] == list(
        zip("ACBD", ["3.0", "4.0"] * 2, strict=True)
    )


@pytest.mark.parametrize(
    ("header", "metric"),
    [
        ("Longitude,Latitude", None),
        ("decimalLongitude,decimalLatitude", None),
        ("stop_lng1,stop_lat1", None),
        ("X,Y", "great-circle"),
    ],
)
@pytest.mark.parametrize("east", [179.5, 0.5])
def test_latitude_and_longitude_are_on_the_globe(write, header, metric, east):
    cities = read_cities(write("t.csv", [header, f"{east},60", f"{-east},60"]), metric=metric)
    assert cities.length([0, 1]) == pytest.approx(111.19, abs=0.01)  # a degree is half as long


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.tsp", BOX[: BOX.index("4 0 4")], "line 8: NODE_COORD_SECTION has 3 lines for 4 cities"),
        ("a.tsp", BOX[: BOX.index(" 4\nEOF")], "line 9: expected a city and 2 coordinates"),
        ("a.tsp", HEAD, "has no NODE_COORD_SECTION"),
        ("a.tsp", "", "cut short"),
        ("a.tsp", BOX.replace(": TSP", ": ATSP"), "line 2: the type is ATSP"),
        ("a.tsp", TOUR, "the type is TOUR"),
        ("a.tsp", BOX.replace("EUC_2D", "MAN_2D"), "line 4: the weight type MAN_2D"),
        ("a.tsp", BOX.replace(": 4", ": 99999999999"), "line 3: the dimension"),
        ("a.tsp", BOX.replace("3 3.2", "2 3.2"), "line 8: each city needs"),
        ("a.tsp", BOX.replace("3 3.2", "3 x"), "line 8: expected numbers"),
        ("a.tsp", BOX.replace("3 3.2", "3 nan"), "line 8: a number is not finite"),
        ("a.tsp", BOX.replace("EOF", "FIXED_EDGES_SECTION\n1 2\n-1"), "fixed edges"),
        ("a.csv", "x,y\n1,2\n3,\n", "line 3: column 'y' has no value"),
        ("a.csv", "x,y\n1,2\n3,n\n", "line 3: column 'y' must hold numbers"),
        ("a.csv", "a,b,c\n1,2,3\n5,4,1\n", "--columns"),
        ("a.csv", "id,x\n1,2\n3,5\n", "--columns"),
        ("a.csv", "x,y\n", "has no cities"),
    ],
)
def test_bad_files_name_their_cause(run, write, name, content, message):
    assert run("paratope", "tour", write(name, content)).refused(message)


def test_a_column_cannot_be_both_coordinates(run, write):
    path = write("t.csv", "x,y\n1,2\n3,5\n")
    assert run("paratope", "tour", path, "--columns", "x,x").refused("named twice")


def test_ctrl_c_gives_the_best_tour_so_far(run, write, monkeypatch, tmp_path):
    path = write("p.csv", ["x,y", *(f"{x},{x * x % 37}" for x in range(50))])
    interrupt = lambda *_: os.kill(os.getpid(), signal.SIGINT)  # noqa: E731
    monkeypatch.setattr("paratope.optimize.tours.search.report", interrupt)
    finished = run("paratope", "tour", path, "-t", 1000, "-o", tmp_path / "t")
    assert finished.status == 0
    assert "after 1 generation; the search was stopped" in finished.err
    assert len(read_tour(tmp_path / "t")) == 50
    assert signal.getsignal(signal.SIGINT) is signal.default_int_handler
