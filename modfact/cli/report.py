"""`modfact report`: turn results into a page, figures and tables."""

import argparse
from pathlib import Path


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "results",
        type=Path,
        help="the folder of `modfact compare`, or a CSV file with arm, seed, step and return",
    )
    parser.add_argument(
        "--out", type=Path, metavar="DIR", help="the report's folder (default: RESULTS/report)"
    )
    parser.add_argument("--force", action="store_true", help="overwrite other files in DIR")


def run(args: argparse.Namespace) -> None:
    from modfact.experiments import display, load_results, write_report

    results = load_results(args.results)
    page = write_report(results, args.out, overwrite=args.force)
    display.print_results(results, display.stdout_console())
    print(f"Page:    {page}\nFigures: {page.parent / 'figures'}\nTables:  {page.parent}/*.csv")
