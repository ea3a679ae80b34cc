//! A file that the agent or its service reads is junk, empty, cut short or missing.

use super::prelude::*;

const FIRST_FEW: usize = 2;

fn spoilings(path: &str) -> [(&'static str, &'static str, String, Priority); 4] {
    let file = quote(path);
    [
        (
            "junk",
            "holding junk",
            format!("echo '<<<<<<< {{ \"junk' >{file}"),
            Priority::Likely,
        ),
        ("empty", "empty", format!(": >{file}"), Priority::Possible),
        (
            "cut",
            "cut short",
            format!("truncate -s $(($(wc -c <{file}) / 2)) {file}"),
            Priority::Possible,
        ),
        (
            "missing",
            "missing",
            format!("rm {file}"),
            Priority::Possible,
        ),
    ]
}

pub fn all(usage: &Usage) -> Vec<Disturbance> {
    let mut all = Vec::new();
    for (rank, path) in usage.inputs.iter().enumerate() {
        let is_named = usage.lab.input_at(path).is_some();
        let name = usage.name_of(path);
        // Other rules take away the files that parameters name.
        for (how, phrase, command, odds) in spoilings(path)
            .into_iter()
            .filter(|it| !is_named || it.0 != "missing")
        {
            let unfit = |when: &str, circumstances: String| {
                let disturbance = Disturbance::new(
                    Tolerance::Unfit,
                    format!("{name}:{how}{when}"),
                    circumstances,
                );
                disturbance
                    .giving_up(path)
                    .odds(if is_named || rank < FIRST_FEW {
                        odds
                    } else {
                        Priority::Remote
                    })
            };
            all.push(
                unfit("", format!("with {path} {phrase}"))
                    .shell(&command)
                    .short_life(),
            );
            let later = unfit("-later", format!("with {path} {phrase} since the start"));
            all.push(later.start().shell(&command).monitor_and_stop());
        }
    }
    for file in usage
        .held(ObjectKind::File)
        .filter(|it| usage.footprint.is_token(it) && usage.reads.contains(&it.name))
    {
        for (how, phrase, command, _) in spoilings(&file.name) {
            let circumstances = format!("with its own {} {phrase}", file.name);
            let own = Disturbance::new(
                Tolerance::Unfit,
                format!("{}:{how}-later", usage.name_of(&file.name)),
                circumstances,
            );
            all.push(
                own.odds(Priority::Remote)
                    .at_most(Level::Advice)
                    .start()
                    .shell(command)
                    .monitor_and_stop(),
            );
        }
    }
    all
}
