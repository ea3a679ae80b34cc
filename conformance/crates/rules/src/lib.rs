//! The rules by which ocfkit judges resource agents.

use ocfkit_engine::RuleSet;

pub static RULE_SET: RuleSet = RuleSet;
