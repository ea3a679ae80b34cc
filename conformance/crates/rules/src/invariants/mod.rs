//! Rules that hold under any disturbance. The witness says what is true, and not the agent's own
//! monitor.

rules! {
    stopped_means_gone,
    started_means_there,
    harms_nothing_else,
    gone_means_stopped,
    local_fault_stays_local,
    remote_faults_pass,
    harmless_changes,
    no_idle_wait,
}
