//! The rules by which `ocfkit check` and `ocfkit lint` judge a resource agent, and the disturbances
//! that a check tries. Each has one file, which is named after it.
//!
//! docs/development.md shows how to add one.

use ocfkit_engine::{RuleFamily, RuleSet};

/// Declares the modules of a family, and lists their rules in the order of reports.
macro_rules! rules {
    ($($module:ident,)*) => {
        $(pub mod $module;)*

        pub static RULES: &[&ocfkit_engine::Rule] = &[$(&$module::RULE),*];
    };
}

mod conduct;
mod data;
mod disturbances;
mod faults;
mod invariants;
mod life_cycle;
mod metadata;
mod prelude;
mod source;
mod support;
mod varied_input;

pub static RULE_SET: RuleSet = RuleSet {
    families: &[
        RuleFamily {
            title: "Metadata",
            rules: metadata::RULES,
        },
        RuleFamily {
            title: "Source",
            rules: source::RULES,
        },
        RuleFamily {
            title: "Conduct of every call",
            rules: conduct::RULES,
        },
        RuleFamily {
            title: "Life cycle",
            rules: life_cycle::RULES,
        },
        RuleFamily {
            title: "Data",
            rules: data::RULES,
        },
        RuleFamily {
            title: "Faults",
            rules: faults::RULES,
        },
        RuleFamily {
            title: "Varied input",
            rules: varied_input::RULES,
        },
        RuleFamily {
            title: "Invariants",
            rules: invariants::RULES,
        },
    ],
    generators: disturbances::GENERATORS,
};
