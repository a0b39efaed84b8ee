"""Checks with AMD's compiler, and no GPU, that the main GPU-shaped kernels load 128 bits at a time,
spill nothing, and divide no index in the loop that loads. Those of the other
operations must spill nothing. It needs Mesa's RADV and lavapipe.

Usage: amd_check.py AMD_KERNELS
"""

import os
import re
import subprocess
import sys


def loading_loop(assembly: str) -> str:
    """The shortest stretch from a label to a branch back to it that holds the first wide load."""
    load = assembly.index("buffer_load_dwordx4")
    loops = [
        assembly[assembly.index(f"{branch[1]}:") : branch.end()]
        for branch in re.finditer(r"s_c?branch\w* (BB\d+)", assembly)
        if 0 <= assembly.find(f"{branch[1]}:") < load < branch.start()
    ]
    return min(loops, key=len)


def compile_kernels(command: list[str]) -> list[str]:
    """For each kernel, the line that names it and then what RADV prints."""
    settings = {"RADV_FORCE_FAMILY": "navi21", "RADV_DEBUG": "shaders,shaderstats,nocache"}
    printed = subprocess.check_output(
        command, env=os.environ | settings, stderr=subprocess.STDOUT, text=True
    )
    return printed.split("KERNEL ")[1:]


def registers(kernel: str) -> tuple[int, int]:
    """Those that it uses, and those that it spills."""
    figures = dict(re.findall(r"^([A-Z][\w ]+): (\d+)", kernel, re.MULTILINE))
    spills = ["Spilled SGPRs", "Spilled VGPRs", "Scratch size"]
    return int(figures["VGPRs"]), sum(int(figures[key]) for key in spills)


def main() -> None:
    print("| kernel | VGPRs | spilled | 128-bit loads | other loads | divisions | reciprocals |")
    print("|---|" + "---:|" * 6)
    good = []
    for kernel in compile_kernels(sys.argv[1:]):
        used, spilled = registers(kernel)
        loop = loading_loop(kernel.split("disasm:")[1])
        wide = len(re.findall(r"\bbuffer_load_dwordx4", loop))
        other = len(re.findall(r"\bbuffer_load_", loop)) - wide
        # An integer division starts from this form of the reciprocal.
        divisions = len(re.findall(r"v_rcp_iflag|v_div", loop))
        reciprocals = len(re.findall(r"v_rcp_f", loop))
        cells = f"{used} | {spilled} | {wide} | {other} | {divisions} | {reciprocals}"
        print(f"| `{kernel.split()[0]}` | {cells} |")
        good.append(spilled == other == divisions == 0)
    print("\n| kernel | VGPRs | spilled |\n|---|---:|---:|")
    for kernel in compile_kernels([*sys.argv[1:], "--general"]):
        used, spilled = registers(kernel)
        print(f"| `{kernel.split()[0]}` | {used} | {spilled} |")
        good.append(spilled == 0)
    sys.exit(0 if good and all(good) else "a kernel spills, loads narrowly or divides")


if __name__ == "__main__":
    main()
