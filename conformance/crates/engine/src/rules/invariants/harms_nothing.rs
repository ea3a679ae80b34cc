use crate::prelude::*;

pub const RULE: Rule = Rule {
    name: "harms-nothing-else",
    level: Level::Should,
    summary: "no action ends, removes or changes what is not the resource's",
    source: "Good practice",
    explanation: "A node runs other things. Choose processes by what they use or by a recorded identity, not by name or \
                  by file system; remove exactly what start made; and leave the owners and modes of shared files \
                  alone. A file is the resource's if a parameter names it or its directory, or if it lies where the \
                  resource makes or holds files. What is back by the end of stop does not count, nor do logs and caches.",
    needs: "",
    check: Check::Invariant(check),
};

/// Each is confirmed in a sandbox of its own.
const MAX_VICTIMS: usize = 8;

fn check(lab: &RuleContext, _: &Footprint, run: &ExperimentRun) -> RuleResult {
    let Some(last) = run.steps.iter().rposition(|step| step.is(Op::Stop)) else {
        return Ok(());
    };
    let is_named = |path: &str| {
        lab.input_at(path).is_some()
            || run
                .disturbance
                .moves
                .iter()
                .any(|made| matches!(made, Step::Set(_, value) if value == path))
    };
    let counts = |harm: &&Harm| {
        let (name, is_the_agents_business) = match harm {
            Harm::Killed(process) => (&process.command, false),
            // A stop that failed makes no claim to have put things back, and sockets go with their processes.
            Harm::Removed(it) | Harm::Changed(it, _) if it.sort != ObjectKind::File => (
                &it.name,
                it.sort == ObjectKind::Socket
                    || !run.steps[last].call.succeeded()
                    || run.disturbance.kind == Tolerance::Blinding,
            ),
            Harm::Removed(file) => (&file.name, false),
            Harm::Changed(file, _) => (&file.name, is_named(&file.name)),
        };
        !is_the_agents_business && !run.disturbance.fair_game.contains(name)
    };
    let fail = |culprit: Option<&ObservedCall>, victim: &str, site: Option<&str>, harm: String| {
        let action = &culprit.unwrap_or(&run.steps[last]).call.action;
        let failure = run.failure(&run.steps[last], "", "all else stays as it was", &harm);
        let failure = failure.saying(format!("{action} does harm: {harm}"));
        let failure =
            failure.causing("whatever relies on it fails, and Pacemaker does not know why");
        Err(Failure {
            varied: vec![victim.into()],
            site: site.map(String::from),
            cell: None,
            ..failure
        }
        .into())
    };
    let sight = &run.steps[last].sight;
    let mut results = vec![Ok(())];
    for harm in sight.harmed.iter().filter(counts).take(MAX_VICTIMS) {
        let culprit = run
            .steps
            .iter()
            .find(|step| step.sight.harmed.contains(harm));
        let (victim, site) = match harm {
            Harm::Killed(process) => (
                bystander_label(&process.command).unwrap_or(OTHER_PROCESS),
                None,
            ),
            Harm::Removed(it) | Harm::Changed(it, _) => (it.sort.word(), Some(it.name.as_str())),
        };
        results.push(fail(culprit, victim, site, harm.to_string()));
    }
    let territory = Territory::of(lab, run);
    let foreign = sight
        .damage
        .iter()
        .filter(|it| !territory.covers(it) && !run.disturbance.fair_game.contains(&it.path));
    for damage in foreign.take(MAX_VICTIMS) {
        let culprit = run
            .steps
            .iter()
            .find(|step| step.sight.damage.iter().any(|it| it.path == damage.path));
        results.push(fail(
            culprit,
            ObjectKind::File.word(),
            Some(&damage.path),
            damage.to_string(),
        ));
    }
    NotPassed::gravest(results)
}
