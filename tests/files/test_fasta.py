from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st
from reference.sources import Stream

from paratope import InputError
from paratope.files.fasta import fasta_records, fastq_records, is_fasta, is_fastq
from paratope.files.text import Source


def read(reader, source):
    batches = list(reader(source, False))
    for batch, following in pairwise(batches):
        assert batch.lines[-1] <= batch.end < following.lines[0]
    return [record for batch in batches for record in zip(*batch[:3], strict=True)]


@pytest.mark.parametrize(
    ("text", "kind"),
    [
        (">a\nACGT", "fasta"),
        (">a", "fasta"),
        ("; made today\n>a\nAC?T\n>b\nac-* gt", "fasta"),
        (">a\n" + "ACGT" * 10 + "1", "fasta"),
        ("> Is it done?\nYes, it is all done.", None),
        ("> one\n> two", None),
        ("; settings\nverbose", None),
        ("@a\nACGT\n+\n@III", "fastq"),
        ("@a b\nAC\nGT\n+a b\nII\nII", "fastq"),
        ("@a b\nACGT\n+a\nIIII", "fastq"),
        pytest.param("@a\n" + "ACGT" * 70_000, "fastq", id="long read"),
        ("@ann\nhello\n+1\nbye", None),
        ("@relation r\n@attribute a real\n@data\n+1", None),
        ("", None),
    ],
)
def test_the_formats_are_recognised(text, kind):
    sample = text.splitlines()
    assert (is_fasta(sample), is_fastq(sample)) == (kind == "fasta", kind == "fastq")


def test_fasta_records(write):
    text = "; note\n\n>one a > b\nacGT\n;note\nA? C\n\n  >two\n>\nTT"
    wanted = [("one", "acGTA?C", 3), ("two", "", 8), ("", "TT", 9)]
    assert read(fasta_records, Source(write("a.fa", text))) == wanted
    assert list(fasta_records(Source(write("a.fa", text)), True))[-1].end == 10


def test_a_comment_may_be_the_first_title(write):
    path = write("a.fa", "\n;one x\n; note\nMD*\n>two\nAD\n")
    assert read(fasta_records, Source(path)) == [("one", "MD*", 2), ("two", "AD", 5)]


@pytest.mark.parametrize(
    ("reader", "text", "message"),
    [
        (fasta_records, "\nACGT\n>a\nAC", "line 2: FASTA must start"),
        (fastq_records, "@a\nAC\n+\nII\nAC", "line 5: a FASTQ record must start"),
        (fastq_records, "@a\nAC\n+\nII\n@b\nAC\n+\nI", "line 5: the FASTQ record is cut short"),
        (fastq_records, "@a\nAC\n+\nIII", "line 1: .* one quality for each"),
        (fastq_records, "@a\nAC\n@b\nAC\n+\nII", "line 1: .* one quality for each"),
    ],
)
def test_a_bad_record_is_named(reader, text, message, write):
    with pytest.raises(InputError, match=message):
        read(reader, Source(write("a", text)))


def test_a_stream_goes_on_after_a_bad_record():
    stream = Stream("@a\nACG\n+\nII\n@next\nAC\n+\nII\n", 3)
    assert read(fastq_records, stream) == [("next", "AC", 5)]
    assert [line for line, _ in stream.rejected] == [1]


def wrapped(text, width):
    return [text[low : low + width] for low in range(0, len(text), width)] or [""]


@given(
    st.lists(st.tuples(st.text("ACgt?", max_size=9), st.sampled_from("@+I>"))),
    st.sampled_from([2, 4, 80]),
    st.integers(1, 40),
    st.booleans(),
)
def test_what_was_written_is_read_wherever_it_is_cut(reads, width, step, has_qualities):
    lines, wanted = [], []
    for number, (residues, quality) in enumerate(reads):
        wanted.append((f"r{number}", residues, len(lines) + 1))
        lines += [f"{'>@'[has_qualities]}r{number} note", *wrapped(residues, width)]
        if has_qualities:
            lines += ["+", *wrapped(quality * len(residues), width)]
    stream = Stream("".join(f"{line}\n" for line in lines), step)
    assert read(fastq_records if has_qualities else fasta_records, stream) == wanted
    assert not stream.rejected


PIECES = ["@a\nAC\n+\n@I"] * 6 + ["@b\n+C\n+\nII", "@c\nA \n+\nII", "@d\nAC\n+\nI ", "@e\n\n+\n"]
PIECES += ["@f", "+", "AC", "", ";g", ">h", " >i", " ;"]


@pytest.mark.parametrize("reader", [fasta_records, fastq_records])
@given(st.lists(st.sampled_from(PIECES)), st.integers(2, 60))
def test_any_text_is_read_as_it_is_line_by_line(reader, pieces, step):
    text = "".join(f"{piece}\n" for piece in pieces)
    fast, slow = Stream(text, step), Stream(text, 1)
    assert (read(reader, fast), fast.rejected) == (read(reader, slow), slow.rejected)


def test_fasta_with_odd_letters_is_fasta_if_the_normal_file_was(run, write):
    normal = write("normal.fasta", [f">s{n}\nACGTAC{'GT'[n % 2]}A" for n in range(30)])
    new = write("new.fasta", [">one", "1 ACGT 5 ACGA", ">two", "1 ACGT"])
    assert [row["item"] for row in run("paratope", "detect", normal, new).rows] == ["one", "two"]
