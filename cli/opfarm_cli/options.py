"""The options that several commands take."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, TypeVar

import typer
from pydantic import BaseModel

Spec = TypeVar("Spec", bound=BaseModel)

AsJson = Annotated[bool, typer.Option("--json", help="Print JSON, for programs.")]
JunitFile = Annotated[Path | None, typer.Option(dir_okay=False, help="Write JUnit XML here.")]
CsvFile = Annotated[Path | None, typer.Option(dir_okay=False, help="Write CSV here.")]
MarkdownFile = Annotated[Path | None, typer.Option(dir_okay=False, help="Write Markdown here.")]
CaseFiles = Annotated[
    list[Path] | None,
    typer.Option(exists=True, dir_okay=False, metavar="FILE", help="Cases, with one id a line."),
]

Filter = Annotated[str | None, typer.Option(help="Show only this one.")]
Limit = Annotated[int, typer.Option(min=1, help="The most rows to show.")]

ListenAddress = Annotated[str, typer.Option(envvar="OPFARM_HOST", help="The address to listen on.")]
Port = Annotated[
    int, typer.Option(envvar="OPFARM_PORT", min=0, max=65535, help="0 takes any free one.")
]
FarmFolder = Annotated[
    Path | None,
    typer.Option(
        envvar="OPFARM_DATA_DIR",
        help="Where the farm keeps its files. Default: ~/.local/share/opfarm.",
    ),
]

Pythons = Annotated[
    list[str] | None,
    typer.Option(
        "--python",
        metavar="[NAME=]PATH",
        help="An environment to run kernels in. Repeat it for several. Default: opfarm's own.",
    ),
]
Runtimes = Annotated[
    list[str] | None,
    typer.Option("--runtime", help="Offer only these runtimes. Default: all that are installed."),
]
Chips = Annotated[
    list[str] | None,
    typer.Option("--chips", help="Use only these chips, as in 0-3,6 or npu2.1; or `none`."),
]
ShareChips = Annotated[
    bool | None, typer.Option("--share-chips", help="Use chips that other processes are using.")
]
HostName = Annotated[
    str | None, typer.Option(help="The name in this host's device ids. Default: the machine's.")
]
DataDir = Annotated[Path | None, typer.Option(help="Where scratch files and builds are kept.")]
RunAs = Annotated[
    str | None, typer.Option(metavar="USER", help="Run kernels and builds as this user.")
]


def spec_from(kind: type[Spec], options: Mapping[str, Any]) -> Spec:
    """Each option that is named like one of the spec's fields fills that field."""
    fields = {name: value for name, value in options.items() if name in kind.model_fields}
    # CI systems pass an empty value for a variable that is not set.
    return kind.model_validate({k: v for k, v in fields.items() if v not in (None, "", [], ())})
