use crate::check::prelude::*;

pub const RULE: Rule = Rule {
    name: "harms-nothing-else",
    level: Level::Should,
    summary: "no action ends, removes or changes what is not the resource's",
    source: "Good practice",
    explanation: "A node runs other things. Choose processes by what they use or by a recorded identity, not by name or \
                  by file system; remove exactly what start made; and leave the owners and modes of shared files \
                  alone. What is back by the end of stop does not count.",
    needs: "",
    check: Check::Invariant(check),
};

fn check(lab: &Lab, _: &Footprint, run: &Experiment) -> Judged {
    let Some(last) = run.steps.iter().rposition(|step| step.is(Op::Stop)) else { return Ok(()) };
    let is_named = |path: &str| {
        lab.input_at(path).is_some()
            || run.disturbance.moves.iter().any(|made| matches!(made, Move::Set(_, value) if value == path))
    };
    let counts = |harm: &&Harm| {
        let (name, is_the_agents_business) = match harm {
            Harm::Killed(process) => (&process.command, false),
            // A stop that failed makes no claim to have put things back, and sockets go with their processes.
            Harm::Removed(it) | Harm::Changed(it, _) if it.sort != Sort::File => (
                &it.name,
                it.sort == Sort::Socket || !run.steps[last].call.succeeded() || run.disturbance.kind == Kind::Blinding,
            ),
            Harm::Removed(file) => (&file.name, false),
            Harm::Changed(file, _) => (&file.name, is_named(&file.name)),
        };
        !is_the_agents_business && !run.disturbance.fair_game.contains(name)
    };
    let judge = |harm: &Harm| {
        let culprit = run.steps.iter().find(|step| step.sight.harmed.contains(harm)).unwrap_or(&run.steps[last]);
        let failure = run.failure(&run.steps[last], "", "all else stays as it was", harm.to_string());
        let failure = failure.saying(format!("{} does harm: {harm}", culprit.call.action));
        let failure = failure.causing("whatever relies on it fails, and Pacemaker does not know why");
        Err(Failure { varied: vec![victim(harm).into()], cell: None, ..failure }.into())
    };
    Halt::gravest(run.steps[last].sight.harmed.iter().filter(counts).map(judge).chain([Ok(())]))
}

fn victim(harm: &Harm) -> &str {
    match harm {
        Harm::Killed(process) => {
            process.command.split_once("/bystander ").and_then(|it| it.1.split(' ').next()).unwrap_or("process")
        }
        Harm::Removed(it) | Harm::Changed(it, _) => it.sort.noun().split(' ').next().unwrap_or_default(),
    }
}
