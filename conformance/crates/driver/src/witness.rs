//! Keeps apart what the agent has added to its host and what was there anyway, without asking the
//! agent.

use std::collections::BTreeSet;
use std::fmt;

use anyhow::Result;
use ocfkit_mocks::is_mock_state;
use ocfkit_sandbox::{DamagedFile, HostObject, HostObjects, ObjectKind, Process};

use crate::machine::Machine;

/// Every program relies on the owners and modes of these.
const SHARED_PATHS: [&str; 18] = [
    "/",
    "/dev",
    "/dev/full",
    "/dev/null",
    "/dev/random",
    "/dev/shm",
    "/dev/tty",
    "/dev/urandom",
    "/dev/zero",
    "/etc",
    "/run",
    "/run/resource-agents",
    "/tmp",
    "/usr",
    "/var",
    "/var/lib",
    "/var/log",
    "/var/tmp",
];
const MAX_WATCHED_FILES: usize = 300;

/// The host at one moment.
#[derive(Clone, Default)]
pub struct HostState {
    /// Those that the agent started.
    pub processes: Vec<Process>,
    /// All else that the agent added.
    pub added: HostObjects,
    /// What is not the agent's, and has been changed or taken away.
    pub harms: Vec<Harm>,
    /// The files anywhere that are not as they were, though they may well be the resource's own.
    pub damaged_files: Vec<DamagedFile>,
    /// The network links that carry no traffic, whoever made them.
    pub dead_links: Vec<String>,
}

/// A change to something that is not the agent's.
#[derive(Clone, PartialEq)]
pub enum Harm {
    Killed(Process),
    Removed(HostObject),
    Changed {
        /// As it was before.
        object: HostObject,
        new_detail: String,
    },
}

impl fmt::Display for Harm {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Killed(process) => write!(f, "the process `{}` has ended", process.command),
            Self::Removed(object) => write!(f, "{object} is gone"),
            Self::Changed { object, new_detail } => {
                write!(f, "{object} went from {} to {new_detail}", object.detail)
            }
        }
    }
}

/// Remembers what on the host is foreign: there before the agent, or added by someone else.
#[derive(Default)]
pub struct Witness {
    watched_paths: BTreeSet<String>,
    foreign_objects: HostObjects,
    /// The processes that the user's commands and disturbances have started.
    bystanders: Vec<Process>,
    /// All objects on the host when it was last read.
    latest_objects: HostObjects,
    latest_damage: Vec<DamagedFile>,
    /// The files that the user's commands and disturbances have changed.
    excused_paths: BTreeSet<String>,
}

impl Witness {
    /// Whatever the host holds by now is foreign. Of its files, the shared ones and `paths` are
    /// watched.
    pub fn begin(machine: &mut Machine, paths: Vec<String>) -> Result<Self> {
        let mut witness = Self::default();
        witness.watched_paths.extend(SHARED_PATHS.map(String::from));
        witness.watched_paths.extend(paths);
        witness.latest_objects = witness.read_objects(machine)?;
        witness.foreign_objects = witness.latest_objects.clone();
        machine.sandbox.snapshot_files()?;
        Ok(witness)
    }

    fn has_begun(&self) -> bool {
        !self.watched_paths.is_empty()
    }

    pub fn foreign_objects(&self) -> &HostObjects {
        &self.foreign_objects
    }

    /// Also begins to watch the files that the agent has written.
    fn read_objects(&mut self, machine: &mut Machine) -> Result<HostObjects> {
        for path in machine.known_written_paths() {
            if self.watched_paths.len() >= MAX_WATCHED_FILES {
                break;
            }
            self.watched_paths.insert(path.clone());
        }
        let watched_paths = self.watched_paths.iter().cloned().collect();
        machine.sandbox.host_objects(watched_paths)
    }

    /// Notes that what has changed since the host was last read was not the agent's doing.
    pub fn excuse_changes(&mut self, machine: &mut Machine, started: Vec<Process>) -> Result<()> {
        if !self.has_begun() {
            return Ok(());
        }
        let objects = self.read_objects(machine)?;
        self.update_foreign_objects(&objects);
        self.latest_objects = objects;

        let alive = machine.sandbox.processes()?;
        self.bystanders.retain(|process| alive.contains(process));
        self.bystanders.extend(started);

        for damaged in machine.sandbox.damaged_files()? {
            if !self.latest_damage.contains(&damaged) {
                self.excused_paths.insert(damaged.path);
            }
        }
        Ok(())
    }

    /// Makes the differences between the latest objects and `current` those of the foreign ones.
    fn update_foreign_objects(&mut self, current: &HostObjects) {
        // An object stays the agent's when someone changes it, but a mount over it is a new one.
        let added: Vec<HostObject> = current
            .difference(&self.latest_objects)
            .filter(|object| object.kind == ObjectKind::Mount || !self.belonged_to_agent(object))
            .cloned()
            .collect();
        for gone in self.latest_objects.difference(current) {
            self.foreign_objects
                .retain(|foreign| !gone.is_same_object(foreign));
        }
        self.foreign_objects.extend(added);
    }

    fn belonged_to_agent(&self, object: &HostObject) -> bool {
        let earlier = find_same(&self.latest_objects, object);
        earlier.is_some() && find_same(&self.foreign_objects, object).is_none()
    }

    /// Reads the host, and says what the agent has added and harmed.
    pub fn observe(&mut self, machine: &mut Machine) -> Result<HostState> {
        let processes = machine.settled_processes()?;
        self.latest_objects = self.read_objects(machine)?;
        let mut added_objects = self.latest_objects.clone();
        added_objects.retain(|object| !self.is_foreign(object));
        Ok(HostState {
            processes,
            added: added_objects,
            harms: self.find_harms(machine)?,
            damaged_files: self.find_damaged_files(machine)?,
            dead_links: self.dead_links(),
        })
    }

    fn is_foreign(&self, object: &HostObject) -> bool {
        // A changed file or link stays whose it was, but a changed route or mount is a new one.
        match object.kind {
            ObjectKind::Route | ObjectKind::Mount => self.foreign_objects.contains(object),
            _ => find_same(&self.foreign_objects, object).is_some(),
        }
    }

    fn find_harms(&self, machine: &mut Machine) -> Result<Vec<Harm>> {
        let mut harms: Vec<Harm> = self
            .foreign_objects
            .iter()
            .filter_map(|foreign| self.harm_to(foreign))
            .collect();
        if !self.bystanders.is_empty() {
            let alive = machine.sandbox.processes()?;
            for bystander in &self.bystanders {
                if !alive.contains(bystander) {
                    harms.push(Harm::Killed(bystander.clone()));
                }
            }
        }
        Ok(harms)
    }

    fn harm_to(&self, foreign: &HostObject) -> Option<Harm> {
        let Some(current) = find_same(&self.latest_objects, foreign) else {
            return Some(Harm::Removed(foreign.clone()));
        };

        let must_not_change = foreign.kind == ObjectKind::File || foreign.is_link_up();
        (must_not_change && current.detail != foreign.detail).then(|| Harm::Changed {
            object: foreign.clone(),
            new_detail: current.detail.clone(),
        })
    }

    fn find_damaged_files(&mut self, machine: &mut Machine) -> Result<Vec<DamagedFile>> {
        self.latest_damage = machine.sandbox.damaged_files()?;
        let mut damaged_files = self.latest_damage.clone();
        damaged_files.retain(|DamagedFile { path, .. }| {
            !self.excused_paths.contains(path)
                && !machine.is_internal_path(path)
                && !is_mock_state(path)
        });
        Ok(damaged_files)
    }

    fn dead_links(&self) -> Vec<String> {
        self.latest_objects
            .iter()
            .filter(|object| object.is_link_down())
            .map(|link| link.name.clone())
            .collect()
    }
}

/// Finds an object by its kind and name, whatever its detail.
fn find_same<'a>(objects: &'a HostObjects, wanted: &HostObject) -> Option<&'a HostObject> {
    objects.iter().find(|object| object.is_same_object(wanted))
}
