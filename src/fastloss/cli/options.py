"""The options that all commands on files share, and the orders that they open."""

import dataclasses
import inspect
import math
import sys
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from ..data.orders import Orders
from ..reading.arguments import Arguments, checked_target, make_arguments
from ..reading.request import Between, Options
from ..show.text import BRIEF, FULL, visible
from .memory import usable_memory
from .output import Report, check_writable, progress_bar
from .parsing import names
from .unheeded import check_levels_given_once, idle_options

if TYPE_CHECKING:
    from ..reading.opening import Source


def option(help: str, metavar: str) -> Any:
    return Option(help=help, metavar=metavar, show_default=False)


@dataclass
class Shared:
    """Each field that can be set is an option."""

    target: Annotated[str | None, option("The column to predict: numbers or durations.", "COLUMN")] = None
    between: Annotated[str | None, option("Predict the minutes between two timestamps.", "START,END")] = None
    categorical: Annotated[list[str] | None, option("Text columns to give a weight a level.", "A,B")] = None
    levels: Annotated[list[str] | None, option("A column's levels, the baseline first.", "COLUMN=A,B")] = None
    sample_weight: Annotated[str | None, option("The column of row weights.", "COLUMN")] = None
    missing: Annotated[str, option("Refuse rows with a missing value, or drop them.", "raise|drop")] = "raise"
    where: Annotated[list[str] | None, option("Use only the rows that meet it; repeat it for more.", "'km<100'")] = None
    unseen: Annotated[str, option("What a level that is new to the weights gets.", "raise|drop|baseline")] = "raise"
    decimal: Annotated[str | None, option("The decimal mark, if the file leaves it open.", ".|,")] = None
    delimiter: Annotated[str | None, option("The separator, if not , ; | or a tab.", "CHAR")] = None
    encoding: Annotated[str | None, option("The text encoding, if it is guessed wrong.", "NAME")] = None
    header: Annotated[int | None, option("The line of the header, counted from 1.", "LINE")] = None
    totals: Annotated[str | None, option("What to do with rows that add up others.", "drop|keep")] = None
    missing_values: Annotated[list[str] | None, option("More spellings of a missing value.", "A,B")] = None
    date_format: Annotated[str | None, option("The form of the timestamps.", "'%d.%m.%Y %H:%M'")] = None
    sheet: Annotated[str | None, option("The sheet of a workbook.", "NAME")] = None
    timezone: Annotated[str | None, option("The clock on which to read the timestamps.", "NAME")] = None
    stream: Annotated[bool, Option("--stream", help="Stream even if the orders would fit in memory.")] = False
    scheduler: Annotated[str | None, option("Stream on the Dask cluster at this address.", "ADDRESS")] = None
    threads: Annotated[int | None, option("By default, all the CPUs.", "N")] = None
    json: Annotated[bool, Option("--json", help="Print JSON for programs.")] = False
    verbose: Annotated[bool, Option("--verbose", help="Show seven digits, the kernel, and a fit's gap.")] = False
    report: Annotated[str | None, option("Write one HTML page that can be sent on.", "FILE")] = None

    cleanup: ExitStack = field(default_factory=ExitStack, init=False)
    # A command that needs one pass lowers this: it gains nothing from holding the rows, and loses time.
    most_loaded: float = field(default=math.inf, init=False)
    notes: list[str] = field(default_factory=list, init=False)  # on what was assumed
    source: "Source" = field(init=False)

    @property
    def digits(self) -> int:
        return FULL if self.verbose else BRIEF

    @property
    def categories(self) -> dict[str, Sequence[str] | None]:
        found: dict[str, Sequence[str] | None] = dict.fromkeys(names(self.categorical))
        for text in self.levels or ():
            column, equals, levels = text.partition("=")
            if not equals:
                raise ValueError(f"--levels takes COLUMN=A,B,..., not {text!r}")
            found[column.strip()] = names([levels])
        return found

    def arguments(
        self,
        target: str | Between | None,
        features: Sequence[Any] | None,
        intercept: bool | None,
        categories: Mapping[str, Sequence[Any] | None],
        groups: Sequence[str] = (),
        carried: Sequence[str] = (),
    ) -> Arguments:
        options = {each.name: getattr(self, each.name) for each in dataclasses.fields(Options)}
        options["delimiter"] = "\t" if self.delimiter in ("tab", r"\t") else self.delimiter
        options["missing_values"] = names(self.missing_values)
        return make_arguments(
            target,
            features,
            categories,
            groups,
            self.where or (),
            self.sample_weight,
            intercept,
            self.missing,
            self.unseen,
            options,
            carried,
        )

    def open(
        self,
        files: Sequence[str],
        features: Sequence[Any] | None,
        intercept: bool | None,
        categories: Mapping[str, Sequence[Any] | None],
        outputs: Sequence[str | None] = (),
        groups: Sequence[str] = (),
    ) -> Orders:
        """Load the orders, or stream them if they are large."""
        self.find(
            files, self.arguments(checked_target(self._target()), features, intercept, categories, groups), outputs
        )
        if self.scheduler:
            return self.source.stream(self.threads, self._client(self.scheduler))
        if self.stream or self.source.rough_bytes() > min(usable_memory() / 2, self.most_loaded):
            return self.source.stream(self.threads)
        return self.source.load(self.threads)

    def find(self, files: Sequence[str], arguments: Arguments, outputs: Sequence[str | None]) -> None:
        """Set `source`. The `outputs` are checked now, to lose no work."""
        from ..reading.opening import Source

        self.source = Source(list(files), arguments)
        check_writable(outputs, [piece.name for piece in self.source.pieces])

    def _target(self) -> str | Between:
        ends = names([self.between or ""])
        if self.target is not None and self.between is None:
            return self.target
        if self.target is None and len(ends) == 2:
            return Between(*ends)
        raise ValueError("name what to predict, with either --target COLUMN or --between START,END")

    def _client(self, address: str) -> Any:
        try:
            from distributed import Client
        except ImportError:
            raise ImportError("--scheduler needs Dask: install fastloss with the extra 'dask'") from None
        return self.cleanup.enter_context(Client(address, timeout=10, set_as_default=False))


def with_shared_options(command: Callable[..., Report], without: Collection[str] = ()) -> Callable[..., None]:
    """For Typer, a function with the command's own parameters and `Shared`'s; it prints the report."""
    own = list(inspect.signature(command).parameters.values())[1:]
    common = [each for each in inspect.signature(Shared).parameters.values() if each.name not in without]

    def run(**values: Any) -> None:
        shared = Shared(**{each.name: values.pop(each.name) for each in common})
        check_levels_given_once(shared.levels or ())
        if shared.report and not shared.report.lower().endswith((".html", ".htm")):
            raise ValueError(f"--report writes HTML, so end the name in .html: {shared.report}")
        typed = [text for each in values.values() for text in (each if isinstance(each, list) else [each])]
        check_writable([shared.report], [text for text in typed if isinstance(text, str)])
        with shared.cleanup, progress_bar():
            report = command(shared, **values)
            text = report.as_json() if shared.json else report.as_text(shared.digits)
            if shared.report:
                report.write_page(shared.report, command.__name__, shared.digits)
        given = {each.name for each in common if getattr(shared, each.name) != each.default}
        if shared.where and not report.orders.counts.filtered:  # a misspelt level after != would go unnoticed
            shared.notes.append("--where left out no order")
        for note in dict.fromkeys([*shared.notes, *idle_options(given, shared.source)]):
            print(f"fastloss: {visible(note)}", file=sys.stderr)
        print(text, flush=True)

    parameters = [each.replace(kind=each.KEYWORD_ONLY) for each in own + common]
    run.__name__, run.__doc__ = command.__name__, command.__doc__
    run.__annotations__ = {each.name: each.annotation for each in parameters}
    run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    return run
