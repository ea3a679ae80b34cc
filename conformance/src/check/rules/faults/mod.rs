//! Rules that break something, and judge how the agent copes.

pub mod honest_when_failed;
pub mod interrupted;
pub mod junk_pid;
pub mod leaks;
pub mod monitor_frozen;
pub mod monitor_sees_crash;
pub mod reboot;
pub mod recycled_pid;
pub mod score_restored;
pub mod sequences;
pub mod start_after_crash;
pub mod stop_after_crash;
pub mod stop_frozen;
pub mod tools_fail;

pub const RULES: &[&super::Rule] = &[
    &monitor_sees_crash::RULE,
    &stop_after_crash::RULE,
    &start_after_crash::RULE,
    &honest_when_failed::RULE,
    &monitor_frozen::RULE,
    &stop_frozen::RULE,
    &recycled_pid::RULE,
    &junk_pid::RULE,
    &reboot::RULE,
    &interrupted::RULE,
    &tools_fail::RULE,
    &score_restored::RULE,
    &leaks::RULE,
    &sequences::RULE,
];
