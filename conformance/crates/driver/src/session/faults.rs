//! Brings about each fault in a session.

use anyhow::{Result, bail, ensure};
use ocfkit_findings::UnjudgedCause;
use ocfkit_ocf::{Action, DEFAULT_TIMEOUT, Fault, State};
use ocfkit_sandbox::{DiskFault, Exec, HostObject, ObjectKind, scratch};
use ocfkit_source::text::{count, list};
use ocfkit_stand_ins::Attributes;

use super::Session;
use crate::resource_kind::ResourceKind;

impl Session<'_> {
    pub(super) fn inject_fault(&mut self, fault: Fault) -> Result<()> {
        // These two belong to the ordinary life of a resource.
        self.instance.is_ordinary &= matches!(fault, Fault::Crash | Fault::WipeScore);
        let event = match fault {
            Fault::Crash => {
                let how = self.crash_service()?;
                self.instance.state = self.instance.state.failed();
                format!("the service dies: {how}")
            }
            Fault::Freeze => {
                let frozen = self.machine.freeze_service()?;
                self.instance.state = self.instance.state.failed();
                format!("the service hangs: SIGSTOP to {}", count(frozen, "process"))
            }
            Fault::Stop => {
                self.stop_outside_cluster()?;
                "the cluster knows nothing of that stop".into()
            }
            Fault::Reboot => {
                self.reboot()?;
                "the node reboots: processes end, and /run is emptied".into()
            }
            Fault::WipeScore => {
                self.forget_transient_attributes()?;
                "the node's transient attributes are lost, as when Pacemaker restarts".into()
            }
            Fault::BreakTools => {
                self.stand_ins.failing = true;
                "the cluster tools begin to fail".into()
            }
            Fault::MendTools => {
                self.stand_ins.failing = false;
                "the cluster tools work again".into()
            }
        };
        self.record_event(event);
        Ok(())
    }

    pub(super) fn inject_disk_fault(&mut self, number: usize, fault: DiskFault) -> Result<()> {
        let disk_count = self.fixture.facts().equipment.disks.len();
        if number > disk_count {
            let reason = format!("there is no disk {number}; --disk SIZE adds one");
            bail!(UnjudgedCause::Settings.because(reason));
        }
        let processes_before = self.machine.agent_processes()?;
        self.machine.sandbox.inject_disk_fault(number, fault)?;
        self.instance.is_ordinary = false;
        self.record_event(format!(
            "{} {}",
            scratch::disk_placeholder(number),
            fault.phrase()
        ));
        self.disown_changes(&processes_before)
    }

    /// The cluster tools fail meanwhile, so that the agent cannot tell the cluster either.
    fn stop_outside_cluster(&mut self) -> Result<()> {
        let were_failing = std::mem::replace(&mut self.stand_ins.failing, true);
        let request = self.instance.action_request(&Action::Stop, None);
        self.invoke(request, None)?;
        self.stand_ins.failing = were_failing;
        self.instance.state = State::Stopped;
        Ok(())
    }

    fn reboot(&mut self) -> Result<()> {
        ensure!(self.fixture.facts().confined, "a reboot needs the sandbox");
        let was_active = self.instance.state != State::Stopped;
        if was_active {
            self.crash_service()?;
        }
        self.machine.kill_service()?;
        if self.options.resource_kind == Some(ResourceKind::ProcessesWithMounts) {
            self.unmount_what_was_added()?;
        }
        self.machine.sandbox.reset_run_dir()?;
        self.instance.believed_state = State::Stopped;
        self.forget_transient_attributes()?;
        if was_active {
            self.instance.state = self.instance.state.failed();
        }
        Ok(())
    }

    fn unmount_what_was_added(&mut self) -> Result<()> {
        let added = self.observe_host()?.added.into_iter().rev();
        for mount in added.filter(|object| object.kind == ObjectKind::Mount) {
            self.remove_object(&mount)?;
        }
        Ok(())
    }

    fn remove_object(&mut self, object: &HostObject) -> Result<()> {
        self.run_shell(&object.removal_command, |exec| Exec {
            timeout: DEFAULT_TIMEOUT,
            ..exec.internal()
        })?;
        Ok(())
    }

    fn forget_transient_attributes(&mut self) -> Result<()> {
        self.stand_ins
            .edit_attributes(&mut self.machine.sandbox, Attributes::forget_transient)
    }

    /// Returns what it did, in words.
    fn crash_service(&mut self) -> Result<String> {
        if let Some(command) = &self.fixture.settings.crash {
            let execution = self.run_shell(command, |exec| exec)?;
            self.fixture
                .require_success("the --crash command", command, &execution)?;
            self.machine.sandbox.wait_until_idle()?;
            return Ok(command.clone());
        }
        match self.options.resource_kind {
            Some(ResourceKind::Processes | ResourceKind::ProcessesWithMounts) => {
                let killed = self.machine.kill_service()?;
                Ok(format!("SIGKILL to {}", count(killed, "process")))
            }
            Some(ResourceKind::Files) => {
                let removed = self.machine.remove_new_files()?;
                Ok(format!("{} removed", count(removed, "file")))
            }
            Some(ResourceKind::KernelState) => {
                let removed = self.remove_kernel_state()?;
                Ok(format!("it loses {}", list(removed)))
            }
            Some(ResourceKind::Unknown) | None => {
                let reason = "ocfkit cannot tell how to crash this resource; give --crash COMMAND";
                bail!(UnjudgedCause::Settings.because(reason))
            }
        }
    }

    /// Removes the mounts, addresses and the like that the agent has added, and returns them.
    fn remove_kernel_state(&mut self) -> Result<Vec<HostObject>> {
        // In reverse, since a route may go with its address, and an address with its link.
        let added = self.observe_host()?.added.into_iter().rev();
        let objects: Vec<HostObject> = added
            .filter(|object| object.kind.is_kernel_state())
            .collect();
        for object in &objects {
            self.remove_object(object)?;
        }
        let remaining = self.observe_host()?.added;
        if remaining.iter().any(|object| objects.contains(object)) {
            let reason = format!(
                "ocfkit cannot remove {}; give --crash COMMAND",
                list(&objects)
            );
            bail!(UnjudgedCause::Settings.because(reason));
        }
        Ok(objects)
    }
}
