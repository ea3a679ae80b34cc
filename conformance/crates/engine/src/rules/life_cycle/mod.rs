//! Rules for each action in each healthy state.

mod demote_when_promoted;
mod demote_when_running;
mod demote_when_stopped;
mod depths;
mod migration;
mod notify;
mod one_copy;
mod probe_when_promoted;
mod probe_when_running;
mod probe_when_stopped;
mod promote_when_promoted;
mod promote_when_running;
mod promote_when_stopped;
mod promoted_recovery;
mod reload;
mod restart;
mod score_cleared;
pub mod score_set;
mod start_when_promoted;
mod start_when_running;
mod start_when_stopped;
mod stop_leaves_nothing;
mod stop_when_promoted;
mod stop_when_running;
mod stop_when_stopped;
mod unknown_action;
mod validate;

family! {
    probe_when_stopped, start_when_stopped, probe_when_running, start_when_running, one_copy, stop_when_stopped,
    stop_when_running, stop_leaves_nothing, restart, promote_when_running, probe_when_promoted, promote_when_promoted,
    promote_when_stopped, demote_when_promoted, demote_when_running, demote_when_stopped, stop_when_promoted,
    start_when_promoted, promoted_recovery, depths, validate, unknown_action, notify, reload, migration, score_set,
    score_cleared
}
