//! Rules that judge every call of every case.

pub mod exit_codes;
pub mod exit_reasons;
pub mod headroom;
pub mod output;
pub mod pipes;
pub mod timeouts;
pub mod tool_use;

pub const RULES: &[&super::Rule] = &[
    &timeouts::RULE,
    &headroom::RULE,
    &exit_codes::RULE,
    &output::RULE,
    &pipes::RULE,
    &tool_use::RULE,
    &exit_reasons::RULE,
];
