import polars as pl
import pytest

from paratope import InputError
from paratope.files.labels import anomalies_in, read_labels


def test_labels_may_be_in_a_table_of_any_format(tmp_path):
    frame = pl.DataFrame({"label": ["ok", "fraud", "ok"]})
    frame.write_parquet(tmp_path / "a.parquet")
    frame.write_ndjson(tmp_path / "a.jsonl")
    for path in tmp_path.iterdir():
        assert read_labels(path, 3, None, None) == ["ok", "fraud", "ok"]


def test_a_name_that_recurs_does_not_take_its_last_label(write):
    path = write("labels.csv", ["name,label", "a,0", "b,0", "a,1"])
    assert read_labels(path, 3, ["a", "b", "a"], None) == ["0", "0", "1"]
    with pytest.raises(InputError, match="different labels for 'a'"):
        read_labels(path, 2, ["b", "a"], None)


@pytest.mark.parametrize("mark", ["", "NA", "N/A", "#N/A", "NULL"])
def test_a_missing_label_is_no_anomaly(mark):
    with pytest.raises(InputError, match="the label of item 2 is missing"):
        anomalies_in(["0", mark, "1"], ())
