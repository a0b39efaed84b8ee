//! Turns a library of `vka_export` functions into a shader that keeps them all.

use std::fmt::Write;

const MARK: &str = "vka_export";

/// glslang drops a function that nothing calls, so this appends a `main` that calls each export.
pub(crate) fn keep_alive(source: &str) -> String {
    let calls: String = source.split(MARK).skip(1).filter_map(call_of).collect();
    if calls.is_empty() {
        return source.to_owned();
    }
    format!("{}\nvoid main() {{\n{calls}}}\n", source.replace(MARK, ""))
}

/// A block that calls the function which `definition` starts with.
fn call_of(definition: &str) -> Option<String> {
    let (head, rest) = definition.split_once('(')?;
    let name = head.split_whitespace().last()?;
    let types = rest.split_once(')')?.0.split(',').filter_map(|p| p.split_whitespace().nth_back(1));
    let (mut variables, mut arguments) = (String::new(), Vec::new());
    for (index, kind) in types.enumerate() {
        write!(variables, "{kind} a{index}; ").ok()?;
        arguments.push(format!("a{index}"));
    }
    Some(format!("{{ {variables}{name}({}); }}\n", arguments.join(", ")))
}
