"""Sorts the libraries' findings at `textbook` by their cause, as bugs.toml describes them."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

import tomllib

from .runs import LIBRARIES, replay


@dataclass
class Bug:
    name: str
    what: str
    implementations: list[str]
    # Which findings it explains. An empty list stands for any, but ops on matrices must be named.
    ops: list[str] = field(default_factory=list)
    dtypes: list[str] = field(default_factory=list)
    kinds: list[str] = field(default_factory=list)
    outputs: list[str] = field(default_factory=list)
    least_classes: int = 0  # on matrices, the least of the longest length
    options: dict = field(default_factory=dict)
    diagnosis: str = ""
    cause: str = ""  # the same word for the same mistake in several libraries; empty if nobody has looked
    reported: list[str] = field(default_factory=list)
    related: list[str] = field(default_factory=list)
    by_design: bool = False
    limit: str = ""  # why it is no bug, if the library documents it or the format forces it
    example: dict = field(default_factory=dict)  # a call of the first implementation, to show in place of those found
    seen: list[tuple[dict, dict]] = field(default_factory=list)  # results, each with a finding
    shown: tuple[dict, dict] | None = None  # the same for the example

    def explains(self, result: dict, finding: dict) -> bool:
        facts = (result["implementation"], result["op"], result["dtype"], finding["kind"], finding["output"])
        wanted = (self.implementations, self.ops, self.dtypes, self.kinds, self.outputs)
        fits = all(not names or fact in names for fact, names in zip(facts, wanted, strict=True))
        witness = finding["witness"]
        fits = fits and (bool(self.ops) or "shapes" not in witness)
        fits = fits and self.options.items() <= witness.get("options", {}).items()
        fits = fits and self.diagnosis in ("", finding.get("diagnosis", {}).get("cause"))
        return fits and (max(finding["shape"]) if "shapes" in witness else witness["classes"]) >= self.least_classes

    @property
    def plainest(self) -> tuple[dict, dict]:
        """The example, or else of a check if there is one, since a campaign's witnesses differ from run to run."""

        def rank(pair: tuple[dict, dict]) -> tuple[bool, bool, int]:
            return pair[1].get("realism") == "extreme", "search" in pair[0], len(str(pair[1]["witness"])) // 25

        return self.shown or min(self.seen, key=rank)

    @property
    def is_worth_filing(self) -> bool:
        """One that nobody has explained may yet be documented behaviour."""
        return bool(self.cause) and self.plainest[1].get("realism") != "extreme"


def _findings(results: list[dict]) -> Iterator[tuple[dict, dict]]:
    for result in results:
        for finding in result["findings"]:
            if result["implementation"] in LIBRARIES and finding["level"] == "textbook":
                yield result, finding


def described() -> list[Bug]:
    entries = tomllib.loads(Path(__file__).with_suffix(".toml").read_text())
    return [Bug(name, **entry) for name, entry in entries.items()]


def sort_out(results: list[dict]) -> list[Bug]:
    """The bugs that were seen. A finding goes to the first that explains it, or else to one of its own."""
    bugs = described()
    for result, finding in _findings(results):
        bug = next((bug for bug in bugs if bug.explains(result, finding)), None)
        if bug is None:
            name, op, kind = result["implementation"], result["op"], finding["kind"]
            bugs.append(bug := Bug(f"{name}-{op}-{kind}", f"`{kind}`, not yet explained", [name], [op], [], [kind]))
        bug.seen.append((result, finding))
    return [bug for bug in bugs if bug.seen]


def run_example(bug: Bug) -> None:
    """An example that no longer fails is not shown."""
    results = replay(bug.implementations[0], bug.example)
    bug.shown = next((pair for pair in _findings(results) if bug.explains(*pair)), None)
    if bug.shown:
        bug.seen.insert(0, bug.shown)
