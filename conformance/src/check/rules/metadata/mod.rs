//! Rules about what an agent says of itself.

pub mod compatible;
pub mod default_type;
pub mod descriptions;
pub mod durations;
pub mod implemented;
pub mod mandatory_actions;
pub mod monitor_interval_given;
pub mod monitor_intervals;
pub mod parameter_names;
pub mod quiet;
pub mod reload;
pub mod required_default;
pub mod role_monitors;
pub mod role_names;
pub mod roles_advertised;
pub mod schema;
pub mod side_effects;
pub mod unprivileged;
pub mod version;
pub mod well_formed;

pub const RULES: &[&super::Rule] = &[
    &well_formed::RULE,
    &unprivileged::RULE,
    &schema::RULE,
    &version::RULE,
    &mandatory_actions::RULE,
    &durations::RULE,
    &parameter_names::RULE,
    &default_type::RULE,
    &required_default::RULE,
    &monitor_intervals::RULE,
    &monitor_interval_given::RULE,
    &role_monitors::RULE,
    &role_names::RULE,
    &reload::RULE,
    &descriptions::RULE,
    &quiet::RULE,
    &compatible::RULE,
    &side_effects::RULE,
    &implemented::RULE,
    &roles_advertised::RULE,
];
