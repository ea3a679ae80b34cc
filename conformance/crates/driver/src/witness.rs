//! Keeps apart what the agent has added to its host and what was there anyway, without asking the agent.

use std::collections::BTreeSet;

use anyhow::Result;
use ocfkit_mocks::is_remembered;
use ocfkit_sandbox::{DamagedFile, HostObject, HostObjects, ObjectKind, Process};

use crate::Machine;

/// Every program relies on their owners and modes.
const SHARED: &str = "/dev/null /dev/zero /dev/full /dev/random /dev/urandom /dev/tty /dev/shm / /dev /etc /run /tmp \
                      /usr /var /var/lib /var/log /var/tmp /run/resource-agents";
const MAX_WATCHED_FILES: usize = 300;

/// The host at one moment.
#[derive(Clone, Default)]
pub struct HostState {
    /// Those that the agent started.
    pub processes: Vec<Process>,
    /// All else that the agent added.
    pub held: HostObjects,
    /// What is not the agent's, and is no longer as it was.
    pub harmed: Vec<Harm>,
    /// The files anywhere that are not as they were, though they may well be the resource's own.
    pub damage: Vec<DamagedFile>,
    /// The links that carry no traffic, whoever made them.
    pub dead_links: Vec<String>,
}

#[derive(Clone, PartialEq)]
pub enum Harm {
    Killed(Process),
    Removed(HostObject),
    /// As it was, and the detail that it has now.
    Changed(HostObject, String),
}

impl std::fmt::Display for Harm {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Killed(process) => write!(f, "the process `{}` has ended", process.command),
            Self::Removed(holding) => write!(f, "{holding} is gone"),
            Self::Changed(holding, now) => {
                write!(f, "{holding} went from {} to {now}", holding.detail)
            }
        }
    }
}

#[derive(Default)]
pub struct Witness {
    watched: BTreeSet<String>,
    foreign: HostObjects,
    bystanders: Vec<Process>,
    last: HostObjects,
    last_damage: Vec<DamagedFile>,
    /// The files that the user's commands and disturbances have changed.
    excused: BTreeSet<String>,
}

impl Witness {
    /// Whatever the host holds by now is not the agent's. Of its files, the shared ones and `paths` are watched.
    pub(super) fn begin(machine: &mut Machine, paths: Vec<String>) -> Result<Self> {
        let mut witness = Self::default();
        witness
            .watched
            .extend(SHARED.split(' ').map(String::from).chain(paths));
        witness.last = witness.read(machine)?;
        machine.sandbox.mark_files()?;
        Ok(Self {
            foreign: witness.last.clone(),
            ..witness
        })
    }

    pub fn foreign(&self) -> &HostObjects {
        &self.foreign
    }

    fn read(&mut self, machine: &mut Machine) -> Result<HostObjects> {
        let room = MAX_WATCHED_FILES.saturating_sub(self.watched.len());
        let written: Vec<String> = machine
            .written()
            .filter(|it| !self.watched.contains(*it))
            .take(room)
            .cloned()
            .collect();
        self.watched.extend(written);
        machine
            .sandbox
            .holdings(self.watched.iter().cloned().collect())
    }

    /// What has changed since the last look was not the agent's doing.
    pub(super) fn excuse(&mut self, machine: &mut Machine, started: Vec<Process>) -> Result<()> {
        // It has not begun.
        if self.watched.is_empty() {
            return Ok(());
        }
        let now = self.read(machine)?;
        let alive = machine.sandbox.processes()?;
        let is_own = |it: &HostObject| {
            self.last
                .iter()
                .any(|old| old.is(it) && !self.foreign.iter().any(|it| it.is(old)))
        };
        let is_new = |it: &&HostObject| {
            !self.last.contains(it) && (it.sort == ObjectKind::Mount || !is_own(it))
        };
        let came: Vec<HostObject> = now.iter().filter(is_new).cloned().collect();
        let was_taken =
            |old: &HostObject| self.last.iter().any(|it| it.is(old) && !now.contains(it));
        self.foreign.retain(|it| !was_taken(it));
        self.foreign.extend(came);
        self.bystanders.retain(|process| alive.contains(process));
        self.bystanders.extend(started);
        self.last = now;
        let by_others = machine
            .sandbox
            .damage()?
            .into_iter()
            .filter(|it| !self.last_damage.contains(it));
        self.excused.extend(by_others.map(|damage| damage.path));
        Ok(())
    }

    pub(super) fn look(&mut self, machine: &mut Machine) -> Result<HostState> {
        let processes = machine.settled_service()?;
        self.last = self.read(machine)?;
        // A file or a link stays whose it was, but a route with another way or another mount is a new one.
        let is_foreign = |it: &HostObject| match it.sort {
            ObjectKind::Route | ObjectKind::Mount => self.foreign.contains(it),
            _ => self.foreign.iter().any(|old| old.is(it)),
        };
        let held = self
            .last
            .iter()
            .filter(|it| !is_foreign(it))
            .cloned()
            .collect();
        let harm = |old: &HostObject| match self.last.iter().find(|it| it.is(old)) {
            None => Some(Harm::Removed(old.clone())),
            Some(now)
                if old.sort == ObjectKind::File
                    || (old.sort == ObjectKind::Link && old.detail == HostObject::UP) =>
            {
                (now.detail != old.detail).then(|| Harm::Changed(old.clone(), now.detail.clone()))
            }
            Some(_) => None,
        };
        let mut harmed: Vec<Harm> = self.foreign.iter().filter_map(harm).collect();
        if !self.bystanders.is_empty() {
            let alive = machine.sandbox.processes()?;
            harmed.extend(
                self.bystanders
                    .iter()
                    .filter(|it| !alive.contains(it))
                    .cloned()
                    .map(Harm::Killed),
            );
        }
        let dead = self
            .last
            .iter()
            .filter(|it| it.sort == ObjectKind::Link && it.detail != HostObject::UP);
        self.last_damage = machine.sandbox.damage()?;
        let mut damage = self.last_damage.clone();
        damage.retain(|it| {
            !self.excused.contains(&it.path)
                && !machine.is_ours(&it.path)
                && !is_remembered(&it.path)
        });
        Ok(HostState {
            processes,
            held,
            harmed,
            damage,
            dead_links: dead.map(|it| it.name.clone()).collect(),
        })
    }
}
