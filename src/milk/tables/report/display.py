"""The ways in which a result shows itself: in a terminal, in a notebook, and as a page."""

import io
from typing import Any, ClassVar

from milk._runtime.files import PathLike, check_output, whole_file
from milk.tables.fit.task import Table


class Displayed:
    """A result with a function named `_view` in `screens`, and a template of that name."""

    _view: ClassVar[str]
    _table: Table

    def to_html(self, path: PathLike | None = None) -> str:
        """One self-contained page, which is also written to `path` if that is given."""
        from milk.tables.report import pages

        page = pages.render(self._view, self, whole_page=True)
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

    def _repr_html_(self) -> str:
        from milk.tables.report import pages

        return pages.render(self._view, self, whole_page=False)

    def __rich__(self) -> Any:
        from milk.tables.report import screens

        return getattr(screens, self._view)(self)

    def __repr__(self) -> str:
        return self.to_text()
