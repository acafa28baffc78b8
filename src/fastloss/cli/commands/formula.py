from typing import Annotated

from typer import Argument, Option

from .. import parsing


def formula(
    weights: Annotated[str, Argument(help="A saved file, or km=3,intercept=8.", metavar="SET", show_default=False)],
    sql: Annotated[bool, Option("--sql", help="Give one expression for DuckDB or PostgreSQL.")] = False,
) -> None:
    """Print a model as text, or as SQL over the raw columns."""
    one = parsing.weights(weights)
    print(one.sql() if sql else one.formula())
