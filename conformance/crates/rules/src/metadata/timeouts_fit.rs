use std::time::Duration;

use ocfkit_ocf::metadata::AdvertisedAction;

use crate::prelude::*;

pub static RULE: Rule = Rule {
    name: "timeouts-fit",
    level: Level::Should,
    summary: "an advertised timeout is plausible, and longer than the agent's own default waits",
    source: "OCF 1.1, Resource Agent Meta-Data",
    explanation: "pcs copies advertised timeouts into the configuration. One of under a second, or \
                  of over two hours, has the wrong unit. If a parameter such as `stop_timeout` has \
                  a default that is no shorter than its action's timeout, Pacemaker kills the \
                  action before the agent's own way out is taken. A default of over four times \
                  the timeout is advice.",
    builds_on: &[],
    check: Check::Metadata(check),
};

const SHORTEST: Duration = Duration::from_secs(1);
const LONGEST: Duration = Duration::from_secs(2 * 3600);
/// A wait that is so many times the timeout is meant as no limit, or is not that action's.
const FAR_LONGER: u32 = 4;
const WORDS_FOR_WAITS: [&str; 4] = ["timeout", "delay", "wait", "grace"];

fn check(metadata: &Metadata) -> Vec<Flaw> {
    let mut flaws = Vec::new();
    for action in &metadata.actions {
        let Some(timeout) = action.timeout else {
            continue;
        };
        let flaw = |problem: String| {
            let message = format!(
                "the timeout of {} is {}, {problem}",
                action.name,
                duration::format(timeout)
            );
            action.element.flaw_at("timeout", message)
        };
        if !(SHORTEST..=LONGEST).contains(&timeout) {
            flaws.push(flaw("which suggests another unit".into()).with_kind("unit"));
        }
        for parameter in &metadata.parameters {
            if let Some(wait) = default_wait(parameter, action)
                && wait >= timeout
            {
                let problem = format!(
                    "and {} has the default {}",
                    parameter.name,
                    duration::format(wait)
                );
                let consequence = format!(
                    "with both defaults, Pacemaker kills {} before that wait is over",
                    action.name
                );
                flaws.push(
                    flaw(problem)
                        .with_name(&parameter.name)
                        .with_kind(&parameter.name)
                        .with_consequence(consequence)
                        .tolerated_if(wait > FAR_LONGER * timeout),
                );
            }
        }
    }
    flaws
}

/// The parameter's default, if its name says that the action waits for so long.
fn default_wait(parameter: &Parameter, action: &AdvertisedAction) -> Option<Duration> {
    let name = parameter.name.to_lowercase();
    let words_for_action: &[&str] = match action.name {
        Action::Start => &["start"],
        Action::Stop => &["stop", "shutdown"],
        Action::Monitor => &["mon", "check", "status"],
        Action::Promote => &["promote"],
        Action::Demote => &["demote"],
        _ => return None,
    };
    let has_any = |words: &[&str]| {
        name.split(['_', '-'])
            .any(|part| words.iter().any(|word| part.starts_with(word)))
    };
    let is_wait = WORDS_FOR_WAITS.iter().any(|word| name.contains(word));
    let is_in_milliseconds = parameter
        .description()
        .to_lowercase()
        .contains("millisecond")
        || name.ends_with("ms");
    if !is_wait || !has_any(words_for_action) || is_in_milliseconds || parameter.is_deprecated() {
        return None;
    }
    duration::parse(parameter.default.as_deref()?)
}
