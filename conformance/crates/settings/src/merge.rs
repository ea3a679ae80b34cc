//! How later settings combine with earlier ones: a recipe, then a suite, its set, and the flags.

use std::mem::take;

use crate::definition::{DEFINITIONS, Field, Settings};

impl Field {
    /// Whether it differs from its default.
    pub fn is_set(self, settings: &mut Settings) -> bool {
        match self {
            Self::Switch(switch) => *switch(settings),
            Self::Value(value) => value(settings).text().is_some(),
            Self::Time(time) => time(settings).is_some(),
            Self::List(list) => !list(settings).is_empty(),
            Self::Pairs(pairs) => !pairs(settings).is_empty(),
            Self::Timeouts(timeouts) => !timeouts(settings).is_empty(),
            Self::Disks(disks) => !disks(settings).is_empty(),
        }
    }

    /// Moves this field's value from `later` into `earlier`.
    pub fn merge(self, earlier: &mut Settings, later: &mut Settings) {
        match self {
            Self::Switch(switch) => *switch(earlier) = *switch(later),
            Self::Value(value) => {
                if let Some(text) = value(later).text() {
                    value(earlier)
                        .parse(&text)
                        .expect("a value reads back what it prints");
                }
            }
            Self::Time(time) => *time(earlier) = *time(later),
            Self::List(list) => list(earlier).append(list(later)),
            Self::Pairs(pairs) => pairs(earlier).append(pairs(later)),
            Self::Timeouts(timeouts) => timeouts(earlier).append(timeouts(later)),
            Self::Disks(disks) => *disks(earlier) = take(disks(later)),
        }
    }
}

impl Settings {
    /// Merges in all that `later` has set.
    pub fn merge(&mut self, mut later: Self) {
        if let Some(origin) = &mut self.origin {
            let arguments = later.arguments();
            origin
                .added
                .extend(arguments.iter().map(ToString::to_string));
        }
        self.recipe_parameters
            .retain(|name| !later.parameters.contains_key(name));
        for definition in DEFINITIONS {
            if definition.field.is_set(&mut later) {
                definition.field.merge(self, &mut later);
            }
        }
        self.pacemaker = later.pacemaker.or(self.pacemaker);
        self.no_sandbox |= later.no_sandbox;
        self.mocks.splice(..0, later.mocks);
    }
}
