//! What a resource consists of, as an undisturbed life cycle shows it.

use std::collections::BTreeSet;
use std::fmt;

use ocfkit_driver::{HostState, list_processes};
use ocfkit_mocks::is_mock_state;
use ocfkit_ocf::Action;
use ocfkit_sandbox::{HostObject, ObjectKind, Process};
use ocfkit_source::text::{file_name, list};

use crate::context::RuleContext;
use crate::experiment::Recording;
use crate::outcome::{NotPassed, RuleResult};

pub struct Footprint {
    /// The host after start.
    pub started: HostState,
    /// The host after the first monitor, by when what start only launched is there too.
    pub running: HostState,
    /// The last names of the markers: the files and attributes that come with start and go with
    /// stop.
    marker_names: BTreeSet<String>,
}

/// So much of a resource as is there.
#[derive(Default)]
pub struct ResourceParts {
    pub processes: Vec<Process>,
    pub objects: Vec<HostObject>,
}

impl Footprint {
    pub(crate) fn from_recording(undisturbed: &Recording) -> RuleResult<Self> {
        require_essential_calls(undisturbed)?;
        let host_after = |action: Action| match undisturbed.first_call(&action) {
            Some(observed) => observed.host.clone(),
            None => HostState::default(),
        };
        let running = host_after(Action::Monitor);
        let stopped = host_after(Action::Stop);
        let mut marker_names = BTreeSet::new();
        for object in running.added.iter().filter(|object| can_be_marker(object)) {
            if !stopped.added.iter().any(|left| left.is_same_object(object)) {
                marker_names.insert(file_name(&object.name).to_owned());
            }
        }
        Ok(Self {
            started: host_after(Action::Start),
            running,
            marker_names,
        })
    }

    /// Whether it is a file or an attribute that comes with start and goes with stop, such as a pid
    /// file.
    pub fn marks_running(&self, object: &HostObject) -> bool {
        can_be_marker(object) && self.marker_names.contains(file_name(&object.name))
    }

    /// Whether the host holds nothing of the resource.
    pub fn is_absent(&self, context: &RuleContext, host: &HostState) -> RuleResult<bool> {
        if !host.processes.is_empty() && context.has_processes()? {
            return Ok(false);
        }
        Ok(self.parts_in(context, host)?.is_empty())
    }

    /// The parts of the resource on the host. A pid file is none, but for a resource with nothing
    /// else a state file is.
    ///
    /// The first call that meets a process waits to learn which ones last, so invariants ask only
    /// on suspicion.
    pub fn parts_in(&self, context: &RuleContext, host: &HostState) -> RuleResult<ResourceParts> {
        let processes = context.processes_of_lasting_programs(&host.processes)?;
        let has_marker = host.added.iter().any(|object| self.marks_running(object));
        let markers_count = has_marker && self.is_only_markers(context)?;
        let is_part = |object: &&HostObject| match object.kind {
            ObjectKind::Socket => !processes.is_empty(),
            ObjectKind::File | ObjectKind::Attribute => markers_count && self.marks_running(object),
            _ => true,
        };
        let objects = host.added.iter().filter(is_part).cloned().collect();
        Ok(ResourceParts { processes, objects })
    }

    fn is_only_markers(&self, context: &RuleContext) -> RuleResult<bool> {
        let has_kernel_state = self
            .running
            .added
            .iter()
            .any(|object| object.kind.is_kernel_state());
        Ok(!has_kernel_state && !context.has_processes()?)
    }
}

fn can_be_marker(object: &HostObject) -> bool {
    matches!(object.kind, ObjectKind::File | ObjectKind::Attribute)
}

/// If start adds a process or something that the kernel keeps, the witness needs no other answer to be
/// right. A file or an attribute shows the resource only by coming and going with the answers.
fn require_essential_calls(undisturbed: &Recording) -> RuleResult {
    let late = undisturbed
        .calls
        .iter()
        .find(|observed| observed.call.timed_out());
    let is_plain_to_see = undisturbed
        .first_call(&Action::Monitor)
        .is_some_and(|monitor| {
            let host = &monitor.host;
            !host.processes.is_empty()
                || host
                    .added
                    .iter()
                    .any(|object| object.kind.is_kernel_state())
        });
    let essential: &[Action] = if is_plain_to_see {
        &[Action::Start]
    } else {
        &[Action::Start, Action::Monitor, Action::Stop]
    };
    let wrong = essential
        .iter()
        .filter_map(|action| undisturbed.first_call(action))
        .find(|observed| !observed.call.satisfies_pacemaker());
    let Some(observed) = late.or(wrong) else {
        return Ok(());
    };
    let action = &observed.answered()?.action;
    NotPassed::blocked(action, format!("{action} fails in an undisturbed life"))
}

impl ResourceParts {
    pub fn is_empty(&self) -> bool {
        self.processes.is_empty() && self.objects.is_empty()
    }

    /// Whether they serve nobody, and only make the agent think so. What a mock remembers stands
    /// for the real thing.
    pub fn are_only_markers(&self) -> bool {
        let is_real =
            |object: &HostObject| object.kind.is_kernel_state() || is_mock_state(&object.name);
        self.processes.is_empty() && !self.objects.iter().any(is_real)
    }
}

impl fmt::Display for ResourceParts {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut names = Vec::new();
        if let Some(first) = self.processes.get(..1) {
            names.push(format!("the process {}", list_processes(first)));
        }
        names.extend(self.objects.iter().map(HostObject::to_string));
        f.write_str(&list(names))
    }
}
