//! The `vkarray` command, with the built-in operations.

fn main() -> std::process::ExitCode {
    vkarray_cli::main_with(|_: &mut vkarray::Registry| Ok(()))
}
