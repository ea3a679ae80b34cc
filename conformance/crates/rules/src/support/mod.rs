//! What several rules or disturbances share, and what is too long for a rule's own file.

pub mod addresses;
pub mod bystanders;
pub mod commands;
pub mod comparisons;
pub mod configurations;
pub mod data;
pub mod effects;
pub mod linters;
pub mod mistakes;
pub mod prerequisites;
pub mod processes;
pub mod sequences;
pub mod source_flaws;
pub mod territory;
pub mod twins;
