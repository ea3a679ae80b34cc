//! Spells an experiment as the steps of an own test, each an inline table of TOML.

use ocfkit_driver::Step;
use ocfkit_ocf::Code;
use toml::{Table, Value};

use super::description::Experiment;

/// What a saved call demands.
#[derive(Clone, Copy)]
pub enum ExpectedResult {
    /// What Pacemaker hopes for.
    Usual,
    Any,
    Code(Code),
}

/// The step that fails for as long as a failure has this id.
pub fn step_by_id(id: &str) -> String {
    spell([("rule", id.into())])
}

/// The same, for a failure in the calls that the rule `after` makes.
pub fn step_by_id_after(id: &str, after: &str) -> String {
    spell([("rule", id.into()), ("after", after.into())])
}

impl Experiment {
    /// `results` has an entry for each step.
    pub(crate) fn test_steps(&self, results: &[ExpectedResult]) -> Vec<String> {
        self.steps
            .iter()
            .zip(results)
            .map(|(step, result)| test_step(step, *result))
            .collect()
    }
}

fn test_step(step: &Step, result: ExpectedResult) -> String {
    let word = step.to_string();
    match step {
        Step::Fault(_) | Step::Disk { .. } => {
            spell([("fault", word.trim_start_matches("fault:").into())])
        }
        Step::Set { name, value } => {
            let assignment = Table::from_iter([(name.clone(), value.as_str().into())]);
            spell([("set", assignment.into())])
        }
        Step::Unset(name) => spell([("unset", name.as_str().into())]),
        Step::Resource(name) => spell([("resource", name.as_str().into())]),
        Step::Clone(kind) => spell([("clone", kind.name().into())]),
        Step::Shell(command) => spell([("run", command.as_str().into())]),
        Step::Sabotage(sabotage) => spell([(sabotage.fault.name(), sabotage.command().into())]),
        _ => match result {
            ExpectedResult::Usual => spell([("call", word.into())]),
            ExpectedResult::Any => spell([("call", word.into()), ("expect", "any".into())]),
            ExpectedResult::Code(code) => spell([("call", word.into()), ("expect", code.0.into())]),
        },
    }
}

/// A `Table` would sort the keys, and the one that says what the step is reads best first.
fn spell<const N: usize>(pairs: [(&str, Value); N]) -> String {
    let pairs = pairs.map(|(key, value)| format!("{key} = {value}"));
    format!("{{ {} }}", pairs.join(", "))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_step_is_one_inline_table() {
        let words = [
            "set:a.b=\"c\"",
            "fail:ip link",
            "start",
            "fault:crash",
            "stop",
        ];
        let experiment = Experiment::default().steps(words.map(|word| word.parse().unwrap()));
        let mut results = [ExpectedResult::Any; 5];
        results[4] = ExpectedResult::Code(Code::SUCCESS);
        let wanted = [
            r#"{ set = { "a.b" = '"c"' } }"#,
            r#"{ fail = "ip link" }"#,
            r#"{ call = "start", expect = "any" }"#,
            r#"{ fault = "crash" }"#,
            r#"{ call = "stop", expect = 0 }"#,
        ];
        assert_eq!(experiment.test_steps(&results), wanted);
    }
}
