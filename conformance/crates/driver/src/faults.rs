//! Brings about each fault in a session.

use anyhow::{Result, bail, ensure};
use ocfkit_findings::UnjudgedCause;
use ocfkit_ocf::{Action, Fault, State};
use ocfkit_sandbox::scratch::disk;
use ocfkit_sandbox::{DiskFault, Exec, HostObject};
use ocfkit_source::text::{count, list};
use ocfkit_stand_ins::Attributes;

use crate::{ResourceKind, Session};

impl Session<'_> {
    pub(super) fn inject(&mut self, fault: Fault) -> Result<()> {
        let state = self.instance.state;
        self.instance.ordinary &= matches!(fault, Fault::Crash | Fault::WipeScore);
        let event = match fault {
            Fault::Crash => format!("the service dies: {}", self.crash()?),
            Fault::Freeze => {
                format!(
                    "the service hangs: SIGSTOP to {}",
                    count(self.machine.freeze_service()?, "process")
                )
            }
            Fault::Stop => {
                let was_failing = std::mem::replace(&mut self.stand_ins.failing, true);
                self.invoke(self.instance.single(&Action::Stop, None), None)?;
                self.stand_ins.failing = was_failing;
                "the cluster knows nothing of that stop".into()
            }
            Fault::Reboot => {
                ensure!(self.rig.facts().confined, "a reboot needs the sandbox");
                if state != State::Stopped {
                    self.crash()?;
                }
                self.machine.kill_service()?;
                self.machine.sandbox.empty_run()?;
                self.instance.believed = State::Stopped;
                "the node reboots: processes end, and /run is emptied".into()
            }
            Fault::WipeScore => {
                "the node's transient attributes are lost, as when Pacemaker restarts".into()
            }
            Fault::BreakTools => "the cluster tools begin to fail".into(),
            Fault::MendTools => "the cluster tools work again".into(),
        };
        if let Fault::Reboot | Fault::WipeScore = fault {
            self.stand_ins
                .edit(&mut self.machine.sandbox, Attributes::forget_transient)?;
        }
        match fault {
            Fault::BreakTools | Fault::MendTools => {
                self.stand_ins.failing = fault == Fault::BreakTools
            }
            Fault::Stop => self.instance.state = State::Stopped,
            Fault::WipeScore => {}
            Fault::Reboot if state == State::Stopped => {}
            Fault::Crash | Fault::Freeze | Fault::Reboot => self.instance.state = state.failed(),
        }
        self.record(event);
        Ok(())
    }

    pub(super) fn spoil_disk(&mut self, number: usize, fault: DiskFault) -> Result<()> {
        let disks = self.rig.facts().equipment.disks.len();
        ensure!(
            number <= disks,
            UnjudgedCause::Settings
                .because(format!("there is no disk {number}; --disk SIZE adds one"))
        );
        let before = self.machine.service()?;
        self.machine.sandbox.disk_fault(number, fault)?;
        self.instance.ordinary = false;
        self.record(format!("{} {}", disk(number), fault.phrase()));
        self.disown(&before)
    }

    fn crash(&mut self) -> Result<String> {
        if let Some(command) = &self.rig.settings.crash {
            let outcome = self.shell(command, |exec| exec)?;
            self.rig.require("the --crash command", command, &outcome)?;
            return self.machine.sandbox.settle().map(|_| command.clone());
        }
        match self.terms.nature {
            Some(ResourceKind::Processes) => Ok(format!(
                "SIGKILL to {}",
                count(self.machine.kill_service()?, "process")
            )),
            Some(ResourceKind::Files) => Ok(format!(
                "{} removed",
                count(self.machine.remove_new_files()?, "file")
            )),
            Some(ResourceKind::KernelState) => {
                // A route may go with its address, and an address with its link.
                let held = self.look()?.held.into_iter().rev();
                let parts: Vec<HostObject> = held.filter(|it| it.sort.is_kernel_state()).collect();
                for part in &parts {
                    self.shell(&part.removal, |exec| Exec {
                        timeout: ocfkit_ocf::DEFAULT_TIMEOUT,
                        ..exec.ours()
                    })?;
                }
                let is_gone = !self.look()?.held.iter().any(|it| parts.contains(it));
                let reason = format!(
                    "ocfkit cannot remove {}; give --crash COMMAND",
                    list(&parts)
                );
                ensure!(is_gone, UnjudgedCause::Settings.because(reason));
                Ok(format!("it loses {}", list(parts)))
            }
            _ => bail!(
                UnjudgedCause::Settings
                    .because("ocfkit cannot tell how to crash this resource; give --crash COMMAND")
            ),
        }
    }
}
