//! The guests of one host, each leased to one sandbox at a time.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use ocfkit_source::text::{count, list};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::guest::{ANSWER_TIMEOUT, Guest};
use super::image::Image;
use super::starvation::StarvationMeter;
use crate::channel::{Channel, ENDED_UNEXPECTEDLY, no_answer_error};
use crate::clock::EMULATION_SLOWDOWN;
use crate::protocol::{
    BootReply, ExecResult, GuestNotice, HostSpec, Request, SandboxFacts, SandboxSpec, Termination,
};

/// Boots guests as they are needed, and reuses those that a sandbox has left clean.
pub struct GuestPool {
    image: Image,
    spec: HostSpec,
    idle: Mutex<Vec<PooledGuest>>,
    /// How each volume was made, so that a guest that lacks it can make it too.
    histories: Mutex<HashMap<String, VolumeHistory>>,
    /// For each guest that was discarded, what its last sandbox left in it.
    leftovers: Mutex<Vec<String>>,
}

struct PooledGuest {
    guest: Guest,
    channel: Channel,
    /// The names of the volumes that it has.
    volumes: HashSet<String>,
}

/// All that was asked of the sandbox that wrote a volume.
#[derive(Clone)]
struct VolumeHistory {
    volume: String,
    spec: SandboxSpec,
    /// Each with how its program ended, if it ran one.
    requests: Vec<(Request, Option<Termination>)>,
}

/// A guest with a sandbox in it. Dropping it ends the sandbox, and returns the guest if that is fit
/// for another.
pub struct GuestLease {
    pool: Arc<GuestPool>,
    /// `None` once it has failed to answer.
    guest: Option<PooledGuest>,
    /// `None` unless the sandbox writes to a named volume.
    history: Option<VolumeHistory>,
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl GuestPool {
    /// Boots the first guest.
    pub fn start(spec: HostSpec) -> Result<(Arc<Self>, SandboxFacts)> {
        let pool = Self {
            image: Image::build()?,
            spec,
            idle: Mutex::default(),
            histories: Mutex::default(),
            leftovers: Mutex::default(),
        };
        let (guest, facts) = pool.boot_guest()?;
        lock(&pool.idle).push(guest);
        Ok((Arc::new(pool), facts))
    }

    /// Says why guests were discarded, if any were, since that explains a slow check.
    pub fn reboot_note(&self) -> Option<String> {
        let leftovers = lock(&self.leftovers);
        if leftovers.is_empty() {
            return None;
        }
        let cases = count(leftovers.len(), "case");
        let distinct: BTreeSet<&String> = leftovers.iter().collect();
        Some(format!(
            "a new guest was booted after {cases}, which left {}",
            list(distinct)
        ))
    }

    fn boot_guest(&self) -> Result<(PooledGuest, SandboxFacts)> {
        let (guest, facts) = Guest::boot(&self.image, &self.spec)?;
        let channel = guest.channel()?;
        Ok((
            PooledGuest {
                guest,
                channel,
                volumes: HashSet::new(),
            },
            facts,
        ))
    }

    /// Makes a sandbox in an idle guest, or in a new one.
    pub fn lease(self: &Arc<Self>, spec: &SandboxSpec) -> Result<(GuestLease, BootReply)> {
        let idle_guest = lock(&self.idle).pop();
        let mut guest = match idle_guest {
            Some(guest) => guest,
            None => self.boot_guest()?.0,
        };
        if let Some(base) = &spec.base_volume
            && !guest.volumes.contains(base)
        {
            let history = lock(&self.histories).get(base).cloned();
            guest.replay(&history.context("a disk was never made")?)?;
            guest.volumes.insert(base.clone());
        }
        let reply = guest.open_sandbox(spec)?;
        let history = spec.volume.clone().map(|volume| VolumeHistory {
            volume,
            spec: spec.clone(),
            requests: Vec::new(),
        });
        let lease = GuestLease {
            pool: self.clone(),
            guest: Some(guest),
            history,
        };
        Ok((lease, reply))
    }
}

impl PooledGuest {
    fn open_sandbox(&mut self, spec: &SandboxSpec) -> Result<BootReply> {
        self.guest.set_answer_timeout(ANSWER_TIMEOUT)?;
        let reply = self.channel.ask(spec).context("cannot set up a sandbox");
        reply.map_err(|error| self.guest.with_console_output(error))
    }

    /// The outer error means that the guest is lost.
    fn try_ask<T: DeserializeOwned>(&mut self, request: &Request) -> Result<Result<T>> {
        let own_limit = match request {
            Request::Exec(exec) => exec.timeout,
            Request::WaitForExit { limit, .. } => *limit,
            _ => Duration::ZERO,
        };
        let timeout = own_limit
            .saturating_mul(EMULATION_SLOWDOWN)
            .saturating_add(ANSWER_TIMEOUT);
        self.guest.set_answer_timeout(timeout)?;
        self.channel
            .try_ask(request)
            .map_err(|error| self.guest.with_console_output(error))
    }

    /// Returns what the sandbox has left in the guest, if anything.
    fn close_sandbox(&mut self) -> Result<Option<String>> {
        let GuestNotice::SandboxEnded { leftover } = self.try_ask(&Request::Close)??;
        Ok(leftover)
    }

    /// Makes a volume again.
    fn replay(&mut self, history: &VolumeHistory) -> Result<()> {
        self.open_sandbox(&history.spec)?;
        for (request, original_termination) in &history.requests {
            let answer: Value = self.try_ask(request)??;
            let result = exec_result(request, &answer);
            let termination = result.as_ref().map(|result| &result.termination);
            ensure!(
                termination == original_termination.as_ref(),
                "the set-up went otherwise in another guest: {}",
                Value::from(result.map(|result| result.stderr))
            );
        }
        // What it leaves in the kernel is the set-up's, and the case that follows may have that.
        self.close_sandbox()?;
        Ok(())
    }
}

/// The answer, if the request ran a program.
fn exec_result(request: &Request, answer: &Value) -> Option<ExecResult> {
    match request {
        Request::Exec(_) => ExecResult::deserialize(answer).ok(),
        _ => None,
    }
}

impl GuestLease {
    pub fn ask<T: DeserializeOwned>(&mut self, request: Request) -> Result<T> {
        let guest = self
            .guest
            .as_mut()
            .context("the virtual machine has stopped")?;
        let starvation = StarvationMeter::start(guest.guest.qemu_pid);
        let mut answer: Value = match guest.try_ask(&request) {
            Ok(answer) => answer?,
            Err(error) => {
                self.guest = None;
                return Err(error);
            }
        };
        if GuestNotice::deserialize(&answer).is_ok() {
            self.guest = None;
            return Err(no_answer_error(ENDED_UNEXPECTEDLY));
        }
        let mut termination = None;
        if let Some(mut result) = exec_result(&request, &answer) {
            // Only from outside can one see that QEMU itself waited for a processor.
            if result.termination == Termination::TimedOut && starvation.is_severe() {
                result.starved = true;
                answer = serde_json::to_value(&result)?;
            }
            termination = Some(result.termination);
        }
        if let Some(history) = &mut self.history {
            history.requests.push((request, termination));
        }
        Ok(serde_json::from_value(answer)?)
    }
}

impl Drop for GuestLease {
    fn drop(&mut self) {
        let mut new_volume = None;
        if let Some(history) = self.history.take() {
            new_volume = Some(history.volume.clone());
            lock(&self.pool.histories).insert(history.volume.clone(), history);
        }
        let Some(mut guest) = self.guest.take() else {
            return;
        };
        let leftover = guest
            .close_sandbox()
            .unwrap_or_else(|_| Some("its guest hanging".into()));
        match leftover {
            Some(leftover) => lock(&self.pool.leftovers).push(leftover),
            None => {
                guest.volumes.extend(new_volume);
                lock(&self.pool.idle).push(guest);
            }
        }
    }
}
