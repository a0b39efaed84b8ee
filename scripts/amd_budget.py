"""Checks with AMD's compiler, and no GPU, that no dispatch can do more than four times the work that
the library reckons, and so four times its budget.

Each call is so small that an invocation passes through its skeleton's loops once. Every branch counts
as taken, and every other loop as running for as long as it can.

Usage: amd_budget.py AMD_KERNELS
"""

import os
import re
import subprocess
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

ALLOWED = 4
# The steps of a team's tree, and the words that one addition to a ledger reaches.
TREE_PASSES = 8
LEDGER_PASSES = 10
# Those of the longest quotient, with its leading zeros.
DIGITS = 300


@dataclass
class Loop:
    own: list[str]
    inner: list["Loop"]


def parse(lines: list[str]) -> Loop:
    """A loop is the stretch from a label to the last branch back to it."""
    result, at = Loop([], []), 0
    while at < len(lines):
        label = re.fullmatch(r"(BB\d+):", lines[at])
        back = [
            end
            for end in range(at, len(lines) if label else 0)
            if label and re.match(rf"s_c?branch\w* {label[1]}\b", lines[end])
        ]
        if back:
            result.inner.append(parse(lines[at + 1 : back[-1]]))
            at = back[-1]
        else:
            result.own.append(lines[at])
        at += 1
    return result


def weight(instruction: str) -> int:
    """Its time for each invocation on a Navi 31. A scalar instruction serves a whole wave."""
    if re.match(r"v_\w*_f64", instruction):
        return 16
    if re.match(r"v_(rcp|rsq|sqrt|exp|log|mul_lo|mul_hi|mad_u64)_", instruction):
        return 4
    return int(instruction.startswith(("v_", "buffer_", "ds_")))


def has(loop: Loop, part: str) -> bool:
    return any(part in line for line in loop.own)


def reaches_arrays(loop: Loop) -> bool:
    return (
        has(loop, "buffer_load")
        or has(loop, "buffer_store")
        or any(map(reaches_arrays, loop.inner))
    )


def passes_of(loop: Loop, kind: str, given: int) -> int:
    """`given` is the passes of the loop that depends on the data."""
    if reaches_arrays(loop):
        return 1
    if has(loop, "ds_"):
        return TREE_PASSES
    if loop.inner:
        # It takes the elements that missed a ledger's window, or else the lanes of a quad.
        return given if kind == "ledger" else 4
    return LEDGER_PASSES if has(loop, "buffer_atomic") else given


def time_of(loop: Loop, kind: str, given: int) -> int:
    inner = (passes_of(each, kind, given) * time_of(each, kind, given) for each in loop.inner)
    return sum(map(weight, loop.own)) + sum(inner)


def settling_time(code: Loop, words: int) -> int:
    """A loop multiplies a sum by itself, sweeps over a ledger, or finds a result's digits."""
    time = sum(map(weight, code.own))
    for loop in code.inner:
        one_pass = sum(map(weight, loop.own))
        if loop.inner:
            time += words * (
                one_pass + 2 * words * sum(settling_time(each, words) for each in loop.inner)
            )
        else:
            time += one_pass * (4 * words + 6 if has(loop, "buffer_store") else DIGITS)
    return time


def compiled_kernels(program: str) -> Iterator[tuple[str, str]]:
    """For each kernel, the line that describes it, and its assembly."""
    command = [str(Path(__file__).parent / "with-driver"), "amd", program]
    settings = os.environ | {"RADV_DEBUG": "cs,asm,nocache"}
    printed = subprocess.check_output(command, env=settings, stderr=subprocess.STDOUT, text=True)
    for call in printed.split("CALL\n")[1:]:
        lines = re.findall(r"^KERNEL (.*)", call, re.MULTILINE)
        listings = call.split("\nKERNEL ")[0].split("disasm:")[1:]
        assemblies = [listing.split("s_code_end")[0] for listing in listings]
        yield from zip(lines, assemblies[: len(lines)], strict=True)


def main() -> None:
    ratios = {}
    for description, assembly in compiled_kernels(sys.argv[1]):
        name, kind, *numbers = description.split()
        invocations, work, given = map(int, numbers)
        code = parse([line.strip() for line in assembly.splitlines()])
        time = settling_time(code, given) if kind == "settle" else time_of(code, kind, given)
        ratios[name] = invocations * time / work
    print(f"{len(ratios)} kernels. The most instructions for each operation that is reckoned:")
    for name in sorted(ratios, key=ratios.__getitem__, reverse=True)[:12]:
        print(f"  {ratios[name]:5.2f}  {name}")
    sys.exit(0 if max(ratios.values()) <= ALLOWED else "a dispatch can pass its budget")


if __name__ == "__main__":
    main()
