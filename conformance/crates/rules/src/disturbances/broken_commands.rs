//! One command that an action runs fails, hangs, is missing or prints a warning; or a mocked
//! service does not answer.

use ocfkit_driver::sabotage::is_basic_utility;
use ocfkit_driver::{CommandFault, Sabotage};
use ocfkit_engine::Launched;

use crate::prelude::*;
use crate::support::commands::{keywords_of, sabotage};

pub const GENERATOR: DisturbanceGenerator = DisturbanceGenerator {
    target: DisturbanceTarget::Commands,
    generate,
};

/// Nothing works without these, and they only pass the work on.
const WRAPPERS: [&str; 17] = [
    "sh", "dash", "bash", "ksh", "env", "su", "runuser", "sudo", "setpriv", "setsid", "nohup",
    "nice", "timeout", "xargs", "logger", "python3", "perl",
];
/// A wrong answer from stop costs most, so it comes first.
const ACTIONS: [Action; 5] = [
    Action::Stop,
    Action::Monitor,
    Action::Start,
    Action::Promote,
    Action::Demote,
];

fn generate(observed: &Observations) -> Vec<Experiment> {
    let mut experiments = Vec::new();
    for action in &ACTIONS {
        for launch in observed
            .launched
            .iter()
            .filter(|launch| launch.action == *action)
        {
            let name = file_name(&launch.program);
            if WRAPPERS.contains(&name) {
                continue;
            }
            if is_basic_utility(name) {
                experiments.push(with_failing_plumbing(launch));
            } else {
                experiments.extend(with_broken_program(observed, launch));
            }
        }
    }
    for (action, url) in &observed.mocked_services {
        if ACTIONS.contains(action) {
            experiments.push(with_broken_service(action, url, CommandFault::Fail));
            experiments.push(
                with_broken_service(action, url, CommandFault::Mute).priority(Priority::Medium),
            );
            experiments
                .push(with_broken_service(action, url, CommandFault::Hang).priority(Priority::Low));
        }
    }
    if observed.calls_cluster_tools
        && observed
            .resource_objects(ObjectKind::Attribute)
            .next()
            .is_some()
    {
        let experiment = Experiment::new(
            Impact::BrokenCommand,
            "cluster-tools:fail",
            "while the cluster tools fail",
        );
        experiments.push(experiment.step(Fault::BreakTools).start().monitor());
    }
    experiments
}

/// For what is unlikely, and yet costs a node if stop gets it wrong.
fn priority_of_rare_fault(action: &Action) -> Priority {
    if *action == Action::Stop {
        Priority::Medium
    } else {
        Priority::Low
    }
}

/// Such a program, like `cat` or `grep`, hardly ever fails.
fn with_failing_plumbing(launch: &Launched) -> Experiment {
    with_broken_call(launch, CommandFault::Fail, Vec::new())
        .gravest_level(Level::Advice)
        .priority(Priority::Low)
}

fn with_broken_program(observed: &Observations, launch: &Launched) -> Vec<Experiment> {
    let keywords = keywords_of(observed, launch);
    let mut experiments = vec![
        with_broken_call(launch, CommandFault::Fail, keywords.clone()),
        with_broken_call(launch, CommandFault::Hide, Vec::new())
            .priority(priority_of_rare_fault(&launch.action)),
        with_broken_call(launch, CommandFault::Hang, keywords.clone()).priority(Priority::Low),
    ];
    // A service that ran through the sabotage would not look like itself.
    let name = file_name(&launch.program);
    let processes = &observed.footprint.running.processes;
    if !processes
        .iter()
        .any(|process| process.command.contains(name))
    {
        experiments.push(with_warnings(observed, &launch.program));
        // A mock's script does not ask who calls it.
        if !observed.mocked_commands.contains(name) {
            experiments.push(
                with_broken_call(launch, CommandFault::Deny, keywords)
                    .priority(priority_of_rare_fault(&launch.action)),
            );
        }
    }
    experiments
}

fn with_broken_call(launch: &Launched, fault: CommandFault, keywords: Vec<String>) -> Experiment {
    let mut command = file_name(&launch.program).to_owned();
    for keyword in &keywords {
        command += &format!(" {keyword}");
    }
    let name = format!("{command}:{}-in-{}", fault.name(), launch.action);
    let circumstances = format!("when `{command}` {}", fault.phrase());
    let experiment = Experiment::new(Impact::BrokenCommand, name, circumstances);
    sabotage_during(
        experiment,
        &launch.action,
        sabotage(fault, &launch.program, keywords),
    )
}

fn with_broken_service(action: &Action, url: &str, fault: CommandFault) -> Experiment {
    let name = format!("{}:{}-in-{action}", file_name(url), fault.name());
    let circumstances = format!("when {url} {}", fault.phrase());
    let impact = if fault == CommandFault::Mute {
        Impact::Misled
    } else {
        Impact::BrokenCommand
    };
    let mut experiment = Experiment::new(impact, name, circumstances);
    experiment.is_remote_fault = true;
    sabotage_during(experiment, action, sabotage(fault, url, Vec::new()))
}

/// The program works, and prints a warning in every action.
fn with_warnings(observed: &Observations, path: &str) -> Experiment {
    let fault = CommandFault::Warn;
    let program = file_name(path);
    let name = format!("{program}:{}", fault.name());
    let circumstances = format!("when `{program}` {}", fault.phrase());
    let mut experiment = Experiment::new(Impact::Harmless, name, circumstances);
    let warning = Step::Sabotage(sabotage(fault, path, Vec::new()));
    for step in observed.whole_life_cycle(Experiment::default()).steps {
        experiment = experiment.step(warning.clone()).step(step);
    }
    experiment
}

/// Brings the resource to where the action is due, and lets its result show.
fn sabotage_during(experiment: Experiment, action: &Action, sabotage: Sabotage) -> Experiment {
    let sabotaged = |action: Action| [Step::Sabotage(sabotage.clone()), action.into()];
    match action {
        Action::Start => experiment.steps(sabotaged(Action::Start)).monitor().stop(),
        Action::Stop => experiment.start().steps(sabotaged(Action::Stop)),
        Action::Promote => experiment
            .start()
            .steps(sabotaged(Action::Promote))
            .monitor(),
        Action::Demote => experiment
            .start()
            .step(Op::Promote)
            .steps(sabotaged(Action::Demote))
            .monitor(),
        _ => experiment
            .start()
            .steps(sabotaged(Action::Monitor))
            .steps(sabotaged(Action::Probe)),
    }
}
