//! The scratch directory and the scratch disks that each case gets afresh.

use crate::{SandboxFacts, disk_path};

/// Stands for the directory in values and commands.
pub const DIR: &str = "{dir}";

/// The same for a disk, counted from 1.
pub fn disk(number: usize) -> String {
    format!("{{disk{number}}}")
}

pub fn expand(text: &str, facts: &SandboxFacts) -> String {
    let text = text.replace(DIR, &facts.work_dir.join("dir").to_string_lossy());
    (1..=facts.equipment.disks.len()).fold(text, |text, number| {
        text.replace(&disk(number), &disk_path(number))
    })
}
