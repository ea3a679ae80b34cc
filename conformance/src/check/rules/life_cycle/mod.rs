//! Rules for each action in each healthy state.

pub mod demote_when_promoted;
pub mod demote_when_running;
pub mod demote_when_stopped;
pub mod depths;
pub mod migration;
pub mod notify;
pub mod one_copy;
pub mod probe_when_promoted;
pub mod probe_when_running;
pub mod probe_when_stopped;
pub mod promote_when_promoted;
pub mod promote_when_running;
pub mod promote_when_stopped;
pub mod promoted_recovery;
pub mod reload;
pub mod restart;
pub mod score_cleared;
pub mod score_set;
pub mod start_when_promoted;
pub mod start_when_running;
pub mod start_when_stopped;
pub mod stop_leaves_nothing;
pub mod stop_when_promoted;
pub mod stop_when_running;
pub mod stop_when_stopped;
pub mod unknown_action;
pub mod validate;

pub const RULES: &[&super::Rule] = &[
    &probe_when_stopped::RULE,
    &start_when_stopped::RULE,
    &probe_when_running::RULE,
    &start_when_running::RULE,
    &one_copy::RULE,
    &stop_when_stopped::RULE,
    &stop_when_running::RULE,
    &stop_leaves_nothing::RULE,
    &restart::RULE,
    &promote_when_running::RULE,
    &probe_when_promoted::RULE,
    &promote_when_promoted::RULE,
    &promote_when_stopped::RULE,
    &demote_when_promoted::RULE,
    &demote_when_running::RULE,
    &demote_when_stopped::RULE,
    &stop_when_promoted::RULE,
    &start_when_promoted::RULE,
    &promoted_recovery::RULE,
    &depths::RULE,
    &validate::RULE,
    &unknown_action::RULE,
    &notify::RULE,
    &reload::RULE,
    &migration::RULE,
    &score_set::RULE,
    &score_cleared::RULE,
];
