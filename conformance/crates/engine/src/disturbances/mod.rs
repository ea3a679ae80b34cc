//! One file for each way of disturbing an agent. None of them judges anything.

mod absent;
mod address_spellings;
mod bad_values;
mod busy;
mod commands;
mod disks;
mod impostors;
mod innocents;
mod link_down;
mod lived_in;
mod login_noise;
mod loose_spellings;
mod optional_values;
mod other_family;
mod path_spellings;
mod prelude;
mod repeats;
mod spare_programs;
mod spoiled_files;
mod unwritable;

type Source = fn(&prelude::Usage) -> Vec<prelude::Disturbance>;

/// Each with its family.
pub const SOURCES: &[(&str, Source)] = &[
    ("values", path_spellings::all),
    ("values", address_spellings::all),
    ("values", other_family::all),
    ("values", loose_spellings::all),
    ("values", optional_values::all),
    ("values", bad_values::all),
    ("the world", absent::all),
    ("the world", disks::all),
    ("the world", link_down::all),
    ("the world", lived_in::all),
    ("the world", impostors::all),
    ("the world", spoiled_files::all),
    ("the world", unwritable::all),
    ("the world", login_noise::all),
    ("the world", innocents::all),
    ("the world", busy::all),
    ("the world", repeats::all),
    ("commands", commands::all),
    ("commands", spare_programs::all),
];
