"""A followed file loses no line, however it is rotated; or the loss is reported."""

import os
import shutil
import time
from contextlib import closing

import pytest

from paratope.files import follow
from paratope.files.follow import Follower


class Done(Exception):
    pass


def followed(path, *steps, place=None, behind=None):
    """The lines that come. Whenever the reader has caught up it takes a step, and after its first
    lines it calls `behind`."""
    steps, found = list(steps), []

    def on_idle():
        if not steps:
            raise Done
        steps.pop(0)()

    follower = Follower(str(path), None, True, on_idle)
    follower.place = place
    with pytest.raises(Done), closing(iter(follower)) as sources:  # noqa: PT012
        for source in sources:
            start = follower.first_new_line(source)
            for lines in source.lines():
                numbered = enumerate(lines.data.decode().splitlines(), lines.first)
                found += [line for number, line in numbered if line and number >= start]
                follower.passed(source, lines.first + lines.size - 1)
                behind = behind and behind()
    return found, follower.place


def append(path, text):
    with path.open("a") as file:
        file.write(text)


def numbered(start, stop):
    return "".join(f"line {number:05}\n" for number in range(start, stop))


def test_a_half_line_waits_for_its_end(write):
    path = write("log", "a\nb")
    assert followed(path, lambda: append(path, "c\nd"))[0] == ["a", "bc"]


def test_late_writes_to_a_renamed_file_are_read(write):
    path = write("log", "a\n")
    old = path.with_name("moved away")

    def rotate():
        path.rename(old)
        path.write_text("b\n")

    steps = rotate, lambda: append(old, "late\nha"), lambda: append(old, "lf\n")
    assert followed(path, *steps, lambda: append(path, "c\n"))[0] == ["a", "b", "late", "half", "c"]


def test_a_half_line_of_a_renamed_file_is_read_in_the_end(write, monkeypatch):
    monkeypatch.setattr(follow, "_QUIET_SECONDS", -1)
    path = write("log", "a\nb")
    steps = lambda: path.rename(f"{path}.1"), lambda: path.write_text("c\n")
    assert followed(path, *steps)[0] == ["a", "b", "c"]


@pytest.mark.parametrize("way", ["rename", "copy and truncate"])
def test_a_reader_that_is_behind_two_rotations_loses_nothing(write, monkeypatch, way):
    monkeypatch.setattr(follow, "_BLOCK", 2000)
    monkeypatch.setattr(Follower, "_keep_looking", lambda *_: None)  # as in a stopped process
    write("log.1", "read long ago\n")
    path = write("log", numbered(0, 1000))

    def rotate_twice():
        for number in (1, 2):
            path.with_suffix(".1").replace(f"{path}.2")
            (os.rename if way == "rename" else shutil.copy)(path, f"{path}.1")
            path.write_text(numbered(1000 * number, 1000 * number + 1000))

    assert followed(path, behind=rotate_twice)[0] == numbered(0, 3000).splitlines()


def test_a_file_that_comes_and_goes_while_the_reader_is_busy_is_read(write):
    path = write("log", "a\n")

    def replace_twice():
        for text in ("b\n", "c\n"):
            write("next", text).replace(path)
            time.sleep(0.5)

    assert followed(path, behind=replace_twice)[0] == ["a", "b", "c"]


def test_what_is_cut_off_without_a_copy_is_reported_with_its_size(write, monkeypatch, caplog):
    monkeypatch.setattr(follow, "_BLOCK", 1100)
    path = write("log", numbered(0, 1000))
    found, _ = followed(path, behind=lambda: path.write_text("new\n") and None)
    assert found == [*numbered(0, 100).splitlines(), "new"]
    assert "at least 9,900 bytes were lost" in caplog.text


def test_a_rotation_between_two_runs_loses_nothing(write):
    path = write("app.log", numbered(0, 500))
    _, place = followed(path)
    append(path, numbered(500, 600))
    path.rename(path.with_name("app-20240131.log"))
    path.write_text(numbered(600, 700))
    assert followed(path, place=place)[0] == numbered(500, 700).splitlines()
