//! Rules about what an agent says of itself.

mod compatible;
mod default_type;
mod descriptions;
mod durations;
mod implemented;
mod mandatory_actions;
mod monitor_interval_given;
mod monitor_intervals;
mod parameter_names;
mod quiet;
mod reload;
mod required_default;
mod role_monitors;
mod role_names;
mod roles_advertised;
mod schema;
mod side_effects;
mod unprivileged;
mod version;
mod well_formed;

family! {
    well_formed, unprivileged, schema, version, mandatory_actions, durations, parameter_names, default_type,
    required_default, monitor_intervals, monitor_interval_given, role_monitors, role_names, reload, descriptions, quiet,
    compatible, side_effects, implemented, roles_advertised
}
