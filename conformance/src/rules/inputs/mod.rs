//! Rules that vary the parameters and the environment.

super::family! {
    validate_rejects,
    optional,
    parameters_read,
    error_reach,
    validate_level,
    probe_absent,
    stop_invalid,
    stop_honest,
    defaults,
    booleans,
    awkward_path,
    locale,
    bare_environment,
    instances,
    secrets,
}
