import io
import os
import threading

import pytest

from paratope.files import blocks

pytestmark = pytest.mark.skipif(os.name == "nt", reason="needs select on pipes")


@pytest.fixture
def pipe(monkeypatch):
    monkeypatch.setattr(blocks, "_PIPE_CAPACITY", 100)
    monkeypatch.setattr(blocks, "_REFILL_SECONDS", 60)
    reading, writing = os.pipe()
    with io.FileIO(reading) as source, io.FileIO(writing, "w") as sink:
        yield source, sink


def test_a_writer_that_filled_the_pipe_may_complete_the_block(pipe):
    source, sink = pipe
    sink.write(b"a" * 100)
    threading.Timer(0.1, sink.write, [b"b" * 100]).start()
    assert blocks.next_block(source, 150, waits=False) == (b"a" * 100 + b"b" * 50, False)


def test_a_few_lines_are_passed_on_without_the_next(pipe):
    source, sink = pipe
    sink.write(b"a\n")
    later = threading.Timer(5, sink.write, [b"b\n"])
    later.start()
    assert blocks.next_block(source, 4, waits=False) == (b"a\n", False)
    later.cancel()
