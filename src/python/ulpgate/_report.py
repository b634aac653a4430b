"""What a check found, as typed objects. docs/results.schema.json explains each field."""

from __future__ import annotations

import html
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

Json = dict[str, Any]


@dataclass(frozen=True, eq=False)
class Witness:
    """A whole call. The floats are fp64 arrays that hold numbers of the checked format exactly."""

    logits: NDArray[np.float64]
    second: NDArray[Any] | None  # targets, labels or teacher logits
    upstream: NDArray[np.float64]
    options: dict[str, Any]
    layout: dict[str, Any]  # empty if it is plain
    earlier: tuple[int, int] | None = None  # the shape of a call on zeros that must come first
    direction: NDArray[np.float64] | None = None  # for forward mode and the second derivative
    # An op on matrices has its inputs here, by name, and no logits.
    tensors: dict[str, NDArray[np.float64]] = field(default_factory=dict)

    @staticmethod
    def _from_json(json: Json) -> Witness:
        import numpy as np

        def array(key: str, holder: Json = json) -> NDArray[np.float64]:
            runs = [item if isinstance(item, dict) else {"repeat": 1, "value": item} for item in holder[key]]
            return np.repeat([float(run["value"]) for run in runs], [run["repeat"] for run in runs])

        options = json.get("options", {})
        options = options | ({"weight": array("weight", options)} if "weight" in options else {})
        targets = array("target").astype(np.int64) if "target" in json else None
        if "shapes" in json:
            tensors = {name: array(name).reshape(shape) for name, shape in json["shapes"].items()}
            return Witness(
                np.empty(0), targets, tensors.pop("upstream"), options, json.get("layout", {}), tensors=tensors
            )
        shape = (json["rows"], json["classes"])
        upstream = array("upstream")
        return Witness(
            array("logits").reshape(shape),
            next((array(key).reshape(shape) for key in ("labels", "teacher") if key in json), targets),
            upstream if upstream.size == json["rows"] else upstream.reshape(shape),
            options,
            json.get("layout", {}),
            (json["earlier"]["rows"], json["earlier"]["classes"]) if "earlier" in json else None,
            array("direction").reshape(shape) if "direction" in json else None,
        )


@dataclass(frozen=True)
class Finding:
    kind: str
    level: Literal["textbook", "strict", "limit"]
    output: Literal["value", "gradient"]
    got: float | None  # this and the next two are None if the call gave no output to judge
    exact: str | None  # in decimal, since it may lie outside a float's range
    ulp: float | None
    detail: str
    witness: Witness = field(repr=False)
    standing: Literal["known", "new"] | None = None  # against a baseline
    news: str = ""  # what is new or worse about it
    shape: tuple[int, ...] = ()  # the rows and classes of the call, in which the witness's rows may be repeated
    derivative: str | None = None  # the further derivative that `output` holds
    realism: Literal["ordinary", "masked", "extreme"] = "ordinary"
    onset: float | None = None  # the least offset, gap or width at which it fails
    onset_of: Literal["offset", "gap", "width"] | None = None
    diagnosis: dict[str, str] | None = None  # the cause, its text and its fix, if one was shown
    tensor: str | None = None  # of an op on matrices: the output that is wrong

    @staticmethod
    def _from_json(json: Json) -> Finding:
        got, ulp = (float(json[key]) if key in json else None for key in ("got", "ulp"))
        witness = Witness._from_json(json["witness"])
        return Finding(
            json["kind"],
            json["level"],
            json["output"],
            got,
            json.get("exact"),
            ulp,
            json["detail"],
            witness,
            json.get("standing"),
            json.get("news", ""),
            tuple(json.get("shape", ())),
            json["witness"].get("derivative"),
            json["realism"],
            json.get("onset"),
            json.get("onset_of"),
            json.get("diagnosis"),
            json.get("tensor"),
        )


@dataclass(frozen=True)
class Result:
    """The check of one op in one format."""

    implementation: str
    op: str | None
    dtype: str | None
    status: Literal["pass", "fail", "unavailable"]
    reason: str | None  # why it is unavailable
    logits_checked: int
    max_ulp: float
    collapse_margin: float | None
    noise_floor: float | None
    findings: tuple[Finding, ...]
    allowed: tuple[Finding, ...]  # and those that the baseline knows
    mended: tuple[str, ...]
    json: Json = field(repr=False)

    @property
    def conditioned_ulp(self) -> float | None:
        """The largest error, in ULPs of the summed sizes of the terms of its formula."""
        return float(self.json["conditioned_ulp"]) if "conditioned_ulp" in self.json else None

    @property
    def coverage(self) -> Json:
        """What was judged, and what was declined."""
        coverage: Json = self.json.get("coverage", {})
        return coverage

    @staticmethod
    def _from_json(json: Json) -> Result:
        return Result(
            json["implementation"],
            json["op"],
            json["dtype"],
            json["status"],
            json.get("reason"),
            json["logits_checked"],
            float(json["max_ulp"]),
            json.get("collapse_margin"),
            float(json["noise_floor"]) if "noise_floor" in json else None,
            tuple(map(Finding._from_json, json["findings"])),
            tuple(map(Finding._from_json, json["allowed"])),
            tuple(json.get("mended", ())),
            json,
        )


@dataclass(frozen=True, repr=False)
class Report:
    """A result for each op and format. It prints as the program's text report, and is true if all of them passed."""

    results: tuple[Result, ...]
    text: str
    json: Json

    @staticmethod
    def _from_json(json: Json, text: str) -> Report:
        return Report(tuple(map(Result._from_json, json.get("results", [json]))), text, json)

    @property
    def passed(self) -> bool:
        return all(result.status == "pass" for result in self.results)

    @property
    def findings(self) -> tuple[Finding, ...]:
        return tuple(finding for result in self.results for finding in result.findings)

    def __bool__(self) -> bool:
        return self.passed

    def __repr__(self) -> str:
        return self.text

    def _repr_html_(self) -> str:
        """For notebooks: the verdicts as a table, and the text below it."""
        colours = {"pass": "#2e8540", "fail": "#d73a49", "unavailable": "#b08800"}
        rows = ["".join(f"<th>{x}</th>" for x in ("", "implementation", "op", "format", "findings", "cliff"))]
        for result in self.results:
            kinds = ", ".join(dict.fromkeys(finding.kind for finding in result.findings))
            cliff = "" if result.collapse_margin is None else f"{result.collapse_margin:.2f}"
            cells = (result.implementation, result.op, result.dtype, kinds or result.reason, cliff)
            verdict = f'<th style="color: {colours[result.status]}">{result.status.upper()}</th>'
            rows.append(verdict + "".join(f'<td style="text-align: left">{html.escape(x or "")}</td>' for x in cells))
        table = "".join(f"<tr>{row}</tr>" for row in rows)
        details = f"<summary>Details</summary><pre>{html.escape(self.text)}</pre>"
        return f"<table>{table}</table><details{'' if self.passed else ' open'}>{details}</details>"
