//! What an agent may well demand of a node, and yet does not need in order to stop the resource.
//!
//! Paths that parameters name, and links and users that the set-up makes, are not among these,
//! since other rules take them away.

use std::collections::BTreeSet;
use std::fmt;
use std::path::{Path, PathBuf};

use ocfkit_driver::CommandFault;
use ocfkit_driver::sabotage::is_basic_utility;
use ocfkit_sandbox::{FileKind, Invocation};

use crate::prelude::*;
use crate::support::commands::sabotage;

const MAX_FILES: usize = 12;
/// No link and no user has this name.
const ABSENT_NAME: &str = "absent0";
/// A parameter with one of these in its name may name a user of the host.
const USER_WORDS: [&str; 2] = ["user", "owner"];

/// A link, a user, a program or a file.
pub struct Prerequisite {
    /// Its steps make the node lack it, at least for the next call.
    pub removal: Experiment,
    /// The states in which stop can do without it.
    pub needless_in: Vec<State>,
}

impl fmt::Display for Prerequisite {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.removal.fmt(f)
    }
}

pub fn find_prerequisites(context: &RuleContext) -> RuleResult<Vec<Prerequisite>> {
    let mut prerequisites = find_links_and_users(context);
    if context.need_tracing().is_ok() {
        prerequisites.extend(find_files(context)?);
    }
    Ok(prerequisites)
}

fn find_links_and_users(context: &RuleContext) -> Vec<Prerequisite> {
    let mut prerequisites = Vec::new();
    for parameter in &context.agent.metadata.parameters {
        let name = &parameter.name;
        let may_name_user = USER_WORDS.iter().any(|word| name.contains(word));
        let kind = match context.agent.value_in_use(parameter) {
            // It is the only link that a sandbox has without the set-up.
            Some("lo") => "link",
            Some(value) if may_name_user && is_user_of_host(value) => "user",
            _ => continue,
        };
        let circumstances = format!("with {name} naming a {kind} that this node lacks");
        let removal = Experiment::new(Impact::UnfitNode, format!("{name}:absent"), circumstances);
        prerequisites.push(Prerequisite {
            removal: removal.set(name, ABSENT_NAME),
            needless_in: vec![State::Stopped],
        });
    }
    prerequisites
}

fn is_user_of_host(name: &str) -> bool {
    let users = std::fs::read_to_string("/etc/passwd").unwrap_or_default();
    users
        .lines()
        .any(|line| line.split(':').next() == Some(name))
}

/// Undisturbed calls, which show what the agent looks for and what it uses.
struct TracedCalls {
    validation: Option<Call>,
    probe: Call,
    stop_when_stopped: Call,
    stop_when_running: Call,
}

impl TracedCalls {
    fn make(context: &RuleContext, case: &mut Case) -> RuleResult<Self> {
        let probe = case.call(Step::Probe)?;
        let stop_when_stopped = case.call(Op::Stop)?;
        let mut validation = None;
        if context.agent.metadata.advertises(&Action::ValidateAll) {
            validation = case.try_call(Step::Validate(Some(10)))?;
        }
        case.arrange(Op::Start)?;
        Ok(Self {
            validation,
            probe,
            stop_when_stopped,
            stop_when_running: case.call(Op::Stop)?,
        })
    }

    fn stops(&self) -> [(State, &Call); 2] {
        [
            (State::Stopped, &self.stop_when_stopped),
            (State::Running, &self.stop_when_running),
        ]
    }

    /// The programs and the files that a stop runs or looks for.
    fn paths_of_interest(&self) -> BTreeSet<&str> {
        let mut paths = BTreeSet::new();
        for (_, stop) in self.stops() {
            paths.extend(stop.execution.lookups.iter().map(String::as_str));
            let launches = stop.execution.invocations.iter();
            paths.extend(launches.map(|launch| launch.program.as_str()));
        }
        paths
    }

    fn states_that_do_without(&self, path: &str) -> Vec<State> {
        // Without it, the agent cannot even tell whether the resource runs.
        if uses_file(&self.probe, path) {
            return Vec::new();
        }
        let mut states = Vec::new();
        for (state, stop) in self.stops() {
            let works_with_it = reads(stop, path)
                || launches_of(stop, path).any(|launch| !self.is_validation(launch));
            if stop.succeeded() && !works_with_it {
                states.push(state);
            }
        }
        states
    }

    /// Whether validate-all runs the very same command, as it may to learn a version.
    fn is_validation(&self, launch: &Invocation) -> bool {
        let validation = self.validation.as_ref();
        validation.is_some_and(|call| call.execution.invocations.contains(launch))
    }
}

fn find_files(context: &RuleContext) -> RuleResult<Vec<Prerequisite>> {
    let mut case = context.traced_case(State::Stopped, Tracing::Lookups)?;
    let calls = TracedCalls::make(context, &mut case)?;
    let mut names = BTreeSet::new();
    let mut prerequisites = Vec::new();
    for path in calls.paths_of_interest() {
        let Some(removal) = removal_of(context, path) else {
            continue;
        };
        let needless_in = calls.states_that_do_without(path);
        if needless_in.is_empty() {
            continue;
        }
        let is_there = case.machine.sandbox.file_kind(path.as_ref())? == Some(FileKind::File);
        // A program may be found in several directories.
        if is_there && names.insert(file_name(path)) {
            prerequisites.push(Prerequisite {
                removal,
                needless_in,
            });
        }
    }
    prerequisites.truncate(MAX_FILES);
    Ok(prerequisites)
}

/// `None` unless it is a program or a configuration file that a node may lack.
fn removal_of(context: &RuleContext, path: &str) -> Option<Experiment> {
    let is_named =
        |parameter: &PathParameter| is_same_file(&context.agent.expand(&parameter.path), path);
    if context.first_life_cycle.paths.iter().any(is_named) {
        return None;
    }
    let without = |what: String| {
        let name = format!("{}:missing", file_name(path));
        Experiment::new(Impact::UnfitNode, name, format!("without {what}"))
    };
    if path.starts_with("/etc/") {
        let removal = without(format!("the file {path}, which stop only looks for"));
        return Some(removal.shell(format!("rm -f {}", quote(path))));
    }
    let is_program = path
        .split('/')
        .any(|dir| ["bin", "sbin", "libexec"].contains(&dir));
    // Pacemaker's own tools are on every node, and here they are stand-ins.
    let is_ours = Path::new(path).starts_with(context.agent.work_dir());
    if !is_program || is_basic_utility(path) || is_ours {
        return None;
    }
    let removal = without(format!("`{}`, which stop only checks for", file_name(path)));
    Some(removal.step(Step::Sabotage(sabotage(
        CommandFault::Hide,
        path,
        Vec::new(),
    ))))
}

/// Whether a call that was traced for its lookups ran or read the file.
pub fn uses_file(call: &Call, path: &str) -> bool {
    reads(call, path) || launches_of(call, path).next().is_some()
}

fn reads(call: &Call, path: &str) -> bool {
    call.execution
        .reads
        .iter()
        .any(|read| is_same_file(read, path))
}

fn launches_of<'a>(call: &'a Call, path: &str) -> impl Iterator<Item = &'a Invocation> {
    let launches = call.execution.invocations.iter();
    launches.filter(move |launch| is_same_file(&launch.program, path))
}

/// A program that is hidden goes under all its names.
fn is_same_file(one: &str, other: &str) -> bool {
    let resolve = |path: &str| std::fs::canonicalize(path).unwrap_or_else(|_| PathBuf::from(path));
    resolve(one) == resolve(other)
}
