//! A file that the agent or its service reads is junk, empty, cut short or missing.

use crate::prelude::*;

pub const GENERATOR: DisturbanceGenerator = DisturbanceGenerator {
    target: DisturbanceTarget::World,
    generate,
};

/// Of the files that no parameter names, the default budget has room for this many.
const LIKELY_FILES: usize = 2;

#[derive(Clone, Copy, PartialEq)]
enum Damage {
    Junk,
    Empty,
    Cut,
    Missing,
}

impl Damage {
    const ALL: [Self; 4] = [Self::Junk, Self::Empty, Self::Cut, Self::Missing];

    fn label(self) -> &'static str {
        match self {
            Self::Junk => "junk",
            Self::Empty => "empty",
            Self::Cut => "cut",
            Self::Missing => "missing",
        }
    }

    fn description(self) -> &'static str {
        match self {
            Self::Junk => "holding junk",
            Self::Cut => "cut short",
            Self::Empty | Self::Missing => self.label(),
        }
    }

    fn command(self, path: &str) -> String {
        let file = quote(path);
        match self {
            Self::Junk => format!("echo '<<<<<<< {{ \"junk' >{file}"),
            Self::Empty => format!(": >{file}"),
            Self::Cut => format!("truncate -s $(($(wc -c <{file}) / 2)) {file}"),
            Self::Missing => format!("rm {file}"),
        }
    }
}

fn generate(observed: &Observations) -> Vec<Experiment> {
    let mut experiments = Vec::new();
    for (index, path) in observed.input_files.iter().enumerate() {
        let is_named = observed.context.parameter_naming(path).is_some();
        for damage in Damage::ALL {
            // Other rules take away the files that parameters name.
            if is_named && damage == Damage::Missing {
                continue;
            }
            let priority = if !is_named && index >= LIKELY_FILES {
                Priority::Low
            } else if damage == Damage::Junk {
                Priority::High
            } else {
                Priority::Medium
            };
            for experiment in [
                before_start(observed, path, damage),
                while_running(observed, path, damage),
            ] {
                experiments.push(experiment.may_harm(path).priority(priority));
            }
        }
    }
    for file in observed
        .own_state_files()
        .filter(|file| observed.files_read.contains(&file.name))
    {
        for damage in [Damage::Junk, Damage::Empty, Damage::Cut] {
            let mut experiment = while_running(observed, &file.name, damage);
            experiment.circumstances =
                format!("with its own {} {}", file.name, damage.description());
            experiments.push(
                experiment
                    .priority(Priority::Low)
                    .gravest_level(Level::Advice),
            );
        }
    }
    experiments
}

fn before_start(observed: &Observations, path: &str, damage: Damage) -> Experiment {
    let name = format!("{}:{}", observed.name_for_path(path), damage.label());
    let circumstances = format!("with {path} {}", damage.description());
    Experiment::new(Impact::UnfitNode, name, circumstances)
        .shell(damage.command(path))
        .short_life_cycle()
}

fn while_running(observed: &Observations, path: &str, damage: Damage) -> Experiment {
    let name = format!("{}:{}-later", observed.name_for_path(path), damage.label());
    let circumstances = format!("with {path} {} since the start", damage.description());
    Experiment::new(Impact::UnfitNode, name, circumstances)
        .start()
        .shell(damage.command(path))
        .monitor()
        .stop()
}
