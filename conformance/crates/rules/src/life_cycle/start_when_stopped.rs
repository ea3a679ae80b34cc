use ocfkit_engine::Expected;

use crate::prelude::*;

pub static RULE: Rule = Rule {
    name: "start-when-stopped",
    level: Level::Must,
    summary: "start returns only when the resource is running, unpromoted",
    source: "OCF 1.1, Resource Agent Actions: start",
    explanation: "Pacemaker starts what depends on the resource, and its first monitor, as soon \
                  as start returns. Wait in start until monitor would succeed.",
    builds_on: &[],
    check: Check::EvenIfStartFails(check),
};

fn check(context: &RuleContext) -> RuleResult {
    context.first_life_cycle.need_start()?;
    let mut case = context.case(State::Stopped)?;
    case.asks_if_it_serves = true;
    case.expect_transition(Op::Start)?;
    // Whether the first monitor loses the race can be luck, so the first life cycle's attempt
    // counts too.
    expect_running_right_after_start(&context.first_life_cycle.transcript)
}

fn expect_running_right_after_start(transcript: &Transcript) -> RuleResult {
    let mut calls = transcript
        .calls()
        .filter(|(_, call)| call.action != Action::Notify);
    let Some((_, start)) = calls.find(|(_, call)| call.action == Action::Start) else {
        return Ok(());
    };
    let Some((index, monitor)) = calls.next() else {
        return Ok(());
    };
    if monitor.code().is_none() || monitor.reported_state() == Some(State::Running) {
        return Ok(());
    }
    let message = format!(
        "start gave {}, but monitor then gave {}",
        start.result(),
        monitor.result()
    );
    let expected = Expected::MonitorGives(Code::SUCCESS);
    let failure = Failure::new(transcript, message, expected, monitor.result())
        .blaming(start)
        .with_consequence(monitor.consequence())
        .ending_at(index);
    Err(failure.into())
}
