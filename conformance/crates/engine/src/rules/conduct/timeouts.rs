use crate::prelude::*;

pub const RULE: Rule = Rule {
    name: "within-timeout",
    level: Level::Must,
    summary: "no action outlasts the timeout that the agent advertises",
    source: "OCF 1.1, Resource Agent Meta-Data; Pacemaker's executor",
    explanation: "pcs configures the advertised timeouts, and Pacemaker kills an action that outlasts its own. A late \
                  stop fences the node. Calls that meet an injected fault are judged by other rules. If this host is \
                  slower than the agent's usual one, use --timeout.",
    needs: "",
    check: Check::Watch(check),
};

fn check(lab: &RuleContext) -> RuleResult {
    let late = |call: &Call| call.timed_out() && call.ordinary && !call.state.is_failed();
    let found = lab.watch(|transcript, call| {
        late(call).then(|| Failure::wrong_result(transcript, call, "an answer in time"))
    });
    // The survey has confirmed its own. Any other timeout must come again, now that it is quiet.
    let confirm = |failure: Failure| {
        if lab
            .survey
            .calls()
            .any(|call| late(call) && failure.blamed.as_ref() == Some(&call.action))
        {
            return Err(failure.into());
        }
        let mut case = lab.case(State::Stopped)?;
        for made in failure
            .transcript
            .moves_to(failure.transcript.entries.len())
        {
            case.make(made)?;
        }
        if case.transcript.calls().any(|(_, call)| late(call)) {
            Err(failure.into())
        } else {
            Ok(())
        }
    };
    NotPassed::gravest(
        NotPassed::failures(found)
            .into_iter()
            .map(confirm)
            .chain([Ok(())]),
    )
}
