//! The command as a program of its own.

fn main() -> std::process::ExitCode {
    indusagi_mcp_cli::main(std::env::args_os().skip(1)).into()
}
