"""Directives that take the manual's lists from the code, so that the two cannot drift apart."""

import contextlib
import io
import pkgutil
from typing import Any

from docutils import nodes
from sphinx.application import Sphinx
from sphinx.util.docutils import SphinxDirective

from chasefil.cli import main


class Columns(SphinxDirective):
    """A table of columns, from the names of one or more dictionaries of headings."""

    required_arguments = 1
    final_argument_whitespace = True

    def run(self) -> list[nodes.Node]:
        """Build the table."""
        rows = [("Column", "Unit", "Meaning")]
        for source in self.arguments[0].split():
            headings = pkgutil.resolve_name(source).items()
            rows += [(f"``{name}``", str(heading.unit or ""), heading.description) for name, heading in headings]
        body = "".join(f"   * - {name}\n     - {unit}\n     - {meaning}\n" for name, unit, meaning in rows)
        return self.parse_text_to_nodes(f".. list-table::\n   :header-rows: 1\n\n{body}")


class CommandHelp(SphinxDirective):
    """What ``chasefil COMMAND --help`` prints."""

    required_arguments = 1

    def run(self) -> list[nodes.Node]:
        """Run the command."""
        with contextlib.redirect_stdout(io.StringIO()) as text, contextlib.suppress(SystemExit):
            main([self.arguments[0], "--help"])
        return [nodes.literal_block(text=text.getvalue(), language="text")]


def setup(app: Sphinx) -> dict[str, Any]:
    """Register the directives."""
    app.add_directive("columns", Columns)
    app.add_directive("command-help", CommandHelp)
    return {"parallel_read_safe": True}
