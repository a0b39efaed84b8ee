"""Lists the public interface, and compares it with docs/api.txt.

Usage: public_api.py [--write]

The Rust items come from rustdoc's JSON. What varies between toolchains is left out: blanket impls,
unstable marker traits, and the inner paths of other crates. So is whatever is `#[doc(hidden)]`.
"""

import difflib
import json
import os
import re
import subprocess
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

Json = Any

ROOT = Path(__file__).resolve().parent.parent
LISTING = ROOT / "docs" / "api.txt"
COMMAND = "python3 scripts/public_api.py --write"
LIBRARIES = ["vkarray", "vkarray_build"]
AUTO_TRAITS = ["Send", "Sync", "Unpin", "UnwindSafe", "RefUnwindSafe"]
UNSTABLE_TRAITS = {"StructuralPartialEq", "TrivialClone"}
# The public includes offer these, though an internal file defines them.
LENT = {
    "accumulator.glsl": ("walk.glsl", ["vka_element"]),
    "real.glsl": ("division.glsl", ["vka_divide", "vka_sqrt"]),
}


def variant(value: Json) -> tuple[str, Json]:
    """The tag and the content of an enum, as serde writes it."""
    if isinstance(value, str):
        return value, None
    ((tag, content),) = value.items()
    return tag, content


def around(before: str, parts: Iterable[str], after: str = "", between: str = ", ") -> str:
    text = between.join(parts)
    return before + text + after if text else ""


class Crate:
    """Writes the items in rustdoc's JSON as Rust, each on a line and under its public path."""

    def __init__(self, document: Json) -> None:
        self.document = document
        self.index = {int(key): item for key, item in document["index"].items()}
        self.root = self.index[document["root"]]
        self.exports = sorted(self.walk(self.root, ""), key=lambda export: export[0])
        self.names: dict[int, str] = {}
        for path, key in sorted(self.exports, key=lambda export: export[0].count("::")):
            self.names.setdefault(key, path)

    def walk(self, module: Json, prefix: str) -> Iterator[tuple[str, int]]:
        for key in module["inner"]["module"]["items"]:
            name = self.index[key]["name"]
            if use := self.index[key]["inner"].get("use"):
                name, key = use["name"], use["id"]
                if use["is_glob"]:
                    yield from self.walk(self.index[key], prefix)
                    continue
            yield prefix + name, key
            if key in self.index and "module" in self.index[key]["inner"]:
                yield from self.walk(self.index[key], f"{prefix}{name}::")

    def foreign(self, key: int) -> str:
        crate, *inner = self.document["paths"][str(key)]["path"]
        if crate not in ("std", "core", "alloc"):
            return f"{crate}::{inner[-1]}"
        return f"{inner[0]}::{inner[-1]}" if inner[0] in ("fmt", "io", "error") else str(inner[-1])

    def path(self, path: Json) -> str:
        summary = self.document["paths"].get(str(path["id"]))
        if summary and summary["crate_id"] != 0:
            name = self.foreign(path["id"])
            name = name.replace("fmt::", "") if summary["kind"] == "trait" else name
            name = "std::" + name if name == "Result" else name
        else:
            name = self.names.get(path["id"]) or "{private}::" + path["path"].split("::")[-1]
        return name + self.arguments(path["args"])

    def arguments(self, arguments: Json) -> str:
        if arguments is None:
            return ""
        tag, inner = variant(arguments)
        if tag == "parenthesized":
            return f"({', '.join(map(self.type, inner['inputs']))}){self.output(inner)}"
        parts = [self.term(argument) for argument in inner["args"]]
        for constraint in inner["constraints"]:
            tag, binding = variant(constraint["binding"])
            text = f" = {self.term(binding)}" if tag == "equality" else self.bounded(binding)
            parts.append(constraint["name"] + text)
        return around("<", parts, ">")

    def term(self, term: Json) -> str:
        tag, inner = variant(term)
        if tag == "type":
            return self.type(inner)
        return str(inner if tag == "lifetime" else inner["expr"])

    def output(self, signature: Json) -> str:
        return f" -> {self.type(signature['output'])}" if signature["output"] else ""

    def type(self, value: Json) -> str:
        tag, inner = variant(value)
        match tag:
            case "resolved_path":
                return self.path(inner)
            case "generic" | "primitive":
                return str(inner)
            case "tuple":
                return f"({', '.join(map(self.type, inner))}{',' * (len(inner) == 1)})"
            case "slice":
                return f"[{self.type(inner)}]"
            case "array":
                return f"[{self.type(inner['type'])}; {inner['len']}]"
            case "borrowed_ref":
                lifetime = f"{inner['lifetime']} " if inner["lifetime"] else ""
                return f"&{lifetime}{'mut ' * inner['is_mutable']}{self.type(inner['type'])}"
            case "raw_pointer":
                return f"*{'mut' if inner['is_mutable'] else 'const'} {self.type(inner['type'])}"
            case "impl_trait":
                return "impl " + " + ".join(map(self.bound, inner))
            case "dyn_trait":
                parts = [self.binder(one) + self.path(one["trait"]) for one in inner["traits"]]
                return "dyn " + " + ".join(filter(None, [*parts, inner["lifetime"]]))
            case "function_pointer":
                inputs = ", ".join(self.type(kind) for _, kind in inner["sig"]["inputs"])
                head = self.binder(inner) + self.qualifiers(inner["header"])
                return f"{head}fn({inputs}){self.output(inner['sig'])}"
            case "qualified_path":
                owner = self.type(inner["self_type"])
                if inner["trait"] and inner["trait"]["path"]:
                    owner = f"<{owner} as {self.path(inner['trait'])}>"
                return f"{owner}::{inner['name']}{self.arguments(inner['args'])}"
        raise KeyError(tag)

    def binder(self, owner: Json) -> str:
        return around("for<", map(self.parameter, owner["generic_params"]), "> ")

    def bound(self, bound: Json) -> str:
        tag, inner = variant(bound)
        if tag == "trait_bound":
            maybe = "?" if inner["modifier"] == "maybe" else ""
            return self.binder(inner) + maybe + self.path(inner["trait"])
        if tag == "use":
            return f"use<{', '.join(variant(captured)[1] for captured in inner)}>"
        return str(inner)

    def bounded(self, bounds: Json) -> str:
        return around(": ", map(self.bound, bounds), between=" + ")

    def parameter(self, parameter: Json) -> str:
        name: str = parameter["name"]
        tag, inner = variant(parameter["kind"])
        if tag == "lifetime":
            return name + around(": ", inner["outlives"], between=" + ")
        if tag == "const":
            default = f" = {inner['default']}" if inner["default"] else ""
            return f"const {name}: {self.type(inner['type'])}{default}"
        default = f" = {self.type(inner['default'])}" if inner["default"] else ""
        return name + self.bounded(inner["bounds"]) + default

    def generics(self, owner: Json) -> str:
        parameters = owner["generics"]["params"]
        written = (p for p in parameters if not p["kind"].get("type", {}).get("is_synthetic"))
        return around("<", map(self.parameter, written), ">")

    def where(self, owner: Json) -> str:
        parts = []
        for tag, inner in map(variant, owner["generics"]["where_predicates"]):
            if tag == "lifetime_predicate":
                parts.append(f"{inner['lifetime']}: {' + '.join(inner['outlives'])}")
            else:
                subject = self.binder(inner) + self.type(inner["type"])
                parts.append(subject + self.bounded(inner["bounds"]))
        return around(" where ", parts)

    def qualifiers(self, header: Json) -> str:
        words = [word for word in ("const", "async", "unsafe") if header[f"is_{word}"]]
        abi, _ = variant(header["abi"])
        return around("", words + [f'extern "{abi}"'] * (abi != "Rust"), " ", " ")

    def function(self, name: str, inner: Json) -> str:
        inputs = []
        for argument, kind in inner["sig"]["inputs"]:
            text = self.type(kind)
            short = argument == "self" and text.endswith("Self")
            inputs.append(text.replace("Self", "self") if short else f"{argument}: {text}")
        head = f"{self.qualifiers(inner['header'])}fn {name}{self.generics(inner)}"
        return f"{head}({', '.join(inputs)}){self.output(inner['sig'])}{self.where(inner)}"

    def fields(self, kind: Json) -> str:
        tag, inner = variant(kind)
        if inner is None:
            return ""
        if tag == "tuple":
            fields = [self.index.get(key) for key in inner]
            types = (
                self.type(field["inner"]["struct_field"]) if field else "_" for field in fields
            )
            return f"({', '.join(types)})"
        named = [self.declaration(self.index[key]) for key in inner["fields"]]
        return around(" { ", named + [".."] * inner["has_stripped_fields"], " }")

    def declaration(self, item: Json, name: str = "") -> str:
        name = name or item["name"]
        attributes = json.dumps(item["attrs"])
        marks = "#[non_exhaustive] " * ("non_exhaustive" in attributes)
        marks += "#[deprecated] " * bool(item["deprecation"])
        return marks + self.unmarked(name, *variant(item["inner"]))

    def unmarked(self, name: str, tag: str, inner: Json) -> str:
        match tag:
            case "module":
                return f"mod {name}"
            case "macro":
                patterns = re.findall(r"^\s*(.*?) => ", inner, re.MULTILINE)
                return f"macro {name}!{' | '.join(patterns)}"
            case "function":
                return self.function(name, inner)
            case "constant" | "assoc_const":
                return f"const {name}: {self.type(inner['type'])}"
            case "static":
                return f"static {'mut ' * inner['is_mutable']}{name}: {self.type(inner['type'])}"
            case "struct_field":
                return f"{name}: {self.type(inner)}"
            case "variant":
                return name + self.fields(inner["kind"])
            case "type_alias" | "assoc_type":
                value = f" = {self.type(inner['type'])}" if inner["type"] else ""
                bounds = self.bounded(inner.get("bounds", []))
                return f"type {name}{self.generics(inner)}{bounds}{value}"
            case "struct":
                shape, content = variant(inner["kind"])
                if shape == "plain":
                    fields = " { .. }" * content["has_stripped_fields"]
                else:
                    fields = self.fields(inner["kind"])
                return f"struct {name}{self.generics(inner)}{fields}{self.where(inner)}"
            case "enum":
                return f"enum {name}{self.generics(inner)}{self.where(inner)}"
            case "trait":
                head = f"{'unsafe ' * inner['is_unsafe']}trait {name}{self.generics(inner)}"
                note = "  // dyn compatible" if inner["is_dyn_compatible"] else ""
                return head + self.bounded(inner["bounds"]) + self.where(inner) + note
        raise KeyError(tag)

    def members(self, item: Json) -> list[str]:
        tag, inner = variant(item["inner"])
        if tag == "trait":
            keys = inner["items"]
        elif tag == "enum":
            keys = inner["variants"]
        elif tag == "struct" and "plain" in inner["kind"]:
            keys = inner["kind"]["plain"]["fields"]
        else:
            return []
        members = [self.index[key] for key in keys]
        # The order of variants is part of the interface.
        if tag != "enum":
            members.sort(key=lambda member: member["name"])
        lines = []
        for member in members:
            provided = member["inner"].get("function", {}).get("has_body", False)
            lines.append(self.declaration(member) + " { .. }" * provided)
        return lines

    def impls(self, name: str, keys: list[int]) -> list[str]:
        """Methods by name, then the traits that need no more than a name, then the other impls."""
        methods, automatic, plain, others = [], set(), [], []
        for block in (self.index[key]["inner"]["impl"] for key in keys):
            if block["blanket_impl"]:
                continue
            items = [self.index[key] for key in block["items"]]
            trait = self.path(block["trait"]) if block["trait"] else ""
            subject = self.type(block["for"])
            parameters = self.generics(block) + self.where(block)
            only_lifetimes = not re.sub(r"'\w+|[<>, ]", "", parameters)
            simple = only_lifetimes and re.sub(r"<('\w+(, )?)+>", "", subject) == name
            head = f"impl{self.generics(block)} {trait + ' for ' if trait else ''}{subject}"
            head += self.where(block)
            if block["is_synthetic"]:
                if not block["is_negative"]:
                    automatic.add(trait)
            elif not trait:
                note = "" if simple else f"  // {head}"
                methods += [(item["name"], self.declaration(item) + note) for item in items]
            elif trait not in UNSTABLE_TRAITS:
                types = [self.declaration(item) for item in items if "assoc_type" in item["inner"]]
                if simple and not types and "<" not in trait:
                    plain.append(trait)
                else:
                    others.append(head + around(" { ", sorted(types), " }", "; "))
        traits = sorted(plain) + [trait for trait in AUTO_TRAITS if trait in automatic]
        summary = [around("impl ", traits)] if traits else []
        return [line for _, line in sorted(methods)] + summary + sorted(others)

    def lines(self) -> Iterator[str]:
        listed: set[int] = set()
        blocks = []
        # Each impl is listed once: under the first type that it names, or else under its trait.
        for path, key in sorted(self.exports, key=lambda export: self.is_trait(export[1])):
            if key not in self.index:
                blocks.append((path, [f"use {self.foreign(key)} as {path}"]))
            elif self.names[key] != path:
                blocks.append((path, [f"use {self.names[key]} as {path}"]))
            else:
                item = self.index[key]
                tag, inner = variant(item["inner"])
                field = {"struct": "impls", "enum": "impls", "trait": "implementations"}.get(tag)
                keys = [key for key in inner[field] if key not in listed] if field else []
                listed.update(keys)
                body = self.members(item) + self.impls(path, keys)
                blocks.append((path, [self.declaration(item, path), *("    " + x for x in body)]))
        for _, block in sorted(blocks):
            yield from block

    def is_trait(self, key: int) -> bool:
        return key in self.index and "trait" in self.index[key]["inner"]


def cargo(*arguments: str, **variables: str) -> str:
    command = ["cargo", *arguments, "--locked", "--quiet"]
    environment = os.environ | variables
    done = subprocess.run(command, cwd=ROOT, env=environment, stdout=subprocess.PIPE, check=False)
    if done.returncode != 0:
        sys.exit(f"public_api: `{' '.join(command)}` failed")
    return done.stdout.decode()


def write_json(target: Path) -> None:
    # Only rustdoc may see the variable: build scripts that watch it would cause a rebuild.
    rustdoc = target / "unstable-rustdoc"
    target.mkdir(parents=True, exist_ok=True)
    rustdoc.write_text('#!/bin/sh\nRUSTC_BOOTSTRAP=1 exec rustdoc "$@"\n', encoding="utf-8")
    rustdoc.chmod(0o755)
    cargo(
        *("doc", "--lib", "--no-deps", "--all-features"),
        *(f"--package={name.replace('_', '-')}" for name in LIBRARIES),
        RUSTDOC=str(rustdoc),
        RUSTDOCFLAGS="-Z unstable-options --output-format json",
    )


def rust_items(path: Path) -> list[str]:
    document = json.loads(path.read_text(encoding="utf-8"))
    try:
        return list(Crate(document).lines())
    except (KeyError, TypeError, ValueError) as error:
        version = document["format_version"]
        sys.exit(f"public_api: teach this script {error!r} in rustdoc's format {version}")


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
    return found


def glsl_names() -> Iterator[str]:
    folder = ROOT / "glsl" / "include" / "vkarray"
    for path in sorted(folder.glob("*.glsl")):
        found = glsl_declarations(path)
        file, names = LENT.get(path.name, ("", []))
        for name in names:
            lent = {x for x in glsl_declarations(folder / "internal" / file) if f" {name}(" in x}
            if not lent:
                sys.exit(f"public_api: internal/{file} does not define {name} for {path.name}")
            found |= lent
        yield f"#include <vkarray/{path.name}>"
        yield from ("    " + declaration for declaration in sorted(found))


def command_line() -> list[str]:
    """Read from clap's derive attributes, as building the command would take minutes."""
    files = sorted((ROOT / "crates" / "cli" / "src").rglob("*.rs"))
    text = re.sub(
        r"^ *//.*\n", "", "".join(f.read_text("utf-8") for f in files), flags=re.MULTILINE
    )
    derived = r"derive\([^)]*\b(?:Parser|Args|Subcommand|ValueEnum)\b.*?(?:struct|enum) (\w+) \{\n"
    bodies = dict(re.findall(derived + r"(.*?)^\}", text, re.DOTALL | re.MULTILINE))

    def spelled(name: str) -> str:
        return re.sub(r"(?<=.)(?=[A-Z])|_", "-", name).lower()

    def argument(settings: str, field: str, kind: str, inner: str) -> str:
        given = dict(re.findall(r"""(\w+)(?: = ("[^"]*"|'.'|[^,]*))?""", settings))
        given = {key: value.strip("\"'") for key, value in given.items()}
        flags = [f"--{given['long'] or spelled(field)}"] if "long" in given else []
        flags += [f"-{given['short'] or field[0]}"] if "short" in given else []
        choices = "|".join(map(spelled, re.findall(r"(?m)^    (\w+),", bodies.get(inner, ""))))
        value = "" if kind == "bool" else choices or given.get("value_name", field.upper())
        default = f"(default {given['default_value']})" if "default_value" in given else ""
        words = [", ".join(flags), value + "..." * kind.startswith("Vec<"), default]
        return " ".join(filter(None, words))

    def arguments(command: str, struct: str) -> Iterator[str]:
        member = r"^    (?:#\[\w+\((.*?)\)\]\s+)?(?:pub\S* )?(\w+): ([^\n]*),$"
        for settings, field, kind in re.findall(member, bodies[struct], re.DOTALL | re.MULTILINE):
            inner = re.findall(r"\w+", kind)[-1]
            if settings == "subcommand":
                for name, options in re.findall(r"(\w+)(?:\((?:\w+::)*(\w+)\))?,", bodies[inner]):
                    yield f"{command} {spelled(name)}"
                    yield from arguments(f"{command} {spelled(name)}", options) if options else []
            elif settings == "flatten":
                yield from arguments(command, inner)
            else:
                yield f"{command} {argument(settings, field, kind, inner)}"

    return sorted(arguments("vkarray", "Arguments"))


def listing() -> str:
    metadata = json.loads(cargo("metadata", "--no-deps", "--format-version", "1"))
    target = Path(metadata["target_directory"])
    write_json(target)
    features = [
        f"{package['name']}/{name}"
        + around(" = ", sorted(other for other in enables if other in package["features"]))
        for package in metadata["packages"]
        if package["publish"] != []
        for name, enables in package["features"].items()
    ]
    sections = {
        "Cargo features": sorted(features),
        **{name: rust_items(target / "doc" / f"{name}.json") for name in LIBRARIES},
        "GLSL": list(glsl_names()),
        "Command line": command_line(),
    }
    lines = [f"The public interface, with all features. Written by `{COMMAND}`."]
    for title, section in sections.items():
        lines += ["", f"== {title}", "", *section]
    return "\n".join(lines) + "\n"


def main() -> None:
    if sys.argv[1:] not in ([], ["--write"]):
        sys.exit("usage: public_api.py [--write]")
    current = listing()
    if sys.argv[1:]:
        LISTING.write_text(current, encoding="utf-8")
    elif (recorded := LISTING.read_text(encoding="utf-8")) != current:
        old, new = recorded.splitlines(keepends=True), current.splitlines(keepends=True)
        sys.stderr.writelines(difflib.unified_diff(old, new, "docs/api.txt", "the code"))
        sys.exit(f"public_api: the interface has changed. If that is meant, run: {COMMAND}")


if __name__ == "__main__":
    main()
