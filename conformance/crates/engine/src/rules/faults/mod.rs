//! Rules that break something, and judge how the agent copes.

mod honest_when_failed;
mod interrupted;
mod junk_pid;
mod leaks;
mod monitor_frozen;
mod monitor_sees_crash;
mod reboot;
mod recycled_pid;
mod score_restored;
mod sequences;
mod start_after_crash;
mod stop_after_crash;
mod stop_frozen;
mod tools_fail;

family! {
    monitor_sees_crash, stop_after_crash, start_after_crash, honest_when_failed, monitor_frozen, stop_frozen,
    recycled_pid, junk_pid, reboot, interrupted, tools_fail, score_restored, leaks, sequences
}
