//! Named mistakes that can be switched on, to show that the tests notice them.

/// Whether to make the mistake with this name.
///
/// Always false, unless the crate is built with `--cfg seeded_mistakes`. The environment variable
/// `SEEDED_MISTAKE` then names the mistake. Its value at compile time is the fallback, since
/// Pacemaker does not pass it on to agents.
#[inline]
pub fn is_seeded(name: &str) -> bool {
    if !cfg!(seeded_mistakes) {
        return false;
    }
    match std::env::var("SEEDED_MISTAKE") {
        Ok(chosen) => chosen == name,
        Err(_) => option_env!("SEEDED_MISTAKE") == Some(name),
    }
}
