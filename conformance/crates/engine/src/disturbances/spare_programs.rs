//! A program is missing that stop looks for and does not run, so that the agent must go on without it or fall back.

use ocfkit_driver::{CommandFault, Sabotage, sabotage};

use super::commands::called_as;
use super::prelude::*;

pub fn all(usage: &Usage) -> Vec<Disturbance> {
    let hide = |path: &String| {
        let name = file_name(path);
        let circumstances = format!("without `{name}`, which stop looks for and does not run");
        let hidden = Sabotage {
            mishap: CommandFault::Hide,
            program: called_as(path).into(),
            words: Vec::new(),
        };
        let disturbance =
            Disturbance::new(Tolerance::Harmless, format!("{name}:spare"), circumstances);
        disturbance
            .at_most(Level::Advice)
            .start()
            .then([Step::Sabotage(hidden), Op::Stop.into()])
    };
    // Other rules take away the programs that parameters name.
    let is_new =
        |path: &&String| !sabotage::is_plumbing(path) && usage.lab.input_at(path).is_none();
    usage
        .spare_in_stop
        .iter()
        .filter(is_new)
        .map(hide)
        .collect()
}
