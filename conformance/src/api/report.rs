//! The result of a check, as the library gives it.

use std::fmt::{self, Display};

use ocfkit_findings::{Finding, Level, Outcome, Verdict};
use ocfkit_report::{Format, Rendering};

/// What was found. It is displayed as the command prints it.
#[must_use]
pub struct Report(pub(super) ocfkit_findings::Report);

impl Report {
    /// Whether all was judged, and nothing failed at this level or a graver one.
    pub fn passes(&self, deny: Level) -> bool {
        self.0.exit_code(deny) == 0
    }

    /// The worst verdict of any subject.
    pub fn verdict(&self) -> Verdict {
        let worst_first = [
            Verdict::Nonconformant,
            Verdict::Incomplete,
            Verdict::Warnings,
        ];
        let verdicts: Vec<Verdict> = self
            .0
            .subjects
            .iter()
            .map(|subject| subject.verdict)
            .collect();
        worst_first
            .into_iter()
            .find(|verdict| verdicts.contains(verdict))
            .unwrap_or_default()
    }

    /// The failures, in the order of the rules.
    pub fn failures(&self) -> impl Iterator<Item = Failure<'_>> {
        self.0
            .subjects
            .iter()
            .flat_map(|subject| subject.results_with(Outcome::Fail))
            .map(Failure)
    }

    /// The JSON report, which has every detail.
    pub fn to_json(&self) -> String {
        self.render(Format::Json)
    }

    fn render(&self, format: Format) -> String {
        let rendering = Rendering {
            folds_advice: false,
            report: &self.0,
            rules: &ocfkit_catalogue::all(),
            deny: Level::Must,
            verbose: false,
        };
        anstream::adapter::strip_str(&rendering.render(format).unwrap_or_default()).to_string()
    }
}

impl Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.render(Format::Text))
    }
}

impl fmt::Debug for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        Display::fmt(self, f)
    }
}

/// One failure in a [`Report`].
#[derive(Clone, Copy)]
pub struct Failure<'a>(&'a Finding);

impl<'a> Failure<'a> {
    /// The rule and what was varied, which stays the same from run to run and from release to
    /// release.
    pub fn id(self) -> &'a str {
        self.0.id.as_str()
    }

    /// The rule's name.
    pub fn rule(self) -> &'a str {
        &self.0.rule
    }

    /// How grave it is.
    pub fn level(self) -> Level {
        self.0.level
    }

    /// What happened, in words that may change.
    pub fn message(self) -> &'a str {
        &self.0.message
    }
}
