//! What an agent was seen to use in an undisturbed life cycle. Disturbances are chosen from this,
//! and from nothing else.

use std::collections::BTreeSet;
use std::path::Path;

use ocfkit_driver::{Call, Step};
use ocfkit_mocks::is_mock_state;
use ocfkit_ocf::metadata::Parameter;
use ocfkit_ocf::{Action, Op, State};
use ocfkit_sandbox::scratch::DIR;
use ocfkit_sandbox::{FileKind, HostObject, ObjectKind, Process, Tracing};
use ocfkit_source::text::file_name;
use ocfkit_stand_ins::is_stand_in;

use super::footprint::Footprint;
use crate::context::{AgentInfo, Case, RuleContext};
use crate::experiment::{Experiment, Recording};
use crate::outcome::RuleResult;
use crate::paths::{PathKind, PathParameter};

const MAX_INPUT_FILES: usize = 12;

/// A program that an action ran.
pub struct Launched {
    pub action: Action,
    /// The absolute path.
    pub program: String,
    pub args: Vec<String>,
}

pub struct Observations<'a> {
    pub context: &'a RuleContext<'a>,
    pub agent: AgentInfo<'a>,
    pub footprint: &'a Footprint,
    /// The mounts, links, addresses and the like that the user's set-up made.
    pub setup_objects: Vec<HostObject>,
    pub setup_processes: Vec<Process>,
    pub launched: Vec<Launched>,
    /// The URLs of mocked services, each with an action that asked it.
    pub mocked_services: BTreeSet<(Action, String)>,
    /// The programs that stop finds and does not run.
    pub unused_by_stop: Vec<String>,
    /// The programs that start finds, and that no action runs.
    pub never_used: Vec<String>,
    pub calls_cluster_tools: bool,
    /// The names of the commands that a mock answered for.
    pub mocked_commands: BTreeSet<String>,
    /// All that any action wrote or removed.
    pub files_written: BTreeSet<String>,
    /// All that was read, outside the system's own trees.
    pub files_read: BTreeSet<String>,
    /// Those of them that are the resource's own, and are there before it starts. What a parameter
    /// names comes first.
    pub input_files: Vec<String>,
}

pub(super) fn whole_life_cycle(context: &RuleContext, experiment: Experiment) -> Experiment {
    let mut experiment = experiment.probe().start().monitor();
    if context.first_life_cycle.promotes {
        experiment = experiment.step(Op::Promote).monitor().step(Op::Demote);
    }
    experiment.stop().probe()
}

impl<'a> Observations<'a> {
    pub(super) fn observe(
        context: &'a RuleContext,
        undisturbed: &Recording,
        footprint: &'a Footprint,
    ) -> RuleResult<Self> {
        let setup_objects = find_setup_objects(context, undisturbed)?;
        let calls: Vec<&Call> = undisturbed
            .calls
            .iter()
            .map(|observed| &observed.call)
            .collect();
        // It shows which files are there before the resource starts.
        let mut case = context.case(State::Stopped)?;
        let launched = find_launched(context, &mut case, &calls)?;
        let calls_of = |action: Action| {
            Vec::from_iter(calls.iter().copied().filter(|call| call.action == action))
        };
        let stops = calls_of(Action::Stop);
        let unused_by_stop = find_unused(&mut case, &stops, &stops)?;
        let never_used = find_unused(&mut case, &calls_of(Action::Start), &calls)?;
        let files_read = calls
            .iter()
            .flat_map(|call| &call.execution.reads)
            .cloned()
            .collect();
        let input_files = find_input_files(context, &mut case, &files_read, &launched)?;
        let mut setup_processes = case.machine.foreign_processes().to_vec();
        setup_processes.retain(|process| !process.command.starts_with(ocfkit_mocks::http::NAME));
        Ok(Self {
            context,
            agent: context.agent,
            footprint,
            setup_objects,
            setup_processes,
            launched,
            mocked_services: find_mocked_services(&calls),
            unused_by_stop,
            never_used,
            calls_cluster_tools: calls.iter().any(|call| !call.tool_calls.is_empty()),
            mocked_commands: calls
                .iter()
                .flat_map(|call| &call.mock_calls)
                .map(|request| request.target.clone())
                .collect(),
            files_written: calls
                .iter()
                .flat_map(|call| &call.touched_paths)
                .cloned()
                .collect(),
            files_read,
            input_files,
        })
    }

    /// Adds a life cycle with roles, if the resource has them, between two probes.
    pub fn whole_life_cycle(&self, experiment: Experiment) -> Experiment {
        whole_life_cycle(self.context, experiment)
    }

    /// The deepest validate-all, if the agent has one. If it fails, an experiment ends there.
    pub fn validation(&self) -> Option<Step> {
        let validates = self.agent.metadata.advertises(&Action::ValidateAll);
        validates.then_some(Step::Validate(Some(10)))
    }

    /// The parameters that the user gave, with their values, without secrets.
    pub fn given_parameters(&self) -> Vec<(&'a Parameter, &'a str)> {
        let mut given = Vec::new();
        for parameter in &self.agent.metadata.parameters {
            if let Some(value) = self.agent.given_value(&parameter.name)
                && !parameter.is_secret()
            {
                given.push((parameter, value));
            }
        }
        given
    }

    /// The paths that the user gave, which are not programs.
    pub fn given_paths(&self) -> impl Iterator<Item = &'a PathParameter> {
        self.context
            .first_life_cycle
            .paths
            .iter()
            .filter(|path| path.is_given && path.kind != PathKind::Program)
    }

    /// What the running resource holds of one kind.
    pub fn resource_objects(&self, kind: ObjectKind) -> impl Iterator<Item = &'a HostObject> {
        self.footprint
            .running
            .added
            .iter()
            .filter(move |object| object.kind == kind)
    }

    /// The files that come with start and go with stop.
    pub fn state_files(&self) -> impl Iterator<Item = &'a HostObject> {
        self.resource_objects(ObjectKind::File)
            .filter(|file| self.footprint.marks_running(file))
    }

    /// The files that the running resource has made on this node. What a mock remembers stands for
    /// something elsewhere.
    pub fn own_files(&self) -> impl Iterator<Item = &'a HostObject> {
        self.resource_objects(ObjectKind::File)
            .filter(|file| !is_mock_state(&file.name))
    }

    /// Those of them that go with stop.
    pub fn own_state_files(&self) -> impl Iterator<Item = &'a HostObject> {
        self.own_files()
            .filter(|file| self.footprint.marks_running(file))
    }

    /// What the user's set-up made of one kind.
    pub fn made_by_setup(&self, kind: ObjectKind) -> impl Iterator<Item = &HostObject> {
        self.setup_objects
            .iter()
            .filter(move |object| object.kind == kind)
    }

    /// The running resource's addresses and routes.
    pub fn network_objects(&self) -> impl Iterator<Item = &'a HostObject> {
        self.resource_objects(ObjectKind::Address)
            .chain(self.resource_objects(ObjectKind::Route))
    }

    /// Whether a parameter names the link, or the resource has an address or a route on it.
    pub fn uses_link(&self, link: &str) -> bool {
        let names_link = |value: &String| value.split(' ').any(|word| word == link);
        self.agent.parameters.values().any(names_link)
            || self.network_objects().any(|object| object.uses_link(link))
    }

    /// Whether the running resource has a process of this program.
    pub fn is_service(&self, launch: &Launched) -> bool {
        let name = file_name(&launch.program);
        let processes = &self.footprint.running.processes;
        let lasting = self
            .context
            .processes_of_lasting_programs(processes)
            .unwrap_or_default();
        lasting.iter().any(|process| {
            process
                .command
                .split([' ', ':'])
                .take(2)
                .any(|word| file_name(word) == name)
        })
    }

    /// What stands for a path in an id: the parameter that names it, or else its last name.
    pub fn name_for_path(&self, path: &str) -> String {
        match self.context.parameter_naming(path) {
            Some(parameter) => parameter.name.clone(),
            None => file_name(path).to_owned(),
        }
    }
}

fn is_file(case: &mut Case, path: &str) -> RuleResult<bool> {
    Ok(case.machine.sandbox.file_kind(path.as_ref())? == Some(FileKind::File))
}

fn find_setup_objects(
    context: &RuleContext,
    undisturbed: &Recording,
) -> RuleResult<Vec<HostObject>> {
    let mut bare_case = context.case_without_setup(Tracing::Off)?;
    let without_setup = bare_case.begin_witness(Vec::new())?;
    let is_from_setup = |object: &&HostObject| {
        object.kind.is_kernel_state()
            && !without_setup
                .iter()
                .any(|other| other.is_same_object(object))
    };
    Ok(undisturbed
        .initial_objects
        .iter()
        .filter(is_from_setup)
        .cloned()
        .collect())
}

fn find_launched(
    context: &RuleContext,
    case: &mut Case,
    calls: &[&Call],
) -> RuleResult<Vec<Launched>> {
    let mut launched = Vec::new();
    for call in calls {
        for launch in &call.execution.invocations {
            let program = &launch.program;
            let is_agent = Path::new(program) == context.agent.path();
            if is_agent || !program.starts_with('/') || is_stand_in(file_name(program)) {
                continue;
            }
            if is_file(case, program)? {
                launched.push(Launched {
                    action: call.action.clone(),
                    program: program.clone(),
                    args: launch.args.clone(),
                });
            }
        }
    }
    Ok(launched)
}

/// The programs that some calls look for and find, and that none of the `users` runs.
fn find_unused(case: &mut Case, seekers: &[&Call], users: &[&Call]) -> RuleResult<Vec<String>> {
    let mut unused = Vec::new();
    for path in seekers
        .iter()
        .flat_map(|call| &call.execution.tested_programs)
    {
        let name = file_name(path);
        let mut launches = users.iter().flat_map(|call| &call.execution.invocations);
        let was_run = launches.any(|launch| file_name(&launch.program) == name);
        if !was_run && !is_stand_in(name) && is_file(case, path)? {
            unused.push(path.clone());
        }
    }
    Ok(unused)
}

fn find_input_files(
    context: &RuleContext,
    case: &mut Case,
    files_read: &BTreeSet<String>,
    launched: &[Launched],
) -> RuleResult<Vec<String>> {
    let agent = context.agent;
    let named: Vec<String> = context
        .first_life_cycle
        .paths
        .iter()
        .map(|parameter| agent.expand(&parameter.path))
        .collect();
    let mut own_trees = named.clone();
    own_trees.push(agent.expand(DIR));
    own_trees.retain(|tree| tree != "/");

    let mut inputs = Vec::new();
    for path in files_read {
        let is_own = own_trees
            .iter()
            .any(|tree| Path::new(path).starts_with(tree));
        let is_program = Path::new(path) == agent.path()
            || launched.iter().any(|launch| launch.program == *path);
        if is_own && !is_program && !is_mock_state(path) && is_file(case, path)? {
            inputs.push(path.clone());
        }
    }
    inputs.sort_by_key(|path| (!named.contains(path), path.matches('/').count()));
    inputs.truncate(MAX_INPUT_FILES);
    Ok(inputs)
}

fn find_mocked_services(calls: &[&Call]) -> BTreeSet<(Action, String)> {
    let mut services = BTreeSet::new();
    for call in calls {
        for request in &call.mock_calls {
            if ocfkit_mocks::is_url(&request.target) {
                services.insert((call.action.clone(), request.target.clone()));
            }
        }
    }
    services
}
