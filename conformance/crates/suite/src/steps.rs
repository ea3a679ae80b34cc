//! Reads `[[agent.test]]`.

use anyhow::Result;
use ocfkit_driver::Step;
use ocfkit_engine::own_tests::{Expectation, Test, TestAction, TestStep, WantedResult};
use ocfkit_findings::FindingId;
use ocfkit_mocks::MockSpec;
use ocfkit_ocf::secrets::Secrets;
use ocfkit_rules::RULE_SET;
use ocfkit_source::document::{Document, TextOrigin};
use ocfkit_source::text::{list, suggestion};
use ocfkit_source::toml_file::{OneOrMany, Scalar, Table, TomlDuration, error_at, string_pairs};
use serde::de::Error;
use serde::{Deserialize, Deserializer};
use toml::{Spanned, Value};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct TestEntry {
    name: Spanned<String>,
    steps: Vec<Spanned<StepEntry>>,
}

/// One struct for every kind of step, so that a misspelt key is reported where it stands.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct StepEntry {
    call: Option<String>,
    run: Option<String>,
    set: Option<Table>,
    unset: Option<OneOrMany>,
    fault: Option<String>,
    fail: Option<String>,
    hang: Option<String>,
    hide: Option<String>,
    warn: Option<String>,
    deny: Option<String>,
    slow: Option<String>,
    mute: Option<String>,
    resource: Option<String>,
    clone: Option<String>,
    disturb: Option<String>,
    mock: Option<String>,
    rule: Option<String>,
    after: Option<String>,

    expect: Option<Expect>,
    reason: Option<String>,
    output: Option<String>,
    asks: Option<String>,
    attribute: Option<Table>,
    score: Option<Scalar>,
    within: Option<TomlDuration>,

    args: Option<OneOrMany>,
    method: Option<String>,
    exit: Option<u8>,
    stdout: Option<String>,
    stderr: Option<String>,
    status: Option<u16>,
    body: Option<String>,
    headers: Option<Table>,
    delay: Option<TomlDuration>,
    script: Option<String>,
    answers: Option<Vec<MockSpec>>,
}

/// The value of the key `expect`.
struct Expect(WantedResult);

impl<'de> Deserialize<'de> for Expect {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let message =
            r#"expected an exit code from 0 to 255, a list of them, "failure", "timeout" or "any""#;
        let wanted = parse_wanted(&Value::deserialize(deserializer)?);
        wanted.map(Self).ok_or_else(|| D::Error::custom(message))
    }
}

fn parse_wanted(value: &Value) -> Option<WantedResult> {
    let exit_code = |value: &Value| u8::try_from(value.as_integer()?).ok().map(i32::from);
    Some(match value {
        Value::String(word) if word == "any" => WantedResult::Any,
        Value::String(word) if word == "failure" => WantedResult::Failure,
        Value::String(word) if word == "timeout" => WantedResult::Timeout,
        Value::Array(codes) if !codes.is_empty() => {
            WantedResult::Codes(codes.iter().map(exit_code).collect::<Option<_>>()?)
        }
        code => WantedResult::Codes(vec![exit_code(code)?]),
    })
}

/// Adds them to the tests that a subject has already.
pub fn read_tests(document: &Document, entries: &[TestEntry], tests: &mut Vec<Test>) -> Result<()> {
    let blanked = blank_secrets(document, entries);
    let document = blanked.as_ref().unwrap_or(document);
    for entry in entries {
        let test = Test {
            name: entry.name.get_ref().clone(),
            steps: read_steps(document, &entry.steps)?,
        };
        if let Some(why) = find_flaw(&test, tests) {
            return Err(error_at(document, entry.name.span(), why));
        }
        tests.push(test);
    }
    Ok(())
}

/// The document without the secrets that steps set, if there are any. Reports quote steps, and
/// an excerpt of a long line could cut a secret in two, so that masking would miss it.
fn blank_secrets(document: &Document, entries: &[TestEntry]) -> Option<Document> {
    let assignments: Vec<(String, String)> = entries
        .iter()
        .flat_map(|test| &test.steps)
        .filter_map(|step| step.get_ref().set.as_ref())
        .flat_map(string_pairs)
        .collect();
    let secrets = Secrets::from_pairs(assignments.iter().map(|(name, value)| (name, value)));
    if secrets.is_empty() {
        return None;
    }
    let text = secrets.mask_keeping_offsets(&document.text);
    Some(Document::new(
        document.file.clone(),
        text,
        TextOrigin::FileContent,
    ))
}

fn read_steps(document: &Document, entries: &[Spanned<StepEntry>]) -> Result<Vec<TestStep>> {
    let mut steps = Vec::new();
    for entry in entries {
        let action = entry.get_ref().parse_action();
        steps.push(TestStep {
            location: document.locate(&entry.span()),
            action: action.map_err(|why| error_at(document, entry.span(), why))?,
        });
    }
    for (pair, entry) in steps.windows(2).zip(entries) {
        if let Some(why) = explain_lost_effect(&pair[0].action, &pair[1].action) {
            return Err(error_at(document, entry.span(), why));
        }
    }
    Ok(steps)
}

fn find_flaw(test: &Test, earlier: &[Test]) -> Option<&'static str> {
    if test.name.trim().is_empty() {
        Some("a test needs a name")
    } else if earlier.iter().any(|other| other.name == test.name) {
        Some("an earlier test has the same name")
    } else if !test.steps.last().is_some_and(|last| can_fail(&last.action)) {
        Some("a test must end with a step that can fail: a `call`, a `run` or a `rule`")
    } else {
        None
    }
}

fn can_fail(action: &TestAction) -> bool {
    matches!(
        action,
        TestAction::Call(..) | TestAction::Run(..) | TestAction::Rule { .. }
    )
}

/// Why a step would come to nothing before the next.
fn explain_lost_effect(step: &TestAction, next: &TestAction) -> Option<&'static str> {
    if can_fail(step) || matches!(next, TestAction::Call(..)) {
        return None;
    }
    match (step, next) {
        (TestAction::Change(changes), _) if matches!(changes[..], [Step::Sabotage(_)]) => {
            Some("this lasts for one step, so a `call` must follow it")
        }
        (_, TestAction::Rule { .. }) => {
            Some("the `rule` that follows has sandboxes of its own, and would not meet this")
        }
        _ => None,
    }
}

impl StepEntry {
    fn parse_action(&self) -> Result<TestAction, String> {
        let (kind, value) = self.main_key()?;
        if let Some(key) = self.stray_key(kind) {
            return Err(format!("a `{kind}` step takes no `{key}`"));
        }
        let parse = |word: &str| word.parse::<Step>().map_err(|error| error.to_string());
        Ok(match kind {
            "call" => {
                let step = parse(value)?;
                if step.action().is_none() || value.is_empty() {
                    return Err(format!("{value:?} is no action"));
                }
                TestAction::Call(step, self.expectation())
            }
            "run" => TestAction::Run(value.into(), self.expectation()),
            "set" => {
                let pairs = self.set.iter().flat_map(string_pairs);
                TestAction::Change(
                    pairs
                        .map(|(name, value)| Step::Set { name, value })
                        .collect(),
                )
            }
            "unset" => {
                let names = self.unset.clone().unwrap_or_default().0;
                TestAction::Change(names.into_iter().map(Step::Unset).collect())
            }
            "disturb" => TestAction::Disturb(value.into()),
            "mock" => TestAction::Mock(self.mock_spec().with_target(value).build()?),
            "rule" => {
                require_rule_of_check(value)?;
                if let Some(after) = &self.after {
                    require_rule_of_check(after)?;
                }
                TestAction::Rule {
                    id: value.into(),
                    after: self.after.clone(),
                }
            }
            _ => TestAction::Change(vec![parse(&format!("{kind}:{value}"))?]),
        })
    }

    /// The one key that says what kind of step this is, with its value if that is text.
    fn main_key(&self) -> Result<(&'static str, &str), String> {
        let keys = [
            ("call", self.call.as_deref()),
            ("run", self.run.as_deref()),
            ("set", self.set.as_ref().map(|_| "")),
            ("unset", self.unset.as_ref().map(|_| "")),
            ("fault", self.fault.as_deref()),
            ("fail", self.fail.as_deref()),
            ("hang", self.hang.as_deref()),
            ("hide", self.hide.as_deref()),
            ("warn", self.warn.as_deref()),
            ("deny", self.deny.as_deref()),
            ("slow", self.slow.as_deref()),
            ("mute", self.mute.as_deref()),
            ("resource", self.resource.as_deref()),
            ("clone", self.clone.as_deref()),
            ("disturb", self.disturb.as_deref()),
            ("mock", self.mock.as_deref()),
            ("rule", self.rule.as_deref()),
        ];
        let given: Vec<_> = keys
            .into_iter()
            .filter_map(|(key, value)| Some((key, value?)))
            .collect();
        match given[..] {
            [only] => Ok(only),
            [] => {
                let names = keys.map(|(key, _)| key).join(", ");
                Err(format!("a step needs one of the keys {names}"))
            }
            _ => {
                let names = list(given.iter().map(|(key, _)| format!("`{key}`")));
                Err(format!("{names} are steps of their own"))
            }
        }
    }

    /// A key that means nothing to this kind of step.
    fn stray_key(&self, kind: &str) -> Option<&'static str> {
        let expects = ["call", "run"].contains(&kind);
        let keys = [
            ("after", self.after.is_some(), kind == "rule"),
            ("reason", self.reason.is_some(), kind == "call"),
            ("asks", self.asks.is_some(), kind == "call"),
            ("expect", self.expect.is_some(), expects),
            ("output", self.output.is_some(), expects),
            ("attribute", self.attribute.is_some(), expects),
            ("score", self.score.is_some(), expects),
            ("within", self.within.is_some(), expects),
        ];
        for (key, is_given, is_taken) in keys {
            if is_given && !is_taken {
                return Some(key);
            }
        }
        if kind == "mock" {
            return None;
        }
        self.mock_spec().any_key()
    }

    fn expectation(&self) -> Expectation {
        Expectation {
            result: self
                .expect
                .as_ref()
                .map(|expect| expect.0.clone())
                .unwrap_or_default(),
            reason: self.reason.clone(),
            output: self.output.clone(),
            asks: self.asks.clone(),
            attributes: self.attribute.iter().flat_map(string_pairs).collect(),
            score: self.score.clone().map(|score| score.0),
            within: self.within.map(|time| time.0),
        }
    }

    fn mock_spec(&self) -> MockSpec {
        MockSpec {
            args: self.args.clone(),
            method: self.method.clone(),
            exit: self.exit,
            stdout: self.stdout.clone(),
            stderr: self.stderr.clone(),
            status: self.status,
            body: self.body.clone(),
            headers: self.headers.clone(),
            delay: self.delay,
            script: self.script.clone(),
            answers: self.answers.clone(),
            ..MockSpec::default()
        }
    }
}

/// Refuses an id that does not begin with a rule of `check`.
pub fn require_rule_of_check(id: &str) -> Result<(), String> {
    if RULE_SET.rule_of(id).is_some() {
        return Ok(());
    }
    let name = FindingId::new(id).rule().to_owned();
    let hint = suggestion(&name, RULE_SET.rules().map(|rule| rule.name));
    Err(format!("`ocfkit check` has no rule {name:?}{hint}"))
}
