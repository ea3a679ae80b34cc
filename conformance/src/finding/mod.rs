//! What a run found, as plain data. The JSON report is this, serialised.

pub mod policy;
pub mod secrets;

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::ocf::State;
use crate::xml::Flaw;

/// The version of the JSON report.
pub const SCHEMA: u32 = 1;

/// What every rule says about itself.
pub struct RuleInfo {
    pub name: &'static str,
    /// The gravest level at which the rule reports.
    pub level: Level,
    /// The requirement, in one line.
    pub summary: &'static str,
    pub source: &'static str,
    pub explanation: &'static str,
}

/// How grave a failure is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Level {
    /// Breaks OCF 1.1, or makes Pacemaker fence, duplicate or lose a resource.
    Must,
    /// Known to harm real clusters, though no text forbids it.
    Should,
    /// Worth knowing.
    Advice,
}

impl Level {
    pub const ALL: [Self; 3] = [Self::Must, Self::Should, Self::Advice];

    pub fn name(self) -> &'static str {
        match self {
            Self::Must => "must",
            Self::Should => "should",
            Self::Advice => "advice",
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Outcome {
    Pass,
    Fail,
    /// The rule could not run, or does not apply.
    Skip,
    /// It failed, and a waiver covers that.
    Waived,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Verdict {
    /// No `must` or `should` rule failed.
    #[default]
    Conformant,
    /// A `should` rule failed, but no `must` rule.
    Warnings,
    /// A `must` rule failed.
    Nonconformant,
    /// The subject could not be put through the rules.
    Incomplete,
}

impl Verdict {
    pub fn name(self) -> &'static str {
        match self {
            Self::Conformant => "conformant",
            Self::Warnings => "warnings",
            Self::Nonconformant => "nonconformant",
            Self::Incomplete => "incomplete",
        }
    }
}

/// The report of `ocfkit check`, `lint`, `scenario` or `verify`. Later releases may add keys.
#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Report {
    /// The version of this format.
    pub schema: u32,
    /// The command that made the report.
    #[serde(default)]
    pub command: String,
    pub subjects: Vec<Subject>,
}

/// One agent, scenario or configuration.
#[derive(Default, Serialize, Deserialize, JsonSchema)]
pub struct Subject {
    pub name: String,
    /// The file that it came from.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub file: Option<String>,
    pub verdict: Verdict,
    pub results: Vec<Finding>,
    /// Why the verdict is incomplete.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub obstacle: Option<Obstacle>,
    /// Facts about how the subject was run.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub notes: Vec<String>,
    /// What each action gave in each state.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub matrix: Vec<Cell>,
    /// What happened in a cluster, in order.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub timeline: Vec<Event>,
    /// Failures of the baseline that are gone.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub fixed: Vec<Finding>,
    /// What deployed configurations rely on.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub interface: Option<Interface>,
    /// How many times the agent was called.
    #[serde(default)]
    pub calls: usize,
    #[serde(default)]
    pub seconds: f64,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Obstacle {
    pub message: String,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub calls: Vec<Step>,
}

/// The result of one rule. A rule that fails in several places gives one for each.
#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub struct Finding {
    pub rule: String,
    pub level: Level,
    pub outcome: Outcome,
    pub message: String,
    /// Tells a rule's failures apart, and stays the same from run to run.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub key: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub authority: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub expected: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub seen: Option<String>,
    /// What Pacemaker would do next.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub consequence: Option<String>,
    /// The calls that led to it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub calls: Vec<Step>,
    /// A command that repeats it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub repeat: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub place: Option<Place>,
    /// The reason that its waiver gives.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub waiver: Option<String>,
    /// Whether the baseline has this failure too.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub known: bool,
    /// Whether a skipped rule has nothing to judge in this subject.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub inapplicable: bool,
}

/// A call of the agent, or something that was done to it.
#[derive(Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct Step {
    pub action: String,
    /// The state before a call.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub state: Option<State>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub code: Option<i32>,
    /// How a call ended, in words.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub result: String,
    #[serde(default)]
    pub milliseconds: u64,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub exit_reason: Option<String>,
    /// The end of what it wrote to its output and the logs.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub output: String,
}

/// A place in a document.
#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub struct Place {
    pub file: String,
    /// Whether the line is one of the file's output, rather than of the file.
    pub generated: bool,
    pub line: usize,
    /// Counted in characters, from 1.
    pub column: usize,
    /// The line, or of a long one the part around the column.
    pub excerpt: String,
    /// The characters of the excerpt that are meant: the first, and the one after the last.
    pub mark: (usize, usize),
}

#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub struct Cell {
    pub action: String,
    pub state: State,
    /// Each distinct result: an exit code, `timeout` or `killed`.
    pub results: Vec<String>,
    /// The level of the finding that this cell caused.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub failed: Option<Level>,
}

#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub struct Event {
    /// Since the cluster was switched on.
    pub seconds: f64,
    /// Empty for what concerns the whole cluster.
    pub node: String,
    /// `step`, `call`, `score`, `membership` or `fencing`.
    pub kind: String,
    pub text: String,
    /// Whether it is a failure.
    pub bad: bool,
}

#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub struct Interface {
    pub parameters: BTreeMap<String, Declared>,
    pub actions: Vec<String>,
}

#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub struct Declared {
    #[serde(rename = "type")]
    pub kind: String,
    pub required: bool,
    pub default: Option<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub options: Vec<String>,
}

impl Report {
    pub fn new(command: &str, subjects: Vec<Subject>) -> Self {
        Self { schema: SCHEMA, command: command.into(), subjects }
    }
}

impl Subject {
    pub fn named(name: impl Into<String>) -> Self {
        Self { name: name.into(), ..Self::default() }
    }

    pub fn obstructed(name: impl Into<String>, message: String) -> Self {
        Self { obstacle: Some(Obstacle { message, calls: Vec::new() }), ..Self::named(name) }
    }

    pub fn with(&self, outcome: Outcome) -> impl Iterator<Item = &Finding> {
        self.results.iter().filter(move |finding| finding.outcome == outcome)
    }

    /// Sets the verdict from the results.
    pub fn conclude(&mut self) {
        self.verdict = match self.with(Outcome::Fail).map(|finding| finding.level).min() {
            Some(Level::Must) => Verdict::Nonconformant,
            _ if self.obstacle.is_some() => Verdict::Incomplete,
            Some(Level::Should) => Verdict::Warnings,
            _ => Verdict::Conformant,
        };
    }
}

impl RuleInfo {
    fn result(&self, outcome: Outcome, message: String) -> Finding {
        Finding {
            rule: self.name.into(),
            level: self.level,
            outcome,
            message,
            key: String::new(),
            authority: (outcome == Outcome::Fail).then(|| self.source.into()),
            expected: None,
            seen: None,
            consequence: None,
            calls: Vec::new(),
            repeat: None,
            place: None,
            waiver: None,
            known: false,
            inapplicable: false,
        }
    }

    pub fn pass(&self) -> Finding {
        self.pass_with(self.summary)
    }

    pub fn pass_with(&self, message: impl Into<String>) -> Finding {
        self.result(Outcome::Pass, message.into())
    }

    pub fn fail(&self, message: impl Into<String>) -> Finding {
        self.result(Outcome::Fail, message.into())
    }

    pub fn skip(&self, reason: impl Into<String>) -> Finding {
        self.result(Outcome::Skip, reason.into())
    }

    pub fn inapplicable(&self, reason: impl Into<String>) -> Finding {
        Finding { inapplicable: true, ..self.skip(reason) }
    }

    /// A failure for each flaw in a document, or else a pass.
    pub fn judge(&self, flaws: Vec<Flaw>, document: &Document) -> Vec<Finding> {
        let fail = |flaw: Flaw| Finding {
            place: Some(document.place(&flaw.span)),
            key: flaw.message.clone(),
            ..self.fail(flaw.message)
        };
        if flaws.is_empty() { vec![self.pass()] } else { flaws.into_iter().map(fail).collect() }
    }
}

/// A text that findings point into.
pub struct Document {
    pub file: String,
    pub text: String,
    /// Whether the text is the file's output, rather than its content.
    pub generated: bool,
    line_starts: Vec<usize>,
}

impl Document {
    pub fn new(file: String, text: String, generated: bool) -> Self {
        let line_starts = [0].into_iter().chain(text.match_indices('\n').map(|(at, _)| at + 1)).collect();
        Self { file, text, generated, line_starts }
    }

    pub fn place(&self, span: &std::ops::Range<usize>) -> Place {
        const CONTEXT: usize = 90;
        let text = self.text.as_str();
        let start = text.floor_char_boundary(span.start);
        let line = self.line_starts.partition_point(|&begins| begins <= start);
        let begins = self.line_starts[line - 1];
        let ends = self.line_starts.get(line).map_or(text.len(), |next| next - 1);
        let from = text.floor_char_boundary(
            start.saturating_sub(if ends - begins > 2 * CONTEXT { CONTEXT / 4 } else { 2 * CONTEXT }).max(begins),
        );
        let to = text
            .floor_char_boundary((from + if ends - begins > 2 * CONTEXT { CONTEXT } else { 2 * CONTEXT }).min(ends));
        let shown = |part: &str| crate::text::printable(&part.replace('\t', " ").replace('\r', ""));
        let width = |end: usize| shown(&text[from..text.floor_char_boundary(end.clamp(start, to))]).chars().count();
        Place {
            file: self.file.clone(),
            generated: self.generated,
            line,
            column: text[begins..start].chars().count() + 1,
            excerpt: shown(&text[from..to]),
            mark: (width(start), width(span.end)),
        }
    }

    /// The flaw as an error that names the file and the place.
    pub fn error(&self, flaw: &Flaw) -> anyhow::Error {
        let place = self.place(&flaw.span);
        anyhow::anyhow!("{}:{}:{}: {}", self.file, place.line, place.column, flaw.message)
    }
}
