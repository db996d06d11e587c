"""Tables and plots of a function's results over a range of arguments."""

import dataclasses
import importlib.util
import os
import sys
from collections.abc import Callable, Sequence
from typing import Any


@dataclasses.dataclass
class Benchmark:
    """One table: a row for each of `x_vals`, and a column for each of `line_vals`.

    A row's value goes to all the parameters `x_names`, or is a tuple with one for each. A column's
    goes to `line_arg`. `styles` are pairs of a colour and a line style.
    """

    x_names: Sequence[str]
    x_vals: Sequence[Any]
    line_arg: str
    line_vals: Sequence[Any]
    line_names: Sequence[str]
    plot_name: str
    args: dict[str, Any]
    xlabel: str = ""
    ylabel: str = ""
    x_log: bool = False
    y_log: bool = False
    styles: Sequence[tuple[str, str]] | None = None


@dataclasses.dataclass
class _Table:
    """A result is a value, and the ends of its range or None."""

    benchmark: Benchmark
    points: list[tuple[Any, ...]]
    results: list[list[tuple[Any, Any, Any]]]
    difference: bool

    def heading(self) -> list[str]:
        unit = f" ({self.benchmark.ylabel})" if self.benchmark.ylabel else ""
        lines = [f"{name}{unit}" for name in self.benchmark.line_names]
        return [*self.benchmark.x_names, *lines, *["Diff"] * self.difference]

    def rows(self) -> list[list[Any]]:
        return [
            [*point, *(x[0] for x in row), *([row[1][0] - row[0][0]] if self.difference else [])]
            for point, row in zip(self.points, self.results, strict=True)
        ]

    def cells(self, digits: int) -> list[list[str]]:
        rows = [self.heading(), *self.rows()]
        return [[f"{x:.{digits}f}" if isinstance(x, float) else str(x) for x in y] for y in rows]

    def text(self) -> str:
        cells = self.cells(6)
        widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
        return "\n".join("  ".join(map(str.rjust, row, widths)) for row in cells)

    def plot(self, show: bool, path: str | None) -> None:
        from matplotlib import pyplot

        benchmark, xs = self.benchmark, [point[0] for point in self.points]
        figure, axes = pyplot.subplots()
        for i, name in enumerate(benchmark.line_names):
            colour, style = benchmark.styles[i] if benchmark.styles else (None, None)
            values, lows, highs = zip(*(row[i] for row in self.results), strict=True)
            (line,) = axes.plot(xs, values, label=name, color=colour, linestyle=style)
            if None not in lows + highs:
                axes.fill_between(xs, lows, highs, alpha=0.15, color=line.get_color())
        axes.set(
            xlabel=benchmark.xlabel or benchmark.x_names[0],
            ylabel=benchmark.ylabel,
            xscale="log" if benchmark.x_log else "linear",
            yscale="log" if benchmark.y_log else "linear",
        )
        axes.legend()
        if path:
            figure.savefig(path)
        if show:
            pyplot.show()
        pyplot.close(figure)


class Mark:
    """A function with the benchmarks to run it for."""

    def __init__(self, fn: Callable[..., Any], benchmarks: Benchmark | Sequence[Benchmark]) -> None:
        self.fn, self.benchmarks = fn, benchmarks

    def _measure(self, benchmark: Benchmark, difference: bool, kwargs: dict[str, Any]) -> _Table:
        table = _Table(benchmark, [], [], difference and len(benchmark.line_vals) == 2)
        names = benchmark.x_names
        for x in benchmark.x_vals:
            point = tuple(x) if isinstance(x, tuple | list) else (x,) * len(names)
            if len(point) != len(names):
                raise ValueError(f"{x} does not have one value for each of {list(names)}")
            given = dict(zip(names, point, strict=True)) | benchmark.args | kwargs
            row = [self.fn(**given, **{benchmark.line_arg: line}) for line in benchmark.line_vals]
            table.points.append(point)
            table.results.append(
                [
                    (y[0], y[1], y[2]) if isinstance(y, tuple | list) else (y, None, None)
                    for y in row
                ]
            )
        return table

    def run(
        self,
        show_plots: bool = False,
        print_data: bool = False,
        save_path: str = "",
        return_df: bool = False,
        diff_col: bool = False,
        save_precision: int = 6,
        **kwargs: Any,
    ) -> Any:
        """`save_path` is a folder for CSV files and plots. Plots need Matplotlib."""
        import csv
        import html

        is_one = isinstance(self.benchmarks, Benchmark)
        benchmarks: Any = [self.benchmarks] if is_one else self.benchmarks
        plots = bool(show_plots or save_path)
        if plots and importlib.util.find_spec("matplotlib") is None:
            print("there are no plots, since Matplotlib is not installed", file=sys.stderr)
            plots = False
        if save_path:
            os.makedirs(save_path, exist_ok=True)
        tables = []
        for benchmark in benchmarks:
            tables.append(table := self._measure(benchmark, diff_col, kwargs))
            stem = os.path.join(save_path, benchmark.plot_name) if save_path else None
            if print_data:
                print(f"{benchmark.plot_name}:\n{table.text()}")
            if stem:
                with open(f"{stem}.csv", "w", newline="") as file:
                    csv.writer(file).writerows(table.cells(save_precision))
            if plots and benchmark.plot_name:
                table.plot(show_plots, stem and f"{stem}.png")
        if save_path and plots:
            images = (f'<img src="{html.escape(x.plot_name)}.png">\n' for x in benchmarks)
            with open(os.path.join(save_path, "results.html"), "w") as file:
                file.writelines(["<!doctype html>\n", *images])
        if not return_df:
            return None
        import pandas

        frames = [pandas.DataFrame(table.rows(), columns=table.heading()) for table in tables]
        return frames[0] if is_one else frames


def perf_report(benchmarks: Benchmark | Sequence[Benchmark]) -> Callable[..., Mark]:
    """Makes a function that gives a number, or one with its range, into something to `run`."""
    return lambda fn: Mark(fn, benchmarks)
