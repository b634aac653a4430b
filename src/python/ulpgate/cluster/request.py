"""What the program asks for. src/cli/cluster.cpp writes it, as arguments of the form key=value."""

from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Command:
    """One check, sweep or campaign. A configuration file can list several checks."""

    name: str
    flags: list[str]
    implementations: list[str]
    files: list[str]
    baseline: Path | None
    corpus: Path | None
    seed: int
    until_finding: bool

    @classmethod
    def of(cls, values: dict[str, list[str]]) -> "Command":
        return cls(
            name=values["command"][0],
            flags=values["word"],
            implementations=values["implementation"],
            files=values["file"],
            baseline=next(map(Path, values["baseline"]), None),
            corpus=next(map(Path, values["corpus"]), None),
            seed=next(map(int, values["seed"]), 0),
            until_finding=bool(values["until-finding"]),
        )


@dataclass(frozen=True)
class Request:
    scheduler: str
    program: str
    version: str
    workers: int  # of a local cluster
    shards: int  # 0 if the user did not say
    part: tuple[int, int]  # --shard I/N, with I from 1
    commands: list[Command]

    @classmethod
    def parse(cls, arguments: list[str]) -> "Request":
        """Each key `command` starts the keys of another command."""
        groups: list[dict[str, list[str]]] = [defaultdict(list)]
        for argument in arguments:
            key, _, value = argument.partition("=")
            if key == "command":
                groups.append(defaultdict(list))
            groups[-1][key].append(value)
        run = {key: values[0] for key, values in groups[0].items()}
        index, count = map(int, run["part"].split("/"))
        return cls(
            scheduler=run["scheduler"],
            program=run["program"],
            version=run["version"],
            workers=int(run["workers"]),
            shards=int(run["shards"]),
            part=(index, count),
            commands=[Command.of(values) for values in groups[1:]],
        )
