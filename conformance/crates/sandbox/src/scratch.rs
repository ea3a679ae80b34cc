//! The placeholders for the scratch directory and the scratch disks that each case gets afresh.

use crate::equipment::disk_path;
use crate::protocol::SandboxFacts;

/// Stands for the directory in values and commands.
pub const DIR: &str = "{dir}";

/// Stands for a disk, counted from 1.
pub fn disk_placeholder(number: usize) -> String {
    format!("{{disk{number}}}")
}

/// Replaces each placeholder by its path.
pub fn expand(text: &str, facts: &SandboxFacts) -> String {
    let mut expanded = text.replace(DIR, &facts.work_dir.join("dir").to_string_lossy());
    for number in 1..=facts.equipment.disks.len() {
        expanded = expanded.replace(&disk_placeholder(number), &disk_path(number));
    }
    expanded
}
