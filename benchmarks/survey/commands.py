"""Each command as a whole process, beside a polars script. Where polars has no way, the script only reads."""

import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import fastloss as fl

from .tables import FEATURES, read, table_of

_RULE = "km=2.5,items=0.7,intercept=9"
_MISS = "r = 2.5 * pl.col('km') + 0.7 * pl.col('items') + 9 - pl.col('minutes'); e = pl.col('eta') - pl.col('minutes')"
_COMMANDS = {
    f"score --weights {_RULE}": "t.select(a=r.abs().mean(), b=(r * r).mean(), c=r.abs().max())",
    f"audit --weights {_RULE} --by store": "t.group_by('store').agg(a=r.mean(), b=r.abs().mean(), c=(r * r).mean())",
    "audit --weights eta --by hour(placed)": "t.group_by(pl.col('placed').dt.hour()).agg(a=e.mean(), b=e.abs().mean())",
    f"compare {_RULE} eta": "t.select(a=(r.abs() - e.abs()).mean(), b=(r * r - e * e).std())",
    f"explain --weights {_RULE} --loss mse": "t.select(r * r).top_k(10, by='literal')",
    f"sweep --weights {_RULE} --grid km": "t.select('km', 'items', 'minutes')",
    f"fit --loss mae --features {','.join(FEATURES)} --categorical store": "t.drop('eta')",
}


def _python(*arguments):
    subprocess.run([sys.executable, *map(str, arguments)], check=True, capture_output=True)


def jobs(rows):
    table = table_of(rows, min(400, rows // 3))
    with tempfile.TemporaryDirectory() as folder:
        fl.fit(read(table), "mse").weights.save(saved := Path(folder, "weights.json"))
        for kind, options in [("csv", "try_parse_dates=True"), ("parquet", "")]:
            getattr(table, f"write_{kind}")(path := Path(folder, f"orders.{kind}"))
            opening = f"import polars as pl; t = pl.scan_{kind}('{path}', {options}); {_MISS}"
            for command, query in _COMMANDS.items():
                name, *rest = command.split()
                ours = partial(_python, "-m", "fastloss", name, path, "--target", "minutes", *rest)
                yield f"{command}, {kind}", ours, partial(_python, "-c", f"{opening}; print({query}.collect())")
            out = Path(folder, f"out.{kind}")
            yield (
                f"predict, {kind}",
                partial(_python, "-m", "fastloss", "predict", path, "--weights", saved, "--out", out),
                partial(
                    _python, "-c", f"{opening}; t.select(r, 'store', pl.col('placed').dt.hour()).sink_{kind}('{out}')"
                ),
            )
