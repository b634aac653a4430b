"""How a library is told which of its code paths to take. It must be told before it is imported."""

import os
from dataclasses import dataclass, field
from pathlib import Path

_CPU_FLAGS = {"sse4": "sse4_2", "avx2": "avx2", "avx512": "avx512bw"}


@dataclass(frozen=True)
class InstructionSets:
    variable: str = ""
    settings: dict[str, str] = field(default_factory=dict)  # by the name that the user gives
    is_list: bool = False  # the variable may hold other settings too

    def on_this_machine(self) -> list[str]:
        flags = set(Path("/proc/cpuinfo").read_text().split())
        return [name for name in self.settings if name not in _CPU_FLAGS or _CPU_FLAGS[name] in flags]

    def choose(self, name: str) -> None:
        """A name that is not offered is the program's to refuse."""
        if name in self.on_this_machine():
            others = os.environ.get(self.variable, "") if self.is_list else ""
            os.environ[self.variable] = f"{others} {self.settings[name]}".strip()


ATEN = InstructionSets("ATEN_CPU_CAPABILITY", {"baseline": "default", "avx2": "avx2", "avx512": "avx512"})
XLA = InstructionSets(
    "XLA_FLAGS",
    {name: f"--xla_cpu_max_isa={isa}" for name, isa in (("sse4", "SSE4_2"), ("avx2", "AVX2"), ("avx512", "AVX512"))},
    is_list=True,
)
