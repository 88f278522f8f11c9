"""A stand-in for a stream, for the readers of single formats."""


class Stream:
    """Gives its lines in runs of `step`, and notes bad lines instead of raising."""

    name = "stream"

    def __init__(self, text, step):
        self.lines, self.step, self.rejected = text.split("\n")[:-1], step, []
        self.sample = self.lines

    def texts(self, *, whole=False):
        for low in range(0, len(self.lines), self.step):
            yield "".join(f"{line}\n" for line in self.lines[low : low + self.step])

    def reject(self, line, problem):
        self.rejected.append((line, problem))
