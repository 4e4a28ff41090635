"""Fills in the reference pages from the source while mkdocs builds the manual."""

import html
import inspect
import io

from docstring_parser import DocstringStyle, parse
from rich.console import Console

import sidelong
from sidelong.cli import app


def commands() -> str:
    sections = []
    for name in app:
        if not name.startswith("-"):
            text = io.StringIO()
            app.help_print([name], console=Console(file=text, width=96, color_system=None))
            sections.append(f"## {name}\n\n```text\n{text.getvalue().strip()}\n```")
    return "\n\n".join(sections)


def public_names() -> str:
    functions_first = sorted(sidelong.__all__, key=lambda name: (name[0].isupper(), name))
    return "\n\n".join(
        function(name) if name.islower() else f"::: sidelong.{name}" for name in functions_first
    )


def function(name: str) -> str:
    """From the function as it runs, since a command gets its keywords from a class of options."""
    found = getattr(sidelong, name)
    text, named = parse(found.__doc__, DocstringStyle.GOOGLE), inspect.signature(found).parameters
    first = [each.name for each in named.values() if each.kind is not each.KEYWORD_ONLY]
    call = ", ".join([*first, *["..."] * (len(first) < len(named))])
    rows = ["| Argument | Default | Meaning |", "|---|---|---|"]
    for each in text.params:
        default = named[each.arg_name].default
        shown = "" if default is inspect.Parameter.empty else f"`{default!r}`"
        meaning = html.escape(" ".join(each.description.split())).replace("|", "&#124;").replace("[", "&#91;")
        rows.append(f"| `{each.arg_name}` | {shown} | {meaning} |")
    return "\n\n".join([f"## `sidelong.{name}({call})`", text.description, "\n".join(rows)])


def on_page_markdown(markdown: str, **_: object) -> str:
    for placeholder, fill in {
        "<!-- The commands' help goes here. -->": commands,
        "<!-- The public names go here. -->": public_names,
    }.items():
        if placeholder in markdown:
            markdown = markdown.replace(placeholder, fill())
    return markdown
