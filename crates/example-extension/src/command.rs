//! The `vkarray` command, with this extension's operations and algorithms.

fn main() -> std::process::ExitCode {
    vkarray_cli::main_with(vkarray_example_extension::extension)
}
