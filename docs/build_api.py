"""Write api.md from the public docstrings: `python docs/build_api.py`."""

import inspect
import re
import textwrap
from pathlib import Path

import bayeskit as bk

MODULES = [bk, bk.replicates, bk.regression, bk.sources, bk.shapley]


def signature(member):
    if inspect.isclass(member) and issubclass(member, Warning):
        return ""
    found = inspect.signature(member)
    bare = [x.replace(annotation=x.empty) for x in found.parameters.values()]
    return str(found.replace(parameters=bare, return_annotation=found.empty))


def description(member):
    """The docstring as Markdown, up to its examples."""
    text = inspect.getdoc(member).split("Examples\n---")[0].replace("``", "`")
    text = re.sub(r"^(\w[\w, ]*)\n    (?=\S)", r"- `\1`: ", text, flags=re.MULTILINE)
    return re.sub(r"^(\w+)\n-{3,}$", r"**\1**\n", text, flags=re.MULTILINE).strip()


def build():
    parts = ["# API reference", "Built from the docstrings by `python docs/build_api.py`."]
    for module in MODULES:
        parts += [f"## {module.__name__}", module.__doc__]
        for name in module.__all__:
            if callable(member := getattr(module, name)):
                call = textwrap.fill(name + signature(member), 100, subsequent_indent="    ")
                parts += [f"### {name}", f"```text\n{call}\n```", description(member)]
    return "\n\n".join(parts) + "\n"


if __name__ == "__main__":
    Path(__file__).with_name("api.md").write_text(build())
