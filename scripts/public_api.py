"""Checks that the code still offers every line of docs/api.txt, the released interface.

Usage: public_api.py [--release]

An addition needs no change to the listing. `--release` adds today's interface to it, and drops
nothing. The listing's checksum shows whether it was changed in any other way.
"""

import hashlib
import json
import os
import re
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

# The lines under each title.
Interface = dict[str, set[str]]

ROOT = Path(__file__).resolve().parent.parent
LISTING = ROOT / "docs" / "api.txt"
HEADER = "The released interface. Only `python3 scripts/public_api.py --release` may change this."
INCLUDES = ROOT / "glsl" / "include"
LIBRARIES = ["vkarray", "vkarray_build", "vkarray_mpi", "vkarray_wgpu"]
# The public includes promise these, though an internal file defines them.
LENT = {"accumulator.glsl": ["vka_element"], "real.glsl": ["vka_divide", "vka_sqrt"]}


def run(*command: str | Path, **variables: str) -> str:
    environment = os.environ | variables
    done = subprocess.run(command, cwd=ROOT, env=environment, stdout=subprocess.PIPE, check=False)
    if done.returncode != 0:
        sys.exit(f"public_api: `{' '.join(map(str, command))}` failed")
    return done.stdout.decode()


def cargo(*arguments: str, **variables: str) -> str:
    return run("cargo", "--locked", "--quiet", *arguments, **variables)


def features(packages: list[dict[str, Any]]) -> Iterator[str]:
    for package in packages:
        if package["publish"] == []:
            continue
        for name, enabled in package["features"].items():
            feature = f"{package['name']}/{name}"
            yield feature
            yield from (f"{feature} enables {x}" for x in enabled if x in package["features"])


def write_rustdoc_json(target: Path) -> None:
    # Only rustdoc may see the variable: build scripts that watch it would cause a rebuild.
    rustdoc = target / "unstable-rustdoc"
    target.mkdir(parents=True, exist_ok=True)
    rustdoc.write_text('#!/bin/sh\nRUSTC_BOOTSTRAP=1 exec rustdoc "$@"\n', encoding="utf-8")
    rustdoc.chmod(0o755)
    cargo(
        *("doc", "--lib", "--no-deps", "--all-features", "--workspace"),
        *("--exclude=vkarray-benches", "--exclude=vkarray-ops-from-outside"),
        RUSTDOC=str(rustdoc),
        RUSTDOCFLAGS="-D warnings -Z unstable-options --output-format json",
    )


def rust_items(target: Path) -> Interface:
    write_rustdoc_json(target)
    # With the whole workspace selected, it shares its dependencies with the other builds.
    cargo("build", "--workspace", "--bin=vkarray-interface")
    lister = target / "debug" / "vkarray-interface"
    return {x: set(run(lister, target / "doc" / f"{x}.json").splitlines()) for x in LIBRARIES}


def glsl_declarations(path: Path) -> set[str]:
    text = re.sub(r"//.*", "", path.read_text(encoding="utf-8"))
    macros = re.findall(r"^#define \w+(?:\(.*?\))?", text, re.MULTILINE)
    found = {macro for macro in macros if not macro.endswith("_GLSL")}
    text = " ".join(re.sub(r"^#.*", "", text, flags=re.MULTILINE).split())
    start, depth = 0, 0
    for at, character in enumerate(text):
        depth += (character == "{") - (character == "}")
        if depth == 0 and character in ";}" and text[at : at + 2] != "};":
            statement, start = text[start : at + 1].strip(), at + 1
            if character == "}":
                found.add(statement.split(" {")[0])
            elif constants := re.match(r"(?:layout\(.*?\) )?(const \w+) (.*)", statement):
                found |= {f"{constants[1]} {x}" for x in re.findall(r"(\w+) = ", constants[2])}
            else:
                found.add(statement.removesuffix(";"))
    # Callers do not see the names of parameters.
    return {re.sub(r"(?<=\w) \w+(?=[,)])", "", declaration) for declaration in found}


def included_by(path: Path) -> set[Path]:
    reached, pending = set(), [path]
    while pending:
        if (file := pending.pop()) not in reached:
            reached.add(file)
            names = re.findall(r"#include <(.*)>", file.read_text(encoding="utf-8"))
            pending += [INCLUDES / name for name in names]
    return reached


def glsl_names(*, everything: bool) -> Iterator[str]:
    """What each public include promises, or with `everything`, all that including it gives."""
    for path in (INCLUDES / "vkarray").glob("*.glsl"):
        lent = LENT.get(path.name, [])
        for file in included_by(path):
            for declaration in glsl_declarations(file):
                if everything or file == path or any(f" {x}(" in declaration for x in lent):
                    yield f"<vkarray/{path.name}> {declaration}"


def command_line(program: Path, *words: str) -> Iterator[str]:
    """Read from the command's short help."""
    command, text = " ".join(["vkarray", *words]), run(program, *words, "-h")
    usage = re.findall(r"^Usage: .*", text, re.MULTILINE)[0]
    required = re.findall(r"--[\w-]+", usage)
    positions = re.findall(r"[<\[]\S+", re.sub(r"\[OPTIONS\]|--\S+ <\S+", "", usage))
    for number, position in enumerate(positions, start=1):
        yield f"{command} takes argument {number}"
        if position.endswith("..."):
            yield f"{command} takes any number of arguments"
        if position.startswith("<"):
            required.append(f"argument {number}")
    yield f"{command} // requires at most [{', '.join(sorted(required))}]"

    # An option's description is on its line, or on the lines below it.
    option = r"^ +(?:(-\w), )?(--[\w-]+)( <)?(.*(?:\n {8,}[^ -].*)*)"
    for short, long, has_value, description in re.findall(option, text, re.MULTILINE):
        yield f"{command} {long}{' VALUE' if has_value else ''}"
        if short:
            yield f"{command} {short} is {long}"
        for default in re.findall(r"\[default: (\w+)\]", description):
            yield f"{command} {long} defaults to {default}"
        for values in re.findall(r"\[possible values: (.*?)\]", description):
            yield from (f"{command} {long} {value}" for value in values.split(", "))

    for table in re.findall(r"^Commands:\n(.*?)\n\n", text, re.MULTILINE | re.DOTALL):
        for name in set(re.findall(r"^  (\S+)", table, re.MULTILINE)) - {"help"}:
            yield from command_line(program, *words, name)


def algorithms(program: Path) -> Iterator[str]:
    for operation, names in json.loads(run(program, "info", "--json"))["operations"].items():
        yield f"{operation} // has at least [{', '.join(sorted(names))}]"


def interface_today() -> Interface:
    metadata = json.loads(cargo("metadata", "--no-deps", "--format-version=1"))
    target = Path(metadata["target_directory"])
    # With an example and the packages of scripts/test, the library has the tests' features, so they share the build.
    left_out = (f"--exclude=vkarray-{x}" for x in ("benches", "interface", "ops-from-outside"))
    cargo(
        "build",
        "--workspace",
        *left_out,
        "--features=vkarray-cli/mpi",
        "--bin=vkarray",
        "--example=digits",
    )
    program = target / "debug" / "vkarray"
    return {
        "Cargo features": set(features(metadata["packages"])),
        **rust_items(target),
        "GLSL": set(glsl_names(everything=False)),
        "Command line": set(command_line(program)),
        "Operations and their algorithms": set(algorithms(program)),
    }


def split(line: str) -> tuple[str, list[str]]:
    """A line's claim, and the names in the list that ends it."""
    if match := re.fullmatch(r"(.* // [a-z ]+) \[(.*)\]", line):
        return match[1], match[2].split(", ") if match[2] else []
    return line, []


def broken(released: set[str], offered: set[str]) -> Iterator[str]:
    lists = dict(map(split, offered))
    for line in sorted(released - offered):
        claim, then = split(line)
        now = lists.get(claim)
        if now is None:
            yield line
            continue
        if claim.endswith("at most"):
            holds = set(now) <= set(then)
        elif claim.endswith(("at least", "in order")):
            holds = [name for name in now if name in then] == then
        else:
            holds = False
        if not holds:
            yield f"{line}, but now [{', '.join(now)}]"


def formatted(interface: Interface) -> str:
    sections = ("\n".join([f"== {title}", *sorted(lines)]) for title, lines in interface.items())
    body = "\n\n".join(sections) + "\n"
    return f"{HEADER}\nSHA-256: {hashlib.sha256(body.encode()).hexdigest()}\n\n{body}"


def interface_released() -> Interface:
    text = LISTING.read_text(encoding="utf-8")
    sections = (section.splitlines() for section in text.split("\n\n== ")[1:])
    released = {title: set(lines) for title, *lines in sections}
    if formatted(released) != text:
        sys.exit("public_api: docs/api.txt does not match its checksum. Restore it from git.")
    return released


def main() -> None:
    if sys.argv[1:] not in ([], ["--release"]):
        sys.exit("usage: public_api.py [--release]")
    released, today = interface_released(), interface_today()
    offered = today | {"GLSL": set(glsl_names(everything=True))}
    lost = [
        f"  {title}: {line}"
        for title, lines in released.items()
        for line in broken(lines, offered.get(title, set()))
    ]
    if lost:
        sys.exit("\n".join(["public_api: these were released, and are gone or changed:", *lost]))
    if sys.argv[1:]:
        grown = {title: lines | released.get(title, set()) for title, lines in today.items()}
        LISTING.write_text(formatted(grown), encoding="utf-8")


if __name__ == "__main__":
    main()
