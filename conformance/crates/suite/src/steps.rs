//! Reads `[[agent.test]]`.

use std::collections::HashSet;

use anyhow::Result;
use ocfkit_driver::Step;
use ocfkit_engine::own::{Expectation, Test, TestAction, TestStep, Wanted};
use ocfkit_mocks::MockSpec;
use ocfkit_ocf::secrets::Secrets;
use ocfkit_rules::RULE_SET;
use ocfkit_source::document::Document;
use ocfkit_source::text::{list, suggestion};
use ocfkit_source::toml_file::{OneOrMany, Scalar, Table, Time, mistake, strings};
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
    within: Option<Time>,

    args: Option<OneOrMany>,
    method: Option<String>,
    exit: Option<u8>,
    stdout: Option<String>,
    stderr: Option<String>,
    status: Option<u16>,
    body: Option<String>,
    headers: Option<Table>,
    delay: Option<Time>,
    script: Option<String>,
    answers: Option<Vec<MockSpec>>,
}

struct Expect(Wanted);

impl<'de> Deserialize<'de> for Expect {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let code = |value: &Value| u8::try_from(value.as_integer()?).ok().map(i32::from);
        let wanted = match Value::deserialize(deserializer)? {
            Value::String(word) if word == "any" => Some(Wanted::Any),
            Value::String(word) if word == "failure" => Some(Wanted::Failure),
            Value::String(word) if word == "timeout" => Some(Wanted::Timeout),
            Value::Array(all) if !all.is_empty() => all
                .iter()
                .map(code)
                .collect::<Option<_>>()
                .map(Wanted::Codes),
            one => code(&one).map(|code| Wanted::Codes(vec![code])),
        };
        let wrong =
            r#"expected an exit code from 0 to 255, a list of them, "failure", "timeout" or "any""#;
        wanted.map(Self).ok_or_else(|| D::Error::custom(wrong))
    }
}

/// Adds them to the tests that a subject has already.
pub fn read(document: &Document, entries: &[TestEntry], tests: &mut Vec<Test>) -> Result<()> {
    let mut names: HashSet<String> = tests.iter().map(|test| test.name.clone()).collect();
    // An excerpt of a long line could cut a secret in two, past knowing.
    let tables = entries
        .iter()
        .flat_map(|test| &test.steps)
        .filter_map(|step| step.get_ref().set.as_ref());
    let values: Vec<(String, String)> = tables.flat_map(strings).collect();
    let secrets = Secrets::among(values.iter().map(|(name, value)| (name, value)));
    let blanked = (!secrets.is_empty())
        .then(|| Document::new(document.file.clone(), secrets.blank(&document.text), false));
    let document = blanked.as_ref().unwrap_or(document);
    for TestEntry {
        name,
        steps: entries,
    } in entries
    {
        let step = |entry: &Spanned<StepEntry>| {
            let deed = entry
                .get_ref()
                .deed()
                .map_err(|why| mistake(document, entry.span(), why))?;
            Ok(TestStep {
                place: document.place(&entry.span()),
                deed,
            })
        };
        let steps = entries.iter().map(step).collect::<Result<Vec<_>>>()?;
        for (pair, entry) in steps.windows(2).zip(entries) {
            lost_effect(&pair[0].deed, &pair[1].deed)
                .map_or(Ok(()), |why| Err(mistake(document, entry.span(), why)))?;
        }
        let flaw = match steps.last().map(|last| &last.deed) {
            _ if name.get_ref().trim().is_empty() => "a test needs a name",
            _ if !names.insert(name.get_ref().clone()) => "an earlier test has the same name",
            Some(TestAction::Call(..) | TestAction::Run(..) | TestAction::Rule { .. }) => "",
            _ => "a test must end with a step that can fail: a `call`, a `run` or a `rule`",
        };
        if !flaw.is_empty() {
            return Err(mistake(document, name.span(), flaw));
        }
        tests.push(Test {
            name: name.get_ref().clone(),
            steps,
        });
    }
    Ok(())
}

/// Why a step would come to nothing before the next.
fn lost_effect(step: &TestAction, next: &TestAction) -> Option<&'static str> {
    match (step, next) {
        (_, TestAction::Call(..))
        | (TestAction::Call(..) | TestAction::Run(..) | TestAction::Rule { .. }, _) => None,
        (TestAction::Change(moves), _) if matches!(moves[..], [Step::Sabotage(_)]) => {
            Some("this lasts for one step, so a `call` must follow it")
        }
        (_, TestAction::Rule { .. }) => {
            Some("the `rule` that follows has sandboxes of its own, and would not meet this")
        }
        _ => None,
    }
}

impl StepEntry {
    fn deed(&self) -> Result<TestAction, String> {
        let set = self.set.as_ref().map(|_| String::new());
        let unset = self.unset.as_ref().map(|_| String::new());
        let kinds = [
            ("call", &self.call),
            ("run", &self.run),
            ("set", &set),
            ("unset", &unset),
            ("fault", &self.fault),
            ("fail", &self.fail),
            ("hang", &self.hang),
            ("hide", &self.hide),
            ("warn", &self.warn),
            ("disturb", &self.disturb),
            ("mock", &self.mock),
            ("rule", &self.rule),
        ];
        let given = Vec::from_iter(
            kinds
                .iter()
                .filter_map(|(kind, value)| Some((*kind, value.as_deref()?))),
        );
        let [(kind, value)] = given[..] else {
            return Err(match given.len() {
                0 => format!(
                    "a step needs one of the keys {}",
                    kinds.map(|it| it.0).join(", ")
                ),
                _ => format!(
                    "{} are steps of their own",
                    list(given.iter().map(|it| format!("`{}`", it.0)))
                ),
            });
        };
        if let Some(key) = self.stray_key(kind) {
            return Err(format!("a `{kind}` step takes no `{key}`"));
        }
        let parse = |word: &str| word.parse::<Step>().map_err(|error| error.to_string());
        Ok(match kind {
            "call" => match parse(value)? {
                made if made.action().is_some() && !value.is_empty() => {
                    TestAction::Call(made, self.expectation())
                }
                _ => return Err(format!("{value:?} is no action")),
            },
            "run" => TestAction::Run(value.into(), self.expectation()),
            "set" => TestAction::Change(
                self.set
                    .iter()
                    .flat_map(strings)
                    .map(|(name, it)| Step::Set(name, it))
                    .collect(),
            ),
            "unset" => TestAction::Change(
                self.unset
                    .iter()
                    .flat_map(|it| it.0.clone())
                    .map(Step::Unset)
                    .collect(),
            ),
            "disturb" => TestAction::Disturb(value.into()),
            "mock" => TestAction::Mock(self.mock().aimed_at(value).build()?),
            "rule" => TestAction::Rule {
                id: rule(value)?,
                after: self.after.as_deref().map(rule).transpose()?,
            },
            _ => TestAction::Change(vec![parse(&format!("{kind}:{value}"))?]),
        })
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
        let stray = keys
            .into_iter()
            .find(|(_, is_given, is_taken)| *is_given && !is_taken);
        stray
            .map(|it| it.0)
            .or(self.mock().any_key().filter(|_| kind != "mock"))
    }

    fn expectation(&self) -> Expectation {
        Expectation {
            result: self
                .expect
                .as_ref()
                .map(|it| it.0.clone())
                .unwrap_or_default(),
            reason: self.reason.clone(),
            output: self.output.clone(),
            asks: self.asks.clone(),
            attributes: self.attribute.iter().flat_map(strings).collect(),
            score: self.score.clone().map(|it| it.0),
            within: self.within.map(|it| it.0),
        }
    }

    fn mock(&self) -> MockSpec {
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

/// An id that begins with a rule of `check`.
pub fn rule(id: &str) -> Result<String, String> {
    let name = id.split(':').next().unwrap_or_default();
    let unknown = || {
        format!(
            "`ocfkit check` has no rule {name:?}{}",
            suggestion(name, RULE_SET.rules().map(|it| it.name))
        )
    };
    RULE_SET.rule_of(id).map(|_| id.into()).ok_or_else(unknown)
}
