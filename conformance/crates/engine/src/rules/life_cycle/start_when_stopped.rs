use crate::prelude::*;

pub const RULE: Rule = Rule {
    name: "start-when-stopped",
    level: Level::Must,
    summary: "start returns only when the resource is running, unpromoted",
    source: "OCF 1.1, Resource Agent Actions: start",
    explanation: "Pacemaker starts what depends on the resource, and its first monitor, as soon as start returns. Wait \
                  in start until monitor would succeed.",
    needs: "",
    check: Check::Static(check),
};

fn check(lab: &RuleContext) -> RuleResult {
    lab.survey.need_start()?;
    // Whether the first monitor loses the race can be luck, so the survey's attempt counts too.
    let calls: Vec<(usize, &Call)> = lab
        .survey
        .transcript
        .calls()
        .filter(|(_, call)| call.action != Action::Notify)
        .collect();
    let early = |pair: &&[(usize, &Call)]| {
        pair[0].1.action == Action::Start
            && pair[1].1.code().is_some()
            && pair[1].1.reports() != Some(State::Running)
    };
    lab.case(State::Stopped)?.achieve(Op::Start)?;
    let Some(&[(_, start), (index, monitor)]) = calls.windows(2).find(early) else {
        return Ok(());
    };
    let message = format!(
        "start gave {}, but monitor then gave {}",
        start.result(),
        monitor.result()
    );
    let failure = Failure::new(
        &lab.survey.transcript,
        message,
        "monitor gives 0 (success)",
        monitor.result(),
    );
    Err(failure
        .blaming(start)
        .causing(monitor.consequence())
        .up_to(index)
        .into())
}
