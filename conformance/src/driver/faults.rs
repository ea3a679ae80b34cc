//! Finding what an agent started, and breaking it.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Result, bail, ensure};
use rustix::process::Signal;

use super::{Fault, Move, Op, Rig, Session};
use crate::ocf::State;
use crate::sandbox::{Exec, Kind, Process, Tracing};
use crate::text::count;

/// The program name under which ocfkit idles, as an innocent process.
pub const BYSTANDER: &str = "bystander";
const MAX_PID_FILE_BYTES: u64 = 4096;

/// What a running resource consists of, and so how it can be made to die.
#[derive(Clone, Copy, PartialEq)]
pub enum Nature {
    Processes,
    /// No process, but files whose loss monitor notices.
    Files,
    /// Something else, such as an address.
    Unknown,
}

pub struct PidFile {
    pub path: PathBuf,
    pub text: String,
    pub pid: i32,
}

impl Nature {
    /// A process that outlives this is a service, not a passing helper.
    pub const LASTING: Duration = Duration::from_secs(6);
}

impl Rig {
    /// Finds out by experiment, the first time, what the resource consists of.
    ///
    /// Outside a sandbox, no other session may be open then.
    pub fn nature(&self) -> Nature {
        *self.nature.get_or_init(|| self.try_nature().unwrap_or(Nature::Unknown))
    }

    fn try_nature(&self) -> Result<Nature> {
        let started = || -> Result<Session> {
            let mut session = self.session(Tracing::Off)?;
            ensure!(session.call(Op::Start)?.succeeded(), "start failed");
            session.await_state(State::Running)?;
            Ok(session)
        };
        let survives = |session: &mut Session| {
            Ok::<_, anyhow::Error>(session.call(Move::Monitor(None))?.reports() == Some(State::Running))
        };
        let mut session = started()?;
        if !session.settled_service()?.is_empty() {
            session.kill_service()?;
            if !survives(&mut session)? {
                return Ok(Nature::Processes);
            }
            // Either monitor misses a crash, or those were only helpers.
            session.wind_up();
            drop(session);
            session = started()?;
            let processes = session.settled_service()?;
            if !session.sandbox.outlive(&processes, Nature::LASTING)?.is_empty() {
                session.wind_up();
                return Ok(Nature::Processes);
            }
        }
        session.remove_new_files()?;
        let nature = if survives(&mut session)? { Nature::Unknown } else { Nature::Files };
        session.wind_up();
        Ok(nature)
    }
}

impl Session<'_> {
    /// The live processes that the agent started.
    pub fn service(&mut self) -> Result<Vec<Process>> {
        let all = self.sandbox.processes()?;
        Ok(self.without_strangers(all))
    }

    /// The same, once none of them has work to do.
    pub fn settled_service(&mut self) -> Result<Vec<Process>> {
        let all = self.sandbox.settle()?;
        Ok(self.without_strangers(all))
    }

    fn without_strangers(&mut self, mut all: Vec<Process>) -> Vec<Process> {
        // Parents are listed before their children.
        for process in &all {
            if !self.strangers.contains(process) && self.strangers.iter().any(|stranger| stranger.pid == process.parent)
            {
                self.strangers.push(process.clone());
            }
        }
        all.retain(|process| !self.strangers.contains(process));
        all
    }

    /// Monitors until the state is reported, for an agent that returns before its work is done.
    pub fn await_state(&mut self, wanted: State) -> Result<super::Call> {
        let deadline = std::time::Instant::now() + Nature::LASTING;
        let mut pause = Duration::from_millis(50);
        loop {
            let call = self.call(Move::Monitor(None))?;
            if call.reports() == Some(wanted) || std::time::Instant::now() + pause > deadline {
                return Ok(call);
            }
            std::thread::sleep(pause);
            pause = (pause * 2).min(Duration::from_secs(1));
        }
    }

    /// Outside a sandbox, stops the resource, since not all of it may be processes and scratch files.
    pub fn wind_up(&mut self) {
        if !self.rig.facts().confined && self.transcript.calls().any(|(_, call)| call.action != "probe") {
            let length = self.transcript.entries.len();
            (self.alter, self.interrupt, self.stand_ins.failing) = (None, None, false);
            if self.state.is_promoted() {
                let _ = self.call(Move::Ops(vec![Op::Demote, Op::Stop]));
            }
            let _ = self.call(Op::Stop);
            self.transcript.entries.truncate(length);
        }
    }

    pub(super) fn inject(&mut self, fault: Fault) -> Result<()> {
        match fault {
            Fault::Crash => {
                let how = self.crash()?;
                self.record(format!("the service dies: {how}"));
                self.state = self.state.failed();
            }
            Fault::Freeze => {
                let processes = self.settled_service()?;
                ensure!(!processes.is_empty(), "there is no process to freeze");
                self.sandbox.signal(&processes, Signal::STOP)?;
                // A child may have been forked in the meantime.
                let processes = self.settled_service()?;
                self.sandbox.signal(&processes, Signal::STOP)?;
                self.record(format!("the service hangs: SIGSTOP to {}", count(processes.len(), "process")));
                (self.state, self.ordinary) = (self.state.failed(), false);
            }
            Fault::Reboot => {
                ensure!(self.rig.facts().confined, "a reboot needs the sandbox");
                if self.state != State::Stopped {
                    self.crash()?;
                }
                self.kill_service()?;
                self.sandbox.empty_run()?;
                self.stand_ins.edit(&mut self.sandbox, super::tools::Attributes::forget_transient)?;
                self.record("the node reboots: processes end, and /run is emptied");
                self.state = if self.state == State::Stopped { State::Stopped } else { self.state.failed() };
                (self.believed, self.ordinary) = (State::Stopped, false);
            }
            Fault::WipeScore => {
                self.stand_ins.edit(&mut self.sandbox, super::tools::Attributes::forget_transient)?;
                self.record("the node's transient attributes are lost, as when Pacemaker restarts");
            }
            Fault::BreakTools | Fault::MendTools => {
                self.stand_ins.failing = fault == Fault::BreakTools;
                self.ordinary = false;
                self.record(if self.stand_ins.failing {
                    "the cluster tools begin to fail"
                } else {
                    "the cluster tools work again"
                });
            }
        }
        Ok(())
    }

    fn crash(&mut self) -> Result<String> {
        if let Some(command) = &self.rig.settings.crash {
            self.rig.run_all(&mut self.sandbox, std::slice::from_ref(command))?;
            self.sandbox.settle()?;
            return Ok(command.clone());
        }
        match self.rig.nature() {
            Nature::Processes => Ok(format!("SIGKILL to {}", count(self.kill_service()?, "process"))),
            Nature::Files => Ok(format!("{} removed", count(self.remove_new_files()?, "file"))),
            Nature::Unknown => bail!("ocfkit cannot tell how to crash this resource; give --crash COMMAND"),
        }
    }

    /// Kills every process that the agent started, and says how many there were.
    pub fn kill_service(&mut self) -> Result<usize> {
        let first = self.settled_service()?;
        let mut alive = first.clone();
        for _ in 0..100 {
            if alive.is_empty() {
                break;
            }
            // Stopped first, none of them can react to the death of another.
            self.sandbox.signal(&alive, Signal::STOP)?;
            self.sandbox.signal(&alive, Signal::KILL)?;
            alive = self.settled_service()?;
        }
        Ok(first.len())
    }

    /// What the agent has written in this session and is still there, without directories.
    pub fn written_files(&mut self) -> Result<Vec<(String, u64)>> {
        let files = self.sandbox.files()?.into_iter();
        let written = files.filter(|(path, stamp)| {
            matches!(stamp.kind, Kind::File | Kind::Other)
                && self.files_at_first.get(path) != Some(stamp)
                && !self.is_ours(path)
        });
        Ok(written.map(|(path, stamp)| (path, stamp.size)).collect())
    }

    fn remove_new_files(&mut self) -> Result<usize> {
        let mut written = self.written_files()?;
        // The sandbox shows the host's files, and one of those that was changed is not the agent's own.
        written.retain(|(path, _)| {
            !self.files_at_first.contains_key(path)
                && (!self.rig.facts().confined || path.starts_with("/run/") || !Path::new(path).exists())
        });
        written.iter().try_for_each(|(path, _)| self.sandbox.remove(path.as_ref()))?;
        Ok(written.len())
    }

    /// The files that begin with the pid of one of the agent's processes.
    pub fn pid_files(&mut self) -> Result<Vec<PidFile>> {
        let processes = self.settled_service()?;
        let mut found = Vec::new();
        for (path, _) in self.written_files()?.into_iter().filter(|(_, size)| (1..MAX_PID_FILE_BYTES).contains(size)) {
            let text = self.sandbox.read(path.as_ref(), 0, MAX_PID_FILE_BYTES)?;
            let first: Option<i32> = text.split_whitespace().next().and_then(|word| word.parse().ok());
            if let Some(pid) = first.filter(|pid| processes.iter().any(|process| process.pid == *pid)) {
                found.push(PidFile { path: path.into(), text, pid });
            }
        }
        Ok(found)
    }

    /// The TCP ports on which something listens.
    pub fn ports(&mut self) -> Result<BTreeSet<u16>> {
        let mut ports = BTreeSet::new();
        for table in ["/proc/net/tcp", "/proc/net/tcp6"].map(Path::new) {
            // A kernel may lack IPv6.
            let text =
                if self.sandbox.kind(table)?.is_some() { self.sandbox.read(table, 0, 1 << 16)? } else { continue };
            ports.extend(text.lines().filter_map(|line| match line.split_whitespace().collect::<Vec<_>>()[..] {
                [_, local, _, "0A", ..] => u16::from_str_radix(local.split_once(':')?.1, 16).ok(),
                _ => None,
            }));
        }
        Ok(ports)
    }

    /// Starts a process that has nothing to do with the resource.
    pub fn bystander(&mut self) -> Result<Process> {
        let exec = Exec::new(self.rig.facts().work_dir.join("bin").join(BYSTANDER), &[], Duration::MAX);
        let pid = self.sandbox.spawn(exec, "/dev/null".as_ref())?;
        let Some(process) = self.sandbox.settle()?.into_iter().find(|process| process.pid == pid) else {
            bail!("the bystander did not start")
        };
        self.strangers.push(process.clone());
        Ok(process)
    }

    /// Whether the set-up left processes that a reboot would take away.
    pub fn has_strangers(&self) -> bool {
        !self.strangers.is_empty()
    }
}
