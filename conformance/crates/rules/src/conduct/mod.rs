//! Rules that judge every call of every case.

rules! {
    within_timeout,
    timeout_headroom,
    known_exit_codes,
    output_bounded,
    pipes_released,
    cluster_tool_usage,
    interpreter_errors,
    tool_complaints,
    exit_reasons,
    no_false_alarms,
}
