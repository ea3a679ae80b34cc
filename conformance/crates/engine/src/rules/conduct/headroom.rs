use crate::prelude::*;

pub const RULE: Rule = Rule {
    name: "timeout-headroom",
    level: Level::Advice,
    summary: "no action comes close to its advertised timeout",
    source: "Good practice",
    explanation: "A cluster node under load is slower than a test. This reports an action that took more than four \
                  fifths of its time with nothing else running, each time that it was tried.",
    needs: "within-timeout",
    check: Check::Watch(check),
};

fn check(lab: &RuleContext) -> RuleResult {
    let transcript = &lab.survey.transcript;
    let Some((index, call)) = transcript
        .calls()
        .find(|(_, it)| it.code().is_some() && it.was_slow())
    else {
        return Ok(());
    };
    let message = format!(
        "{} used most of its {}",
        call.label,
        duration::show(call.timeout)
    );
    Err(Failure::new(
        transcript,
        message,
        "at most four fifths",
        format!("{:.1}s", call.outcome.elapsed.as_secs_f64()),
    )
    .blaming(call)
    .up_to(index)
    .into())
}
