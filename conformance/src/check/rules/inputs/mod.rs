//! Rules that vary the parameters and the environment.

pub mod awkward_path;
pub mod bare_environment;
pub mod booleans;
pub mod defaults;
pub mod error_reach;
pub mod instances;
pub mod locale;
pub mod optional;
pub mod parameters_read;
pub mod probe_absent;
pub mod secrets;
pub mod stop_honest;
pub mod stop_invalid;
pub mod validate_level;
pub mod validate_rejects;

pub const RULES: &[&super::Rule] = &[
    &validate_rejects::RULE,
    &optional::RULE,
    &parameters_read::RULE,
    &error_reach::RULE,
    &validate_level::RULE,
    &probe_absent::RULE,
    &stop_invalid::RULE,
    &stop_honest::RULE,
    &defaults::RULE,
    &booleans::RULE,
    &awkward_path::RULE,
    &locale::RULE,
    &bare_environment::RULE,
    &instances::RULE,
    &secrets::RULE,
];
