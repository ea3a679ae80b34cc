//! What an agent was seen to use in an undisturbed life. Disturbances are chosen from this, and from nothing else.

use std::collections::BTreeSet;
use std::path::Path;

use ocfkit_driver::Step;
use ocfkit_ocf::metadata::Parameter;
use ocfkit_ocf::{Action, Op, State};
use ocfkit_sandbox::scratch::DIR;
use ocfkit_sandbox::{FileKind, HostObject, Launch, ObjectKind, Process};
use ocfkit_source::text::file_name;

use crate::disturbance::Disturbance;
use crate::experiment::ExperimentRun;
use crate::failure::RuleResult;
use crate::footprint::Footprint;
use crate::lab::RuleContext;
use crate::paths::{Leads, PathInput};

const MAX_FILES: usize = 12;

pub struct Usage<'a> {
    pub lab: &'a RuleContext<'a>,
    pub footprint: &'a Footprint,
    /// What the user's set-up made, besides files.
    pub set_up: Vec<HostObject>,
    pub set_up_processes: Vec<Process>,
    /// The programs that exist, each with the action that ran it.
    pub launches: Vec<(Action, Launch)>,
    /// The URLs of mocked services, each with an action that asked it.
    pub services: BTreeSet<(Action, String)>,
    /// The programs that stop finds and does not run.
    pub spare_in_stop: Vec<String>,
    pub calls_cluster_tools: bool,
    /// All that was read, outside the system's own trees.
    pub reads: BTreeSet<String>,
    /// Those of them that are the resource's own, and are there before it starts. What a parameter names comes first.
    pub inputs: Vec<String>,
}

/// The undisturbed life, and what any harmless disturbance is followed by.
pub fn whole_life(lab: &RuleContext, disturbance: Disturbance) -> Disturbance {
    let roles = [Op::Promote.into(), Step::Monitor(None), Op::Demote.into()]
        .into_iter()
        .filter(|_| lab.survey.promotes);
    let ending = [Op::Stop.into(), Step::Probe];
    disturbance
        .then([Step::Probe])
        .start()
        .then([Step::Monitor(None)])
        .then(roles)
        .then(ending)
}

impl<'a> Usage<'a> {
    pub fn of(
        lab: &'a RuleContext,
        control: &ExperimentRun,
        footprint: &'a Footprint,
    ) -> RuleResult<Self> {
        let bare = lab.unprepared_case()?.begin_witness(Vec::new())?.clone();
        let mut case = lab.case(State::Stopped)?;
        let mut is_file = |path: &str| {
            anyhow::Ok(case.machine.sandbox.kind(path.as_ref())? == Some(FileKind::File))
        };
        let calls = || control.steps.iter().map(|step| &step.call);
        let mut launches = Vec::new();
        for call in calls() {
            // The first is the agent itself.
            for launch in call
                .outcome
                .launches
                .iter()
                .filter(|it| Path::new(&it.program) != lab.agent_path())
            {
                let is_stand_in = ocfkit_stand_ins::is_stand_in(file_name(&launch.program));
                if launch.program.starts_with('/') && !is_stand_in && is_file(&launch.program)? {
                    launches.push((call.action.clone(), launch.clone()));
                }
            }
        }
        let mut spare_in_stop = Vec::new();
        for stop in calls()
            .filter(|call| call.action == Action::Stop)
            .map(|call| &call.outcome)
        {
            let is_run = |path: &&String| {
                stop.launches
                    .iter()
                    .any(|it| file_name(&it.program) == file_name(path))
            };
            for path in stop
                .sought
                .iter()
                .filter(|path| !is_run(path) && !ocfkit_stand_ins::is_stand_in(file_name(path)))
            {
                spare_in_stop.extend(is_file(path)?.then(|| path.clone()));
            }
        }
        let reads: BTreeSet<String> = calls()
            .flat_map(|call| call.outcome.reads.iter().cloned())
            .collect();
        let named = Vec::from_iter(lab.survey.paths.iter().map(|input| lab.expand(&input.path)));
        let homes = Vec::from_iter(
            named
                .iter()
                .cloned()
                .chain([lab.expand(DIR)])
                .filter(|home| home != "/"),
        );
        let mut inputs = Vec::new();
        for path in reads
            .iter()
            .filter(|path| homes.iter().any(|home| Path::new(path).starts_with(home)))
        {
            let is_program = Path::new(path) == lab.agent_path()
                || launches.iter().any(|(_, it)| it.program == *path);
            inputs.extend((!is_program && is_file(path)?).then(|| path.clone()));
        }
        inputs.sort_by_key(|path| (!named.contains(path), path.matches('/').count()));
        inputs.truncate(MAX_FILES);
        let set_up = control
            .foreign
            .iter()
            .filter(|it| it.sort.is_kernel_state() && !bare.iter().any(|old| old.is(it)));
        let is_mock = |it: &&Process| it.command.starts_with(ocfkit_mocks::http::NAME);
        let set_up_processes = case
            .machine
            .strangers()
            .iter()
            .filter(|it| !is_mock(it))
            .cloned()
            .collect();
        let requests = calls().flat_map(|call| {
            call.mock_uses
                .iter()
                .map(|it| (call.action.clone(), it.target.clone()))
        });
        let services = requests
            .filter(|(_, target)| ocfkit_mocks::is_url(target))
            .collect();
        let calls_cluster_tools = calls().any(|call| !call.tool_calls.is_empty());
        Ok(Self {
            lab,
            footprint,
            set_up: set_up.cloned().collect(),
            services,
            set_up_processes,
            launches,
            spare_in_stop,
            calls_cluster_tools,
            reads,
            inputs,
        })
    }

    pub fn whole_life(&self, disturbance: Disturbance) -> Disturbance {
        whole_life(self.lab, disturbance)
    }

    /// The deepest validate-all, if the agent has one. If it fails, an experiment ends there.
    pub fn validation(&self) -> Option<Step> {
        self.lab
            .metadata
            .advertises(&Action::ValidateAll)
            .then_some(Step::Validate(Some(10)))
    }

    /// The parameters that the user gave, without secrets.
    pub fn given(&self) -> impl Iterator<Item = (&'a Parameter, &'a str)> {
        let lab = self.lab;
        lab.metadata
            .parameters
            .iter()
            .filter(|it| !it.is_secret())
            .filter_map(|it| Some((it, lab.given(&it.name)?)))
    }

    /// The paths that the user gave, which are not programs.
    pub fn given_paths(&self) -> impl Iterator<Item = &'a PathInput> {
        self.lab
            .survey
            .paths
            .iter()
            .filter(|input| input.given && input.leads != Leads::Program)
    }

    /// The running resource's things of one sort.
    pub fn held(&self, sort: ObjectKind) -> impl Iterator<Item = &'a HostObject> {
        self.footprint
            .running
            .held
            .iter()
            .filter(move |it| it.sort == sort)
    }

    /// Whether a parameter names the link, or the resource has an address or a route on it.
    pub fn uses_link(&self, link: &str) -> bool {
        let mentions = |text: &String| text.split(' ').any(|word| word == link);
        let on_network = self
            .held(ObjectKind::Address)
            .chain(self.held(ObjectKind::Route));
        self.lab
            .parameters
            .values()
            .chain(on_network.flat_map(|it| [&it.name, &it.detail]))
            .any(mentions)
    }

    /// What stands for a path in an id: the parameter that names it, or else its last name.
    pub fn name_of(&self, path: &str) -> String {
        self.lab
            .input_at(path)
            .map_or(file_name(path), |input| &input.name)
            .into()
    }
}
