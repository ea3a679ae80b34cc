//! Named mistakes that can be switched on, to show that the simulation notices them.

/// Whether the variable `SEEDED_MISTAKE` names this mistake, in a build with
/// `--cfg seeded_mistakes`. In any other build it is false.
#[inline]
pub fn is_seeded(name: &str) -> bool {
    cfg!(seeded_mistakes) && std::env::var("SEEDED_MISTAKE").is_ok_and(|chosen| chosen == name)
}
