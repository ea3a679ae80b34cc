//! Rules that store and read values with the user's commands.

mod survives_restart;
mod survives_roles;
mod unpromoted_write;

family! { survives_restart, survives_roles, unpromoted_write }
