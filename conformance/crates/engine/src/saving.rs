//! Spells a failure as the steps of an own test.

use ocfkit_driver::{Call, Step};
use ocfkit_ocf::Code;
use ocfkit_source::toml_file::key;
use toml::Value;

use crate::failure::Failure;
use crate::rule::{Check, Rule};

/// The one step that holds for any failure but one that a rule has read in the calls of others.
pub fn by_id(id: &str) -> String {
    format!("{{ rule = {} }}", Value::from(id))
}

/// The calls themselves where their results tell all, and otherwise the rule. Without `can_replay` a test would
/// configure the resource in another way than the check did.
pub fn steps(rule: &Rule, failure: &Failure, id: &str, can_replay: bool) -> Vec<String> {
    let transcript = &failure.transcript;
    let can_replay = can_replay && failure.replayable && !transcript.is_unprepared;
    let moves = Vec::from_iter(
        transcript
            .moves
            .iter()
            .filter(|(before, _)| *before < transcript.entries.len()),
    );
    let call_of = |(before, made): &(usize, Step)| -> Option<&Call> {
        transcript
            .calls()
            .find(|(at, call)| at >= before && Some(&call.action) == made.action())
            .map(|it| it.1)
    };
    let way_to = |end: usize| {
        let expect = |it| {
            if call_of(it).is_none_or(Call::is_good) {
                ""
            } else {
                ", expect = \"any\""
            }
        };
        moves[..end].iter().map(move |it| spell(&it.1, expect(it)))
    };
    let last = moves
        .last()
        .filter(|_| can_replay && transcript.words(transcript.entries.len()).is_some());
    match (&rule.check, last) {
        // The rest of such an id may quote the line, which a fix changes whether it works or not.
        (Check::Watch(_), Some((_, made))) => {
            let kind = Vec::from_iter(id.split(':').take(2)).join(":");
            way_to(moves.len() - 1)
                .chain([spell(made, ", expect = \"any\""), by_id(&kind)])
                .collect()
        }
        (Check::Watch(_), None) => {
            let maker = Some(transcript.maker).filter(|it| !it.is_empty() && *it != rule.name);
            let after = maker.or(transcript
                .is_unprepared
                .then_some("gone-means-stopped:set-up:absent"));
            let after = after
                .map(|it| format!(", after = {}", Value::from(it)))
                .unwrap_or_default();
            vec![format!("{{ rule = {}{after} }}", Value::from(id))]
        }
        (
            Check::LifeCycle(_) | Check::Stress(_) | Check::Explore(_) | Check::Static(_),
            Some(last),
        ) if let Some(code) =
            wanted_code(failure).filter(|code| call_of(last).is_some_and(|it| !it.gave(*code))) =>
        {
            way_to(moves.len() - 1)
                .chain([spell(&last.1, &format!(", expect = {}", code.0))])
                .collect()
        }
        _ => vec![by_id(id)],
    }
}

fn wanted_code(failure: &Failure) -> Option<Code> {
    let wanted = failure.expected.trim_start_matches("monitor gives ");
    Some(Code(wanted.split(' ').next()?.parse().ok()?)).filter(|code| code.to_string() == wanted)
}

/// `expect` is added to a call.
fn spell(made: &Step, expect: &str) -> String {
    let text = |text: &str| Value::from(text).to_string();
    match made {
        Step::Fault(fault) => format!("{{ fault = {} }}", text(fault.name())),
        Step::Disk(..) => format!(
            "{{ fault = {} }}",
            text(made.to_string().trim_start_matches("fault:"))
        ),
        Step::Set(name, value) => format!("{{ set = {{ {} = {} }} }}", key(name), text(value)),
        Step::Unset(name) => format!("{{ unset = {} }}", text(name)),
        Step::Shell(command) => format!("{{ run = {} }}", text(command)),
        Step::Sabotage(it) => format!("{{ {} = {} }}", it.mishap.word(), text(&it.command())),
        call => format!("{{ call = {}{expect} }}", text(&call.to_string())),
    }
}
