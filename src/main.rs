fn main() -> std::process::ExitCode {
    feedkeeper::main()
}
