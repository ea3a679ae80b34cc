//! Rules that hold under any disturbance. The witness says what is true, and not the agent's own monitor.

mod gone_means_stopped;
mod harmless_changes;
mod harms_nothing;
mod idle_wait;
mod local_fault;
mod started_means_there;
mod stopped_means_gone;

family! {
    stopped_means_gone, started_means_there, harms_nothing, gone_means_stopped, local_fault, harmless_changes, idle_wait
}
