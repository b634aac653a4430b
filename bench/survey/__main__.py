"""Checks and fuzzes every implementation that is available, and writes results/vendors.md and the HTML report.

With names it runs only those, and takes the others' results from the last survey.
"""

import argparse
import os
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from program import BAD_INPUT, BUILD, MATRIX_OPS, OPS, ROOT, listing, read_json, ulpgate

from . import bugs, page, upstream
from .runs import SurveyError, survey


def _run_all(names: list[str], ops_of: dict[str, list[str]], folder: Path) -> None:
    def run(name: str) -> None:
        survey(name, ops_of[name], folder / f"{name}.json")
        print(name, "is done", flush=True)

    # A Python library keeps one core busy at most.
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        runs = [pool.submit(run, name) for name in names]
    for each in runs:  # only now, so that one failure does not cost the others' results
        each.result()


def main() -> None:
    parser = argparse.ArgumentParser("./dev survey", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help="from `ulpgate list`")
    parser.add_argument("--write-only", action="store_true", help="run only the examples, and write the page again")
    parser.add_argument("--matrices", action="store_true", help="survey the ops on matrices, which have their own page")
    parser.add_argument("--folder", type=Path, help="for results, report and reproducers")
    parser.add_argument("--page", type=Path)
    args = parser.parse_args()
    args.folder = args.folder or BUILD / ("matrix-survey" if args.matrices else "survey")
    args.page = args.page or ROOT / "results" / ("matrix-vendors.md" if args.matrices else "vendors.md")
    wanted = MATRIX_OPS if args.matrices else OPS
    ops_of = {name: [op for op in entry.get("ops", ()) if op in wanted] for name, entry in listing().items()}
    entries = {name: entry for name, entry in listing().items() if ops_of[name] or entry["status"] != "available"}
    available = [name for name, entry in entries.items() if entry["status"] == "available"]
    for name in set(args.names) - set(available):
        parser.error(
            f"{name} is unavailable: {entries[name]['reason']}" if name in entries else f"no {name} has these ops"
        )

    stored = args.folder.absolute() / "results"
    stored.mkdir(parents=True, exist_ok=True)
    _run_all([] if args.write_only else args.names or available, ops_of, stored)
    files = [path for name in listing() if (path := stored / f"{name}.json").exists()]
    report = ulpgate("report", *files, "--html", args.folder / "report.html")
    if report.status == BAD_INPUT:
        raise SurveyError(report.err)
    results = [result for path in files for result in read_json(path)["results"]]
    found = bugs.sort_out(results)
    for bug in found:
        if bug.example and bug.implementations[0] in available:
            bugs.run_example(bug)
    upstream.write(found, args.folder.absolute() / "bugs")
    args.page.write_text(page.of_matrices(results, found) if args.matrices else page.text(results, found, entries))
    print(f"wrote {args.page}, {args.folder / 'report.html'} and the reproducers and reports in {args.folder / 'bugs'}")


try:
    main()
except SurveyError as error:
    sys.exit(f"survey: {error}")
