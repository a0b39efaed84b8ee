"""Converts the main kernels to Metal's language with SPIRV-Cross, as MoltenVK does, and counts the
calls in each inner loop that Metal is told not to optimise. It needs `spirv-cross` and `spirv-opt`.

Usage: metal_check.py METAL_KERNELS
"""

import re
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

UNOPTIMISED = r"\bspv(?:FAdd|FSub|FMul|MulExtended)\w*[(<]"
# With the calls inlined and the dead branches gone, a loop's text is what one pass runs.
FLATTEN = [
    "--merge-return",
    "--inline-entry-points-exhaustive",
    "--eliminate-dead-functions",
    "--fold-spec-const-op-composite",
    "--private-to-local",
    "--ssa-rewrite",
    "--ccp",
    "--eliminate-dead-branches",
    "--merge-blocks",
    "--eliminate-dead-code-aggressive",
]
LOOP = re.compile(r"^( +)((?:for|while) \(.*)\n\1\{\n((?:.*\n)*?)\1\}$", re.MULTILINE)


def to_metal(spirv: Path) -> str:
    command = ["spirv-cross", "--msl", "--msl-version", "20300", str(spirv)]
    return subprocess.check_output(command, text=True)


def fixed_passes(header: str) -> int | None:
    bound = re.search(r"< (\d+)u;", header)
    return int(bound[1]) if bound else None


def open_loops(metal: str) -> Iterator[str]:
    """The bodies of those whose passes are known only at run time."""
    for _, header, body in LOOP.findall(metal):
        if fixed_passes(header) is None:
            yield body
        yield from open_loops(body)


def inner_loop(metal: str) -> str:
    """The shortest of those that loads from an input, or all of the kernel if none does."""
    kernel = metal[metal.index("kernel void") :]
    inputs = "|".join(re.findall(r"const device (?:\w+|auto)& (\w+) ", kernel))
    loading = [body for body in open_loops(kernel) if re.search(rf"\b(?:{inputs})\.\w+\[", body)]
    return min(loading, key=len, default=kernel)


def unoptimised_calls(metal: str) -> int:
    own = len(re.findall(UNOPTIMISED, LOOP.sub("", metal)))
    loops = LOOP.findall(metal)
    return own + sum((fixed_passes(head) or 1) * unoptimised_calls(body) for _, head, body in loops)


def main() -> None:
    print("| kernel | unoptimised calls in the inner loop |\n|---|---:|")
    with tempfile.TemporaryDirectory() as folder:
        subprocess.check_call([*sys.argv[1:], folder])
        for spirv in sorted(Path(folder).glob("*.spv")):
            to_metal(spirv)
            flat = spirv.with_suffix(".flat")
            subprocess.check_call(["spirv-opt", *FLATTEN, spirv, "-o", flat])
            calls = unoptimised_calls(inner_loop(to_metal(flat)))
            print(f"| `{spirv.name.split('.')[1]}` | {calls} |")


if __name__ == "__main__":
    main()
