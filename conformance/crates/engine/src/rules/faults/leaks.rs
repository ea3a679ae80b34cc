use crate::prelude::*;

pub const RULE: Rule = Rule {
    name: "monitor-leaks-nothing",
    level: Level::Should,
    summary: "monitor leaves no growing trail of files or processes",
    source: "Good practice",
    explanation: "Monitor runs thousands of times a day, so one stray temporary file or process for each call fills \
                  the node.",
    needs: "",
    check: Check::Stress(check),
};

const BATCH: usize = 4;

fn check(lab: &RuleContext) -> RuleResult {
    lab.in_every_state(|case, state| {
        let mut files = Vec::new();
        let mut processes = Vec::new();
        for _ in 0..3 {
            for _ in 0..BATCH {
                case.call(if state == State::Stopped {
                    Step::Probe
                } else {
                    Step::Monitor(None)
                })?;
            }
            files.push(case.machine.sandbox.files()?);
            processes.push(case.machine.settled_service()?);
        }
        let grows = |counts: Vec<usize>| counts.windows(2).all(|pair| pair[1] >= pair[0] + BATCH);
        let seen = if grows(files.iter().map(|files| files.len()).collect()) {
            format!(
                "a file, such as {}",
                files[2]
                    .keys()
                    .find(|path| !files[1].contains_key(*path))
                    .map_or("", String::as_str)
            )
        } else if grows(processes.iter().map(Vec::len).collect()) {
            let new: Vec<Process> = processes[2]
                .iter()
                .filter(|process| !processes[0].contains(process))
                .cloned()
                .collect();
            match case.machine.lasting(&new)? {
                left if left.len() < 2 * BATCH => return Ok(()),
                left => format!("a process, such as {}", name_processes(&left[..1])),
            }
        } else {
            return Ok(());
        };
        Err(case
            .failure(
                format!("each monitor of a {state} resource leaves something behind"),
                "nothing",
                seen,
            )
            .causing("the node slowly fills up")
            .into())
    })
}
