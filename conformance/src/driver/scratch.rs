//! The scratch directory that each case gets afresh.

use crate::sandbox::Facts;

/// Stands for it in values and commands.
pub const DIR: &str = "{dir}";

pub fn expand(text: &str, facts: &Facts) -> String {
    text.replace(DIR, &facts.work_dir.join("dir").to_string_lossy())
}
