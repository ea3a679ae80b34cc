//! Rules that vary the parameters and the environment.

rules! {
    validate_rejects_bad,
    optional_is_optional,
    parameters_are_read,
    start_validates,
    error_reach,
    validate_level_0,
    probe_without_dependencies,
    stop_with_bad_parameters,
    stop_when_validation_fails,
    defaults_in_use,
    boolean_spellings,
    awkward_path,
    other_locale,
    bare_environment,
    instances_independent,
    near_twins,
    siblings_survive,
    unique_only_if_needed,
    secrets_kept,
}
