//! The `starpu` binary.

fn main() -> std::process::ExitCode {
    starpu::main()
}
