//! Rules about what an agent says of itself.

rules! {
    metadata_well_formed,
    metadata_unprivileged,
    metadata_schema,
    metadata_version,
    mandatory_actions,
    action_durations,
    parameter_declarations,
    default_fits_type,
    required_has_no_default,
    monitor_intervals_differ,
    monitor_has_interval,
    role_monitors,
    role_names,
    reload_declared,
    descriptions,
    metadata_quiet,
    metadata_compatible,
    metadata_no_side_effects,
    advertised_actions_exist,
    roles_advertised,
}
