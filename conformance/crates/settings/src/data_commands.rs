//! `--write` and `--read` together.

/// The commands that store and read values.
pub struct DataCommands {
    pub write: String,
    pub read: String,
    pub promises_no_loss: bool,
}

impl DataCommands {
    /// Why a rule about data does not apply.
    pub const NOT_GIVEN: &str = "--write and --read are not given";

    pub fn explain_write_stores_nothing(place: &str) -> String {
        format!(
            "on {place}, the --write command succeeds and stores nothing; it must fail when the service refuses"
        )
    }
}
