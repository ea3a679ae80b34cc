pub fn warn_of(_: &crate::scenario::Scenario) {}
