"""Write api.md, beside this file, from the docstrings: make api"""

import importlib
import inspect
import pkgutil
import re
import textwrap
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

PAGE = Path(__file__).with_name("api.md")
WHOLE = ["tables", "preprocessing", "measures"]  # packages whose own names come first,
BY_MODULE = ["measures", "supervised", "unsupervised", "ext"]  # those that are listed module by module,
REST = ["datasets", "utils", "utils.parallel"]  # and the small ones
INTRODUCTION = """\
# API reference

Built from the docstrings by `make api`. `help(name)` adds an example. [Learners](learners.md) describes the
methods that every learner and model has. A name in several modules is described under the first."""


def module_names() -> Iterator[str]:
    yield from (f"milk.{name}" for name in WHOLE)
    for package in BY_MODULE:
        path = importlib.import_module(f"milk.{package}").__path__
        yield from (f"milk.{package}.{each.name}" for each in pkgutil.iter_modules(path) if each.name[0] != "_")
    yield from (f"milk.{name}" for name in REST)
    yield "milk"


def members(module: Any) -> dict[str, Any]:
    """The functions and classes that a module lists or, failing that, defines."""
    own = [name for name, value in vars(module).items() if getattr(value, "__module__", "") == module.__name__]
    names = [name for name in getattr(module, "__all__", own) if name[0] != "_"]
    return {name: getattr(module, name) for name in names if callable(getattr(module, name))}


def signature(name: str, thing: Any) -> str:
    """Without annotations."""
    found = inspect.signature(thing.__init__ if inspect.isclass(thing) else thing)
    kept = [each.replace(annotation=each.empty) for each in found.parameters.values() if each.name != "self"]
    text = "()" if getattr(thing, "__init__", None) is object.__init__ else str(inspect.Signature(kept))
    return name + re.sub(r"<function (\w+) at \w+>", r"\1", text)


def prose(thing: Any) -> str:
    """A numpydoc docstring as Markdown, up to its examples."""
    text = re.split(r"^(?:Examples\n-+|>>>)", inspect.getdoc(thing) or "", flags=re.MULTILINE)[0]
    description, *sections = re.split(r"^(\w[\w ]*)\n-{3,}\n", text, flags=re.MULTILINE)
    parts = [description.strip()]
    for title, body in zip(sections[::2], sections[1::2], strict=True):
        entries = re.findall(r"^(\S.*)\n?((?: +.*\n?)*)", body, flags=re.MULTILINE)
        parts += [f"{title}:", "\n".join(bullet(*entry) for entry in entries)]
    return "\n\n".join(parts)


def bullet(head: str, text: str) -> str:
    name, _, kind = head.partition(" : ")
    line = f"- `{name}`" + f" ({kind})" * bool(kind) + f": {' '.join(text.split())}" * bool(text.strip())
    return wrapped(line, "  ")


def methods(kind: Any) -> Iterator[str]:
    """A line for each documented method and property, except those that all learners and models share."""
    for name, member in inspect.getmembers(kind) if inspect.isclass(kind) else []:
        function = getattr(member, "fget", member)
        home = getattr(function, "__module__", None) or ""
        if name[0] != "_" and home.startswith("milk.") and not home.startswith("milk._") and function.__doc__:
            called = name if isinstance(member, property) else signature(name, function)
            yield bullet(called, prose(function).split("\n\n")[0])


def entry(thing: Any, names: list[str]) -> Iterator[str]:
    yield f"### {quoted(names)}"
    if not re.search(r"(Model|Report|Clustering|Warning)$", names[0]):  # which users never construct
        yield f"```text\n{wrapped(signature(names[0], thing))}\n```"
    yield prose(thing)
    if lines := list(methods(thing)):
        yield from ("Members:", "\n".join(lines))


def page() -> str:
    """Each thing is described once, under the first module that has it."""
    contents, parts, described = ["| Module | Names |", "|---|---|"], [], set()
    for module in map(importlib.import_module, module_names()):
        found = members(module)
        if new := [thing for thing in dict.fromkeys(found.values()) if thing not in described]:
            link = f"[`{module.__name__}`](#{module.__name__.replace('.', '')})"
            contents.append(f"| {link} | {quoted(found)} |")
            parts += [f"## `{module.__name__}`", prose(module)]
            for thing in new:
                parts += entry(thing, [name for name in found if found[name] is thing])
            described.update(new)
    return "\n\n".join([INTRODUCTION, "\n".join(contents), *parts]) + "\n"


def quoted(names: Iterable[str]) -> str:
    return ", ".join(f"`{name}`" for name in names)


def wrapped(text: str, indent: str = "    ") -> str:
    return textwrap.fill(text, 120, subsequent_indent=indent, break_on_hyphens=False)


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
