//! Tells the files that a resource may change from those of the rest of the node.

use std::collections::BTreeSet;
use std::path::Path;

use ocfkit_driver::Step;
use ocfkit_sandbox::scratch::DIR;
use ocfkit_sandbox::{DamagedFile, FileChange, ObjectKind};
use ocfkit_source::text::{is_log, parent};

use crate::experiment::ExperimentRun;
use crate::lab::RuleContext;

/// Besides `/` and the directories right under it, these hold the files of many programs.
const SHARED_DIRS: &str = "/etc/default /run/lock /run/resource-agents /usr/bin /usr/lib /usr/local /usr/local/bin \
                           /usr/local/sbin /usr/sbin /usr/share /var/cache /var/lib /var/log /var/spool /var/tmp";
/// What lies here is kept up by whichever program comes by.
const BOOKKEEPING: [&str; 4] = ["/var/cache", "/var/log", "/run/utmp", "/run/mount"];

pub struct Territory {
    scratch: String,
    /// The paths in the resource's parameters.
    named: Vec<String>,
    /// The directories in which it makes files that no parameter names, as a server does with its data.
    homes: BTreeSet<String>,
    /// The files that have changed where a process had files open.
    in_use: BTreeSet<String>,
    /// Whether a command was made to go wrong, perhaps one that a login script runs.
    has_broken_command: bool,
}

impl Territory {
    pub fn of(lab: &RuleContext, run: &ExperimentRun) -> Self {
        let mut values: Vec<&str> = lab
            .metadata
            .parameters
            .iter()
            .filter_map(|it| lab.value(it))
            .collect();
        for made in &run.disturbance.moves {
            if let Step::Set(_, value) = made {
                values.push(value);
            }
        }
        let values: Vec<String> = values.into_iter().map(|value| lab.expand(value)).collect();
        let words = values.iter().flat_map(|value| {
            value
                .split([' ', ',', '=', ':', '"', '\''])
                .chain([value.as_str()])
        });
        let named: Vec<String> = words
            .filter(|word| word.starts_with('/'))
            .map(tidy)
            .collect();

        let sights = || run.steps.iter().map(|step| &step.sight);
        let damaged: BTreeSet<&String> = sights()
            .flat_map(|sight| &sight.damage)
            .map(|it| &it.path)
            .collect();
        let written = sights()
            .flat_map(|sight| &sight.held)
            .filter(|it| it.sort == ObjectKind::File)
            .map(|it| &it.name);
        let made = written.filter(|path| !damaged.contains(path));
        let unnamed = made.filter(|path| {
            !named
                .iter()
                .any(|named| path.starts_with(named) && parent(path) == parent(named))
        });
        let homes = unnamed.map(|path| parent(path).to_owned()).collect();
        let in_use = sights()
            .flat_map(|sight| &sight.damage)
            .filter(|it| it.is_by_open_file);
        let has_broken_command = run.steps.iter().any(|step| step.is_sabotaged);
        Self {
            has_broken_command,
            scratch: lab.expand(DIR),
            homes,
            in_use: in_use.map(|it| it.path.clone()).collect(),
            named,
        }
    }

    /// Whether the resource has any business with this file.
    pub fn covers(&self, damage: &DamagedFile) -> bool {
        let path = Path::new(&damage.path);
        let dir = parent(&damage.path);
        let is_named = self
            .named
            .iter()
            .any(|named| path.starts_with(named) && !self.is_shared(named));
        let is_at_home = !self.is_shared(dir)
            && (self.homes.contains(dir) || self.in_use.contains(&damage.path));
        let is_kept_up = match damage.change {
            FileChange::Removed | FileChange::Access { .. } => false,
            FileChange::Extended if is_log(&damage.path) => true,
            FileChange::Extended | FileChange::Rewritten => {
                BOOKKEEPING.iter().any(|tree| path.starts_with(tree))
                    || dir.ends_with("/__pycache__")
            }
        };
        is_named
            || is_at_home
            || is_kept_up
            || (self.has_broken_command && is_hidden_in_home(&damage.path))
    }

    fn is_shared(&self, dir: &str) -> bool {
        parent(dir) == "/"
            || dir == self.scratch
            || SHARED_DIRS.split(' ').any(|shared| shared == dir)
    }
}

/// Under `su -`, a user's login scripts keep up such files, and botch them when their commands fail.
fn is_hidden_in_home(path: &str) -> bool {
    match path.split('/').collect::<Vec<_>>()[..] {
        ["", "root", name, ..] | ["", "home", _, name, ..] => name.starts_with('.'),
        _ => false,
    }
}

/// The path as a listing of the sandbox spells it.
fn tidy(path: &str) -> String {
    let path: std::path::PathBuf = Path::new(path).components().collect();
    let in_run = path
        .strip_prefix("/var/run")
        .map(|inner| Path::new("/run").join(inner));
    in_run.unwrap_or(path).to_string_lossy().into()
}
