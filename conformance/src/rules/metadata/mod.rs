//! Rules about what an agent says of itself.

super::family! {
    well_formed,
    unprivileged,
    schema,
    version,
    mandatory_actions,
    durations,
    parameter_names,
    default_type,
    required_default,
    monitor_intervals,
    monitor_interval_given,
    role_monitors,
    role_names,
    reload,
    descriptions,
    quiet,
    compatible,
    side_effects,
    implemented,
    roles_advertised,
}
