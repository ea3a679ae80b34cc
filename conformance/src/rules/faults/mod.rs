//! Rules that break something, and judge how the agent copes.

super::family! {
    monitor_sees_crash,
    stop_after_crash,
    start_after_crash,
    honest_when_failed,
    monitor_frozen,
    stop_frozen,
    recycled_pid,
    junk_pid,
    reboot,
    interrupted,
    tools_fail,
    score_restored,
    leaks,
    sequences,
}
