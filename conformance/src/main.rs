fn main() -> std::process::ExitCode {
    ocfkit::command_line()
}
