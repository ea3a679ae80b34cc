//! Rules that store and read values with the user's commands.

rules! {
    data_survives_restart,
    data_survives_demotion,
    unpromoted_takes_no_write,
}
