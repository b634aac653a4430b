"""results/vendors.md, from the survey's results."""

import math
import re
from collections.abc import Callable, Iterable
from pathlib import Path

from program import DTYPES, MATRIX_OPS, OPS

from .bugs import Bug
from .runs import FUZZ_SECONDS, LIBRARIES


def _table(head: list[str], rows: Iterable[list[str]]) -> str:
    lines = [head, ["---"] * len(head), *rows]
    return "".join(f"| {' | '.join(line)} |\n" for line in lines)


def _names(names: Iterable[str]) -> str:
    return ", ".join(f"`{name}`" for name in dict.fromkeys(names))


def _number(x: float | str, digits: int = 4) -> str:
    return re.sub(r"e\+?(-?)0*", r"e\1", f"{float(x) + 0:.{digits}g}").replace("nan", "NaN")


def _array(coded: list) -> str:
    parts = [f"{x['repeat']:,} × {_number(x['value'])}" if isinstance(x, dict) else _number(x) for x in coded]  # noqa: RUF001
    return f"[{', '.join(parts if len(parts) <= 6 else [*parts[:4], '...'])}]"


def _call(result: dict, finding: dict) -> str:
    witness = finding["witness"]
    parts = [f"`{result['op']}`, {result['dtype']}:"]
    if "shapes" in witness:
        parts.append("x".join(map(str, finding["shape"])))
        parts += [f"{name} {_array(witness[name])}" for name in witness["shapes"] if name != "upstream"]
    else:
        parts.append(_array(witness["logits"]))
    if witness["rows"] > 1 and "shapes" not in witness:
        parts.append(f"in {witness['rows']:,} rows")
    for key, usual in (("target", 0), ("labels", None), ("teacher", None), ("upstream", 1)):
        first, *rest = [x["value"] if isinstance(x, dict) else x for x in witness.get(key, [usual])]
        if first != usual or any(rest):
            parts.append(f"{key} {_array(witness[key])}")
    options = witness.get("options", {})
    parts += [f"{name} {_array(x) if isinstance(x, list) else x}" for name, x in options.items()]
    return f"{parts[0]} {', '.join(parts[1:])}"


def _outcome(finding: dict) -> list[str]:
    if "got" not in finding:
        return [finding["kind"], ""]
    got, exact = float(finding["got"]), float(finding["exact"])
    digits = next((n + 1 for n in range(3, 17) if _number(got, n) != _number(exact, n)), 17)
    where = f"gradient[{finding['column']}] " if finding["output"] == "gradient" else ""
    where = f"{finding['tensor']}[{finding['row']}, {finding['column']}] " if "tensor" in finding else where
    return [where + _number(got, digits), _number(exact, digits)]


def _links(bug: Bug) -> str:
    reported, related = (
        ", ".join(f"[{url.rpartition('/')[2]}]({url})" for url in x) for x in (bug.reported, bug.related)
    )
    return "; ".join(filter(None, [reported, related and f"related: {related}"])) or "none found"


def cells(bug: Bug) -> list[str]:
    formats = {result["dtype"] for result, _ in bug.seen}
    where = f"{_names(result['implementation'] for result, _ in bug.seen)}: "
    where += ", ".join(format for format in DTYPES if format in formats)
    return [bug.name, where, bug.what, _call(*bug.plainest), *_outcome(bug.plainest[1])]


def _bug_table(bugs: list[Bug]) -> str:
    head = ["Bug", "In", "What", "Input", "Gives", "Right", "Reports"]
    return _table(head, ([*cells(bug), _links(bug)] for bug in bugs))


def _limit_table(limits: list[Bug]) -> str:
    head = ["Limit", "In", "What", "Input", "Gives", "Right", "Why it is no bug", "Reports"]
    return _table(head, ([*cells(limit), limit.limit, _links(limit)] for limit in limits))


def _tally(bugs: list[Bug], results: list[dict]) -> str:
    libraries = {LIBRARIES[result["implementation"]] for result in results if result["implementation"] in LIBRARIES}
    explained = [bug for bug in bugs if bug.cause]
    text = f"In {len(libraries)} libraries, {len(explained)} bugs go beyond the paper's two faults. "
    text += (
        f"They are {len({bug.cause for bug in explained})} different mistakes, since some are made in several places."
    )
    return text + (f" {len(bugs) - len(explained)} more are not yet explained." if len(bugs) > len(explained) else "")


def _by_format(checks: list[dict], key: str, ops: list[str], cell: Callable[[float], str]) -> str:
    """A row for each implementation and op that has the figure."""
    rows: dict[tuple[str, str], dict[str, str]] = {}
    for result in checks:
        if key in result and result["op"] in ops:
            row = rows.setdefault((result["implementation"], result["op"]), {})
            row[result["dtype"]] = cell(result[key]) if result[key] else "none"
    alike: dict[tuple[str, ...], list[str]] = {}
    for (name, op), row in rows.items():
        alike.setdefault((op, *(row.get(format, "") for format in DTYPES)), []).append(name)
    ordered = sorted(alike.items(), key=lambda item: [*OPS, *MATRIX_OPS].index(item[0][0]))
    return _table(["Op", "Of", *DTYPES], ([f"`{op}`", _names(names), *figures] for (op, *figures), names in ordered))


def _each(results: list[dict]) -> Iterable[tuple[str, list[dict]]]:
    for name in dict.fromkeys(result["implementation"] for result in results):
        yield name, [result for result in results if result["implementation"] == name]


def _coverage(results: list[dict]) -> str:
    def row(name: str, own: list[dict]) -> list[str]:
        checks = [result for result in own if "search" not in result]
        failing = sum(any(found["level"] == "textbook" for found in result["findings"]) for result in checks)
        calls = sum(result["search"]["calls"] for result in own if "search" in result)
        version = f"{LIBRARIES[name]} {own[0].get('version', '')}".strip() if name in LIBRARIES else "ours"
        logits = _number(sum(result["logits_checked"] for result in checks), 2)
        return [f"`{name}`", version, own[0]["device"], str(len(checks)), str(failing), logits, f"{calls:,}"]

    head = ["Implementation", "Version", "Device", "Checks", "Fail `textbook`", "Logits", "Fuzzed calls"]
    return _table(head, (row(*pair) for pair in _each(results)))


def _shortfalls(results: list[dict]) -> str:
    alike: dict[str, list[str]] = {}
    for name, own in _each(results):
        kinds = sorted({found["kind"] for result in own for found in result["findings"] if found["level"] == "strict"})
        alike.setdefault(_names(kinds) or "none", []).append(name)
    return _table(["Findings at `strict`", "Of"], ([kinds, _names(names)] for kinds, names in alike.items()))


def _errors(checks: list[dict]) -> str:
    def largest(own: list[dict], output: str, key: str) -> str:
        figures = (float(result["statistics"][output][key]) for result in own if output in result["statistics"])
        return next((_number(x, 3) for x in sorted(filter(math.isfinite, figures), reverse=True)), "")

    columns = [(output, key) for output in ("value", "gradient") for key in ("max_ulp", "max_over_textbook")]
    head = ["Of", "Value: ULP", "over allowance", "Gradient: ULP", "over allowance"]
    each = _each([result for result in checks if result["dtype"] == "fp32"])
    return _table(head, ([f"`{name}`", *(largest(own, *column) for column in columns)] for name, own in each))


def _policies(checks: list[dict]) -> str:
    columns = {
        "Softmax of [-inf, -inf]": ("softmax", "all_masked"),
        "Softmax of [inf, 0]": ("softmax", "infinite_logit"),
        "Cross-entropy of [-inf, -inf]": ("cross_entropy", "all_masked"),
        "Mean of ignored rows": ("cross_entropy", "all_ignored"),
    }

    def cell(own: list[dict], op: str, policy: str) -> str:
        said = next((result.get("policies", {}).get(policy, "") for result in own if result["op"] == op), "")
        return said.partition(", gradient")[0].removeprefix("value ").replace("nan", "NaN")

    alike: dict[tuple[str, ...], list[str]] = {}
    for name, own in _each([result for result in checks if result["dtype"] == "fp32"]):
        if name in LIBRARIES:
            alike.setdefault(tuple(cell(own, *column) for column in columns.values()), []).append(name)
    return _table(["Of", *columns], ([_names(names), *values] for values, names in alike.items()))


def text(results: list[dict], found: list[Bug], listing: dict[str, dict]) -> str:
    results = sorted((r for r in results if r["logits_checked"]), key=lambda r: r["implementation"] not in LIBRARIES)
    checks = [result for result in results if "search" not in result]
    absent = _names(name for name in listing if name not in {result["implementation"] for result in results})
    bugs = [bug for bug in found if not (bug.limit or bug.by_design)]
    meant = [bug for bug in found if bug.by_design]
    template = Path(__file__).with_suffix(".md").read_text().removesuffix("\n")
    return template.format(
        seconds=FUZZ_SECONDS,
        processor=" and ".join(dict.fromkeys(result["processor"] for result in results)),
        coverage=_coverage(results),
        unavailable=absent and f"Not run: {absent}.\n",
        tally=_tally(bugs, results),
        bugs=_bug_table(bugs),
        limits=_limit_table([bug for bug in found if bug.limit]),
        shortfalls=_shortfalls(results),
        cliffs=_by_format(checks, "collapse_margin", ["softmax", "log_softmax", "cross_entropy"], "{:.2f}".format),
        floors=_by_format(checks, "noise_floor", ["distillation", "kl_divergence"], lambda x: _number(x, 2)),
        errors=_errors(checks),
        policies=_policies(checks),
        by_design=f"\nThese fail `textbook`, and are meant to:\n\n{_bug_table(meant)}" if meant else "",
    )


def of_matrices(results: list[dict], found: list[Bug]) -> str:
    results = sorted((r for r in results if r["logits_checked"]), key=lambda r: r["implementation"] not in LIBRARIES)
    checks = [result for result in results if "search" not in result]
    bugs = [bug for bug in found if not bug.limit]
    head = ["In", "What", "Input", "Gives", "Right"]
    return (
        Path(__file__)
        .with_name("matrices.md")
        .read_text()
        .removesuffix("\n")
        .format(
            seconds=FUZZ_SECONDS,
            processor=" and ".join(dict.fromkeys(result["processor"] for result in results)),
            coverage=_coverage(results),
            tally=_tally(bugs, results),
            bugs=_table(["Bug", *head], map(cells, bugs)),
            limits=_table(["Limit", *head, "Why it is no bug"], ([*cells(x), x.limit] for x in found if x.limit)),
            shortfalls=_shortfalls(results),
            cliffs=_by_format(checks, "collapse_margin", MATRIX_OPS, "{:.2f}".format),
        )
    )
