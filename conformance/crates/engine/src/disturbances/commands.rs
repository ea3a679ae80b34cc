//! One command that an action runs fails, hangs, is missing or prints a warning; or a mocked service does not answer.

use ocfkit_driver::{CommandFault, Sabotage, sabotage};
use ocfkit_ocf::Fault;
use ocfkit_sandbox::{Exec, Launch};

use super::prelude::*;

/// Nothing works without these, and they only pass the work on.
const CARRIERS: &str = "sh dash bash ksh env su runuser sudo setpriv setsid nohup nice timeout xargs logger python3 perl";
const MAX_WORDS: usize = 5;

/// The words that say what a call does, without the values that it does it to.
fn gist(usage: &Usage, launch: &Launch) -> Vec<String> {
    let is_plain = |word: &&String| {
        word.trim_start_matches('-')
            .starts_with(|c: char| c.is_ascii_alphabetic())
            && word.chars().all(|c| c.is_ascii_alphabetic() || c == '-')
            && usage.lab.parameters.values().all(|value| value != *word)
    };
    launch
        .args
        .iter()
        .filter(is_plain)
        .take(MAX_WORDS)
        .cloned()
        .collect()
}

pub fn called_as(path: &str) -> &str {
    if Exec::PATH.split(':').any(|dir| dir == parent(path)) {
        file_name(path)
    } else {
        path
    }
}

/// Brings the resource to where the action is due, and lets its result show.
fn during(action: &Action, fault: &Step, disturbance: Disturbance) -> Disturbance {
    let faulty = |made: Step| [fault.clone(), made];
    match action {
        Action::Start => disturbance
            .then(faulty(Op::Start.into()))
            .monitor_and_stop(),
        Action::Stop => disturbance.start().then(faulty(Op::Stop.into())),
        Action::Promote => disturbance
            .start()
            .then(faulty(Op::Promote.into()))
            .then([Step::Monitor(None)]),
        Action::Demote => disturbance
            .start()
            .then([Op::Promote.into()])
            .then(faulty(Op::Demote.into()))
            .then([Step::Monitor(None)]),
        _ => disturbance
            .start()
            .then(faulty(Step::Monitor(None)))
            .then(faulty(Step::Probe)),
    }
}

pub fn all(usage: &Usage) -> Vec<Disturbance> {
    let mut all = Vec::new();
    // A false word from stop costs most.
    let order = [
        Action::Stop,
        Action::Monitor,
        Action::Start,
        Action::Promote,
        Action::Demote,
    ];
    for (action, launch) in order
        .iter()
        .flat_map(|action| usage.launches.iter().filter(move |it| it.0 == *action))
    {
        let name = file_name(&launch.program);
        let path = &launch.program;
        if CARRIERS.split(' ').any(|it| it == name) {
            continue;
        }
        let program = called_as(path);
        let is_plumbing = sabotage::is_plumbing(name);
        let stage = |mishap: CommandFault, words: Vec<String>, kind: Tolerance, when: &str| {
            let sabotage = Sabotage {
                mishap,
                program: program.into(),
                words,
            };
            let command = [&[name.to_owned()][..], &sabotage.words].concat().join(" ");
            let circumstances = format!("when `{command}` {}", mishap.phrase());
            let disturbance = Disturbance::new(
                kind,
                format!("{command}:{}{when}", mishap.word()),
                circumstances,
            );
            let odds = if *action == Action::Stop && mishap == CommandFault::Fail {
                Priority::Possible
            } else {
                Priority::Remote
            };
            (
                Step::Sabotage(sabotage),
                if is_plumbing {
                    disturbance.at_most(Level::Advice).odds(odds)
                } else {
                    disturbance
                },
            )
        };
        let words = if is_plumbing {
            Vec::new()
        } else {
            gist(usage, launch)
        };
        let rarely = if *action == Action::Stop {
            Priority::Possible
        } else {
            Priority::Remote
        };
        for (mishap, words, odds) in [
            (CommandFault::Fail, words.clone(), Priority::Likely),
            (CommandFault::Hide, Vec::new(), rarely),
            (CommandFault::Hang, words, Priority::Remote),
        ] {
            if !is_plumbing || mishap == CommandFault::Fail {
                let (fault, disturbance) =
                    stage(mishap, words, Tolerance::Blinding, &format!("-in-{action}"));
                all.push(during(action, &fault, disturbance.odds(odds)));
            }
        }
        // A service that ran through the stand-in would not look like itself.
        let is_service = usage
            .footprint
            .running
            .processes
            .iter()
            .any(|it| it.command.contains(name));
        if !is_plumbing && !is_service {
            let (fault, mut warned) =
                stage(CommandFault::Warn, Vec::new(), Tolerance::Harmless, "");
            let life = usage.whole_life(warned.clone()).moves;
            warned.moves = life
                .into_iter()
                .flat_map(|made| [fault.clone(), made])
                .collect();
            all.push(warned);
        }
    }
    for (action, url) in usage
        .services
        .iter()
        .filter(|(action, _)| order.contains(action))
    {
        for (mishap, odds) in [
            (CommandFault::Fail, Priority::Likely),
            (CommandFault::Hang, Priority::Remote),
        ] {
            let id = format!("{}:{}-in-{action}", file_name(url), mishap.word());
            let disturbance = Disturbance::new(
                Tolerance::Blinding,
                id,
                format!("when {url} {}", mishap.phrase()),
            );
            let fault = Step::Sabotage(Sabotage {
                mishap,
                program: url.clone(),
                words: Vec::new(),
            });
            all.push(during(action, &fault, disturbance.odds(odds)));
        }
    }
    if usage.calls_cluster_tools && usage.held(ObjectKind::Attribute).next().is_some() {
        let failing = Disturbance::new(
            Tolerance::Blinding,
            "cluster-tools:fail",
            "while the cluster tools fail",
        );
        all.push(
            failing
                .then([Fault::BreakTools.into()])
                .start()
                .then([Step::Monitor(None)]),
        );
    }
    all
}
