//! What a test consists of.

use super::{Expectation};
use ocfkit_source::document::{Place};
use ocfkit_driver::{Move};
use ocfkit_mocks::{Mock};

#[derive(Clone)]
pub struct Test {
    pub name: String,
    pub steps: Vec<TestStep>,
}

#[derive(Clone)]
pub struct TestStep {
    pub place: Place,
    pub deed: Deed,
}

#[derive(Clone)]
pub enum Deed {
    Call(Move, Expectation),
    Run(String, Expectation),
    /// Moves that call nothing.
    Change(Vec<Move>),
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
    pub fn moves(&self) -> impl Iterator<Item = &Move> {
        self.steps.iter().flat_map(|step| match &step.deed {
            Deed::Call(made, _) => std::slice::from_ref(made),
            Deed::Change(moves) => moves,
            _ => &[],
        })
    }

    /// The ids of the failures that it looks for.
    pub fn ids(&self) -> impl Iterator<Item = &str> {
        self.steps.iter().filter_map(|step| match &step.deed {
            Deed::Rule { id, .. } => Some(id.as_str()),
            _ => None,
        })
    }

    /// Whether it needs what the checker learns about an agent.
    pub fn needs_survey(&self) -> bool {
        self.steps
            .iter()
            .any(|step| matches!(step.deed, Deed::Disturb(_) | Deed::Rule { .. }))
    }
}
