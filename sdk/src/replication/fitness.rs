//! How fit an instance is to be the primary.

use crate::Score;

/// An instance's score, and what is wrong with it.
pub struct Fitness {
    pub score: Score,
    pub problem: Option<String>,
}

impl Fitness {
    pub fn candidate(score: u32) -> Self {
        Self {
            score: Score::Preference(score),
            problem: None,
        }
    }

    pub fn unfit(problem: String) -> Self {
        Self {
            score: Score::Never,
            problem: Some(problem),
        }
    }
}
