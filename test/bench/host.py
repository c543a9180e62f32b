"""Describes this machine, since no figure means much without it. As a script, prints that."""

import os
import platform
import re
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Host:
    cpu: str
    # Those that this process may use.
    cores: int
    kernel: str
    platform: str

    def __str__(self) -> str:
        return f"Host: {self.cpu}, {self.cores} cores, {self.kernel}"


def this_host() -> Host:
    cpuinfo = Path("/proc/cpuinfo").read_text(encoding="utf-8")
    fields = dict(re.findall(r"^(.+?)\s*: (.+)$", cpuinfo, re.MULTILINE))
    cpu = fields.get("model name", platform.machine())
    # A virtual machine often gives one name to every generation.
    if "cpu family" in fields and "model" in fields:
        cpu += f" (family {fields['cpu family']}, model {fields['model']})"
    return Host(cpu, len(os.sched_getaffinity(0)), f"{platform.system()} {platform.release()}",
                platform.platform())


if __name__ == "__main__":
    print(this_host())
