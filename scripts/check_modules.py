"""Checks that a module of src/ uses only those above it, and that `unsafe` stays where it belongs.

The order is that of the table in docs/architecture.md. Modules in one row may use each other.
"""

import re
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).resolve().parent.parent
SOURCE = ROOT / "src"
# The only `unsafe` outside src/device/: the constructors of shaders from other crates.
CONSTRUCTORS = [
    (SOURCE / "link" / "shader.rs", ["unsafe", "fn", name]) for name in ("new", "from_spirv")
]
# The only uses of a module that is below: they fetch the built-in operations, and their derivative rules.
BUILT_IN = [
    (SOURCE / "array" / "context.rs", ["ops", "register"]),
    (SOURCE / "autodiff" / "rule.rs", ["ops", "rules"]),
]

TOKEN = re.compile(
    r"""(?P<skipped> //[^\n]* | /\*.*?\*/
        | [bc]?r(?P<hashes>\#*)".*?"(?P=hashes) | "(?:\\.|[^"\\])*" | '(?:\\.[^']*|[^'\\])' )
    | \w+ | :: | \S""",
    re.VERBOSE | re.DOTALL,
)


class Use(NamedTuple):
    line: int
    inside: list[str]
    path: list[str]
    name: str


class File:
    """A source file as tokens, without its comments and strings."""

    def __init__(self, path: Path) -> None:
        text = path.read_text(encoding="utf-8")
        self.path = path
        self.words: list[str] = []
        self.lines: list[int] = []
        line, counted = 1, 0
        for token in TOKEN.finditer(text):
            line += text.count("\n", counted, token.start())
            counted = token.start()
            if not token["skipped"]:
                self.words.append(token[0])
                self.lines.append(line)
        parts = list(path.relative_to(SOURCE).with_suffix("").parts)
        self.module = parts[:-1] if parts == ["lib"] or parts[-1] == "mod" else parts

    def tree(self, at: int, prefix: list[str], inside: list[str], found: list[Use]) -> int:
        """Adds the paths of the group or path at `at` to `found`, and returns where it ends."""
        word = self.words[at]
        if word == "{":
            at += 1
            while self.words[at] != "}":
                at = self.tree(at, prefix, inside, found)
                at += self.words[at] == ","
            return at + 1
        if self.words[at + 1] == "::" and self.words[at + 2] != "<":
            return self.tree(at + 2, [*prefix, word], inside, found)
        end = at + 2 if self.words[at + 1] == "as" else at
        found.append(Use(self.lines[at], inside, [*prefix, word], self.words[end]))
        return end + 1

    def uses(self) -> list[Use]:
        """Every import, and every other path that starts at `crate`, `self` or `super`."""
        found: list[Use] = []
        scopes = [self.module]
        at = 0
        while at < len(self.words):
            word, following = self.words[at], self.words[at + 1 : at + 2]
            if word == "use" and following != ["<"]:
                at = self.tree(at + 1 + (following == ["::"]), [], scopes[-1], found)
            elif word in ("crate", "self", "super") and following == ["::"]:
                at = self.tree(at, [], scopes[-1], found)
            else:
                if word == "{":
                    opened = [self.words[at - 1]] if self.words[at - 2] == "mod" else []
                    scopes.append(scopes[-1] + opened)
                elif word == "}":
                    scopes.pop()
                at += 1
        return found


def absolute(use: Use) -> list[str] | None:
    """The path from the crate's root, unless it starts with a local name or another crate's."""
    if use.inside and use.path[0] not in ("crate", "self", "super"):
        return None
    path = list(use.inside)
    for word in use.path:
        if word == "crate":
            path = []
        elif word == "super":
            path = path[:-1]
        elif word != "self":
            path.append(word)
    return path


def rows() -> dict[str, int]:
    text = (ROOT / "docs" / "architecture.md").read_text(encoding="utf-8")
    table = text[text.index("| module |") :].split("\n\n")[0]
    return {
        name: row
        for row, line in enumerate(table.splitlines())
        for name in re.findall(r"`(\w+)`", line.split("|")[1])
    }


def root_exports(files: list[File]) -> dict[tuple[str, ...], str]:
    """For each name that the root offers, the module or the other crate that it comes from."""
    exports = {}
    for use in File(SOURCE / "lib.rs").uses():
        if path := absolute(use):
            exports[(*use.inside, use.name)] = path[0]
    for file in files:
        for at, word in enumerate(file.words):
            if word == "macro_export" and file.module:
                exports[(file.words[file.words.index("macro_rules", at) + 2],)] = file.module[0]
    return exports


def misplaced_uses(
    file: File, row: dict[str, int], exports: dict[tuple[str, ...], str]
) -> Iterator[tuple[int, str]]:
    user = file.module[0]
    if user not in row:
        yield 1, f"`{user}` is not in the table of docs/architecture.md"
        return
    for use in file.uses():
        path = absolute(use)
        if path is None or (file.path, path) in BUILT_IN:
            continue
        written = "::".join(use.path)
        if path and path[0] in row:
            used: str | None = path[0]
        else:
            used = exports.get(tuple(path[:1])) or exports.get(tuple(path[:2]))
        if used is None:
            yield use.line, f"cannot tell which module `{written}` is from; name that module"
        elif row.get(used, 0) > row[user]:
            yield use.line, f"`{user}` uses `{used}`, which is below it, by `{written}`"


def misplaced_unsafe(file: File) -> Iterator[tuple[int, str]]:
    if file.module[:1] != ["device"]:
        for at, word in enumerate(file.words):
            if word == "unsafe" and (file.path, file.words[at : at + 3]) not in CONSTRUCTORS:
                yield file.lines[at], "`unsafe` belongs in src/device/"


def main() -> int:
    files = [File(path) for path in sorted(SOURCE.rglob("*.rs"))]
    row, exports = rows(), root_exports(files)
    faults = []
    for file in files:
        found = list(misplaced_unsafe(file))
        if file.module:
            found += misplaced_uses(file, row, exports)
        faults += [f"{file.path.relative_to(ROOT)}:{line}: {fault}" for line, fault in found]
    for fault in faults:
        print(fault, file=sys.stderr)
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main())
