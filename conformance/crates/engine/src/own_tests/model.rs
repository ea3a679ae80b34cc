//! What a test consists of.

use ocfkit_driver::Step;
use ocfkit_mocks::Mock;
use ocfkit_source::document::SourceLocation;

use super::expectation::Expectation;

#[derive(Clone)]
pub struct Test {
    pub name: String,
    pub steps: Vec<TestStep>,
}

#[derive(Clone)]
pub struct TestStep {
    pub location: SourceLocation,
    pub action: TestAction,
}

#[derive(Clone)]
pub enum TestAction {
    /// Calls the agent.
    Call(Step, Expectation),
    /// Runs a shell command.
    Run(String, Expectation),
    /// Takes steps that call nothing, such as setting parameters.
    Change(Vec<Step>),
    Mock(Mock),
    /// Brings about one of the checker's disturbances, by its name.
    Disturb(String),
    /// No failure may have this id, or one that begins with it.
    Rule {
        id: String,
        /// A rule that judges earlier calls also gets those of this rule.
        after: Option<String>,
    },
}

impl Test {
    /// The tracer keeps a mocked command from running, and a rule may read the commands.
    pub(super) fn needs_tracing(&self) -> bool {
        let mut actions = self.steps.iter().map(|step| &step.action);
        actions.any(|action| matches!(action, TestAction::Mock(_) | TestAction::Rule { .. }))
    }

    pub(crate) fn driver_steps(&self) -> impl Iterator<Item = &Step> {
        self.steps.iter().flat_map(|step| match &step.action {
            TestAction::Call(call, _) => std::slice::from_ref(call),
            TestAction::Change(changes) => changes,
            _ => &[],
        })
    }

    /// The ids of the failures that it looks for.
    pub fn ids(&self) -> impl Iterator<Item = &str> {
        self.steps.iter().filter_map(|step| match &step.action {
            TestAction::Rule { id, .. } => Some(id.as_str()),
            _ => None,
        })
    }

    /// Whether it needs what the checker learns about an agent.
    pub(crate) fn needs_first_life_cycle(&self) -> bool {
        self.steps.iter().any(|step| {
            matches!(
                step.action,
                TestAction::Disturb(_) | TestAction::Rule { .. }
            )
        })
    }

    pub(super) fn can_fail(&self) -> bool {
        self.steps.iter().any(|step| match &step.action {
            TestAction::Call(_, expectation) | TestAction::Run(_, expectation) => {
                expectation.demands_something()
            }
            TestAction::Rule { .. } => true,
            TestAction::Change(_) | TestAction::Mock(_) | TestAction::Disturb(_) => false,
        })
    }
}
