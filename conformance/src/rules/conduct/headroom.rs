use crate::rules::prelude::*;

pub const RULE: Rule = Rule {
    info: RuleInfo {
        name: "timeout-headroom",
        level: Level::Advice,
        summary: "no action comes close to its advertised timeout",
        source: "Good practice",
        explanation: "A cluster node under load is slower than a test. This reports an action that took more than \
                      four fifths of its time with nothing else running.",
    },
    needs: &["within-timeout"],
    check: Check::Watch(check),
};

fn check(lab: &Lab) -> Judged {
    let transcript = &lab.survey.transcript;
    let close = |call: &Call| call.code().is_some() && call.outcome.elapsed > call.timeout * 4 / 5;
    let Some((index, call)) = transcript.calls().find(|(_, call)| close(call)) else { return Ok(()) };
    let message = format!("{} used most of its {}", call.label, crate::ocf::duration::show(call.timeout));
    Err(Failure::new(transcript, message, "at most four fifths", format!("{:.1}s", call.outcome.elapsed.as_secs_f64()))
        .blaming(call)
        .up_to(index)
        .into())
}
