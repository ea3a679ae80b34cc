//! Rules that break something, and judge how the agent copes.

rules! {
    monitor_sees_crash,
    stop_after_crash,
    start_after_crash,
    honest_when_failed,
    monitor_when_frozen,
    stop_when_frozen,
    recycled_pid,
    junk_pid_file,
    start_after_reboot,
    interrupted_action,
    cluster_tools_fail,
    score_restored,
    monitor_leaks_nothing,
    random_sequences,
}
