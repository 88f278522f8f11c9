"""`paratope tour`: a short round trip through the cities of a file."""

from functools import partial
from typing import Any, BinaryIO

from paratope.cli.options import TourOptions, listed
from paratope.cli.output import destination, format_of, write_records
from paratope.cli.plots import check_plot, write_plot
from paratope.cli.process import stopping_gently
from paratope.cli.reading import table_options
from paratope.files.cities import cities_in
from paratope.files.text import Source
from paratope.files.tsplib import is_tsplib, tour_text
from paratope.optimize.tours.cities import Cities
from paratope.optimize.tours.search import FoundTour, search
from paratope.report.tour import plot_tour
from paratope.runtime.errors import counted, printable, remarks

_SHOWN_CITIES = 300


def run(options: TourOptions) -> None:
    check_plot(options.plot)
    format, source = format_of(options, "tsplib"), Source(options.file, options.encoding)
    cities = cities_in(
        source, table_options(options), listed(options.columns), options.metric, options.id
    )
    found = _searched(cities, options)
    remarks.info(
        "length %s after %s; %s",
        *(f"{found.length:,.10g}", counted(found.generations, "generation"), found.message),
    )
    order: list[Any] = (found.tour + 1).tolist()
    names = [cities.names[city - 1] for city in order] if cities.names else order
    legs = cities.legs(found.tour).tolist()
    stops = list(zip(range(1, len(order) + 1), names, legs, strict=True))
    with destination(options) as file:
        if format == "tsplib":
            numbers = names if is_tsplib(source) else order
            file.write(tour_text(printable(cities.title), f"{found.length:.15g}", numbers).encode())
        elif format == "table":
            _show(file, names)
        else:
            write_records(file, format, ("stop", "city", "distance_to_next"), stops)
    if options.plot:
        write_plot(options.plot, partial(plot_tour, cities, found.tour), (8, 7))
    if options.report:
        from paratope.report.pages import tour_page

        tour_page(cities, found, stops).write(options.report)


def _searched(cities: Cities, options: TourOptions) -> FoundTour:
    with stopping_gently() as is_stopped:
        return search(
            cities,
            time_limit=options.time_limit,
            max_generations=options.generations,
            moves=options.moves,
            n_jobs=options.jobs,
            random_state=options.seed or 0,
            started=options.started,
            wants_to_stop=lambda _: is_stopped(),
        )


def _show(file: BinaryIO, names: list[Any]) -> None:
    from paratope.cli.terminal import console_on

    shown = names[:_SHOWN_CITIES] if len(names) > _SHOWN_CITIES else [*names, names[0]]
    with console_on(file) as console:
        console.print(" > ".join(printable(str(name)) for name in shown))
        if len(names) > _SHOWN_CITIES:
            console.print(f"\nShowing the first {_SHOWN_CITIES} of {len(names):,}; -o writes all.")
