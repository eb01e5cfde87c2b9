"""The command behind `make bench`. It measures the release binaries that are there, and builds none."""

import argparse
import sys
from collections.abc import Callable

from bench import backlog, cost, dev, paths, pipeline, providers, receivers, report, routes, search
from stack.processes import StackError


def main() -> None:
    modes: dict[str, Callable[[], str]] = {
        "receivers": lambda: receivers.run(None if options.print_only else report.PAGE.with_suffix(".svg")),
        "cost": cost.run,
        "paths": paths.run,
        "providers": providers.run,
        "pipeline": pipeline.run,
        "routes": routes.run,
        "backlog": backlog.run,
        "search": search.run,
        "dev": dev.run,
    }
    parser = argparse.ArgumentParser(prog="bench")
    parser.add_argument("modes", nargs="+", choices=modes)
    parser.add_argument("--print-only", action="store_true", help="leave docs/performance.md and its chart alone")
    options = parser.parse_args()
    try:
        for mode in options.modes:
            text = modes[mode]()
            print(f"\n{text}", flush=True)
            if not options.print_only:
                report.save(mode, text)
                report.save("hardware", report.hardware())
    except StackError as error:
        sys.exit(f"error: {error}")


main()
