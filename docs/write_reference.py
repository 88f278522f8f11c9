"""Write reference.md from the docstrings. A test checks that it is up to date."""

import ast
import inspect
import re
import textwrap
from pathlib import Path

import paratope

PAGE = Path(__file__).with_name("reference.md")
GROUPS = {
    "detect": "Detectors",
    "online": "Streams and the basic algorithm",
    "classify": "Classifiers",
    "cluster": "Clustering",
    "optimize": "Optimisers",
    "repertoire": "Exact repertoires",
    "files": "Files",
    "report": "Plots",
    "runtime": "Errors",
}


def signature(name: str, function) -> str:
    """As in the source, without its annotations."""
    arguments = ast.parse(textwrap.dedent(inspect.getsource(function))).body[0].args
    for argument in (*arguments.args, *arguments.kwonlyargs):
        argument.annotation = None
    return f"{name}({re.sub(r'^self(, )?', '', ast.unparse(arguments))})"


def markdown(docstring: str) -> str:
    """Parameters and attributes become tables."""
    summary, *sections = re.split(r"(?m)^(\w+)\n-{3,}\n", docstring.replace("``", "`"))
    parts = [summary.strip()]
    for title, body in zip(sections[::2], sections[1::2], strict=True):
        if title == "Examples":
            parts.append(f"```pycon\n{body.strip()}\n```")
        elif entries := re.findall(r"(?m)^(\S.*)\n((?: +.*\n?)+)", body):
            rows = (f"| `{name}` | {' '.join(text.split())} |" for name, text in entries)
            parts.append("\n".join([f"| {title.lower()} | |", "| --- | --- |", *rows]))
        else:
            parts.append(f"{title}: {body.strip()}")
    return "\n\n".join(parts)


def own_members(cls) -> dict:
    bases = [base for base in reversed(cls.__mro__) if base.__module__.startswith("paratope")]
    return {name: member for base in bases for name, member in vars(base).items()}


def entry(name: str) -> str:
    thing, parts = getattr(paratope, name), [f"### {name}"]
    members = own_members(thing) if inspect.isclass(thing) else {}
    function = members.get("__init__") if members else thing
    if function and function.__code__.co_filename.endswith(".py"):  # a dataclass's is not
        call = textwrap.fill(signature(name, function), 100, subsequent_indent="    ")
        parts.append(f"```text\n{call}\n```")
    parts.append(markdown(inspect.cleandoc(thing.__doc__)))
    methods = [
        f"| `{signature(method, member)}` | {' '.join(member.__doc__.replace('``', '`').split())} |"
        for method, member in members.items()
        if inspect.isfunction(member) and member.__doc__ and method[0] != "_"
    ]
    return "\n\n".join(
        parts + ["\n".join(["| method | |", "| --- | --- |", *methods])] * bool(methods)
    )


def page() -> str:
    parts = ["# Reference", "Every name is in `paratope`. `write_reference.py` makes this page."]
    for package, title in GROUPS.items():
        names = [name for name in paratope.__all__ if paratope._HOMES[name].startswith(package)]
        parts += [f"## {title}", *map(entry, names)]
    return "\n\n".join(parts) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page())
