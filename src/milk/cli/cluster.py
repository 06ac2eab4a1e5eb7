"""`milk cluster`."""

from pathlib import Path
from typing import Annotated, Any

from typer import Option

import milk
from milk.cli.shared_options import File, Ignore, Page, Seed, reads_table
from milk.cli.streams import check_outputs, show, tell, write_table


@reads_table()
def cluster(
    file: File,
    k: Annotated[int | None, Option("--k", "-k", min=1, metavar="N", help="How many. By default, chosen.")] = None,
    ignore: Ignore = None,
    seed: Seed = 0,
    report: Page = None,
    output: Annotated[
        Path | None, Option("--output", "-o", metavar="OUT.csv", help="Write each row's cluster.")
    ] = None,
    save: Annotated[
        Path | None, Option(metavar="MODEL.milk", help="Save the clustering, for `milk predict` to apply to new rows.")
    ] = None,
    **reading: Any,
) -> None:
    """Find groups of similar rows in a table without labels."""
    check_outputs([output], file, page=report, model=save)
    found = milk.tables.cluster(file, k, ignore=ignore, save=save, R=seed, **reading)
    if save is not None:
        tell(f"Wrote {save}.")
    if report is not None:
        found.to_html(report)
        tell(f"Wrote {report}.")
    if output is not None:
        write_table([found.to_frame()], output)
    show(found)
