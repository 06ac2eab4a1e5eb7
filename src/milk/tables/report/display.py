"""The ways in which a result shows itself: in a terminal, in a notebook, and as a page."""

import io
from typing import Any

from milk._runtime.files import PathLike, check_output, whole_file
from milk.tables.fit.table import Table
from milk.tables.wording import encodable


class Displayed:
    """A result about `_table`. Subclasses define `_screen` and `_page`."""

    _table: Table

    def to_html(self, path: PathLike | None = None) -> str:
        """One self-contained page, which is also written to `path` if that is given."""
        page = self._html(whole_page=True)
        if path is not None:
            check_output(path, *filter(None, [self._table.sheet.path]))
            with whole_file(path) as file:
                file.write(page.encode())
        return page

    def to_text(self, width: int = 100) -> str:
        """What a terminal shows, without colour."""
        from rich.console import Console

        screen = io.StringIO()
        Console(file=screen, width=width, color_system=None, force_jupyter=False).print(self)
        return "\n".join(line.rstrip() for line in screen.getvalue().splitlines())

    def _screen(self) -> Any:
        """Something that Rich can print."""
        raise NotImplementedError

    def _page(self) -> tuple[str, dict[str, Any]]:
        """The name of a template, and the values that it shows."""
        raise NotImplementedError

    def _html(self, whole_page: bool) -> str:
        from milk.tables.report.pages import render

        template, parts = self._page()
        return render(template, self._table, parts | {"whole_page": whole_page})

    def _repr_html_(self) -> str:
        return self._html(whole_page=False)

    def __rich__(self) -> Any:
        return self._screen()

    def __repr__(self) -> str:
        return encodable(self.to_text())
