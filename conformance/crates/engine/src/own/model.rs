//! What a test consists of.

use ocfkit_driver::Step;
use ocfkit_mocks::Mock;
use ocfkit_source::document::SourceLocation;

use super::Expectation;

#[derive(Clone)]
pub struct Test {
    pub name: String,
    pub steps: Vec<TestStep>,
}

#[derive(Clone)]
pub struct TestStep {
    pub place: SourceLocation,
    pub deed: TestAction,
}

#[derive(Clone)]
pub enum TestAction {
    Call(Step, Expectation),
    Run(String, Expectation),
    /// Moves that call nothing.
    Change(Vec<Step>),
    Mock(Mock),
    /// One of the checker's disturbances, by its id.
    Disturb(String),
    /// No failure may have this id, or one that begins with it. A rule that reads calls also gets those of `after`.
    Rule {
        id: String,
        after: Option<String>,
    },
}

impl Test {
    pub fn moves(&self) -> impl Iterator<Item = &Step> {
        self.steps.iter().flat_map(|step| match &step.deed {
            TestAction::Call(made, _) => std::slice::from_ref(made),
            TestAction::Change(moves) => moves,
            _ => &[],
        })
    }

    /// The ids of the failures that it looks for.
    pub fn ids(&self) -> impl Iterator<Item = &str> {
        self.steps.iter().filter_map(|step| match &step.deed {
            TestAction::Rule { id, .. } => Some(id.as_str()),
            _ => None,
        })
    }

    /// Whether it needs what the checker learns about an agent.
    pub fn needs_survey(&self) -> bool {
        self.steps
            .iter()
            .any(|step| matches!(step.deed, TestAction::Disturb(_) | TestAction::Rule { .. }))
    }
}
