//! Wrong values for an agent's parameters, chosen from its metadata.

use ocfkit_ocf::State;
use ocfkit_ocf::metadata::Parameter;

use crate::case::Case;
use crate::failure::{Amend, NotPassed, RuleResult};
use crate::lab::RuleContext;
use crate::paths::{Leads, PathInput};

/// It begins with a digit, since some agents look no further.
const NONSENSE: &str = "1nonsense";

/// One mistake in a configuration.
pub struct Mistake {
    pub name: String,
    /// `None` leaves the parameter out.
    pub value: Option<String>,
    /// As in "without the required parameter x".
    pub circumstances: String,
    kind: &'static str,
}

impl Mistake {
    pub fn omission(parameter: &Parameter) -> Self {
        let name = parameter.name.clone();
        let sort = if parameter.required {
            "required"
        } else {
            "optional"
        };
        Self {
            circumstances: format!("without the {sort} parameter {name}"),
            name,
            value: None,
            kind: "omitted",
        }
    }
}

impl std::fmt::Display for Mistake {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}:{}", self.name, self.kind)
    }
}

impl RuleContext<'_> {
    /// Each required parameter left out.
    pub fn omissions(&self) -> Vec<Mistake> {
        let is_needed =
            |it: &&Parameter| it.required && it.default.is_none() && self.given(&it.name).is_some();
        let all = self
            .metadata
            .parameters
            .iter()
            .filter(is_needed)
            .map(Mistake::omission);
        self.options
            .named
            .within_budget(all, |mistake| &mistake.name)
    }

    /// Text for each integer and each choice from a list.
    pub fn nonsense(&self) -> Vec<Mistake> {
        let typed = self
            .metadata
            .parameters
            .iter()
            .filter(|it| it.kind != "boolean" && !it.is_deprecated());
        let spoil = |it: &Parameter| {
            let circumstances = format!(
                "with {}={NONSENSE} where {} is due",
                it.name,
                it.misfit(NONSENSE)?
            );
            Some(Mistake {
                name: it.name.clone(),
                value: Some(NONSENSE.into()),
                circumstances,
                kind: "nonsense",
            })
        };
        self.options
            .named
            .within_budget(typed.filter_map(spoil), |mistake| &mistake.name)
    }

    /// Each path leading nowhere, as on a node that lacks the software or the storage.
    pub fn absences(&self) -> Vec<Mistake> {
        let lose = |input: &PathInput| {
            let what = if input.leads == Leads::Program {
                "a program that is not installed"
            } else {
                "a path that is absent"
            };
            let circumstances = format!("with {} naming {what}", input.name);
            Mistake {
                name: input.name.clone(),
                value: Some(input.absent()),
                circumstances,
                kind: "absent",
            }
        };
        self.survey.paths.iter().map(lose).collect()
    }

    /// Judges a stopped resource once for each mistake.
    pub fn with_each(
        &self,
        mistakes: Vec<Mistake>,
        judge: impl Fn(&mut Case, &Mistake) -> RuleResult + Sync,
    ) -> RuleResult {
        if mistakes.is_empty() {
            return NotPassed::inapplicable("none of its parameters can be varied in this way");
        }
        self.need_sandbox()?;
        self.each(mistakes, |mistake| {
            let mut case = self.troubled_case(State::Stopped)?;
            case.set(&mistake.name, mistake.value.as_deref())?;
            judge(&mut case, &mistake).because(&mistake.circumstances)
        })
    }
}
