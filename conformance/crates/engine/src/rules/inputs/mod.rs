//! Rules that vary the parameters and the environment.

mod awkward_path;
mod bare_environment;
mod booleans;
mod defaults;
mod error_reach;
mod instances;
mod locale;
mod optional;
mod parameters_read;
mod probe_absent;
mod secrets;
mod stop_honest;
mod stop_invalid;
mod validate_level;
mod validate_rejects;

family! {
    validate_rejects, optional, parameters_read, error_reach, validate_level, probe_absent, stop_invalid, stop_honest,
    defaults, booleans, awkward_path, locale, bare_environment, instances, secrets
}
