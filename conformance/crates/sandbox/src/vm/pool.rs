//! The guests of one host, each lent to one sandbox at a time.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use ocfkit_source::text::{count, list};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::guest::{Guest, SILENCE};
use super::image::Image;
use super::starvation::Starvation;
use crate::channel::{Channel, ENDED, unanswered};
use crate::clock::SLOWDOWN;
use crate::protocol::{Booted, Farewell, Request, SandboxFacts, SandboxSpec, Setup, Termination};

pub struct Pool {
    image: Image,
    setup: Setup,
    idle: Mutex<Vec<Member>>,
    /// How each disk was made, so that a guest that lacks it can make it too.
    makings: Mutex<HashMap<String, Making>>,
    /// Why each guest that is no longer used was given up.
    leavings: Mutex<Vec<String>>,
}

struct Member {
    guest: Guest,
    channel: Channel,
    disks: HashSet<String>,
}

#[derive(Clone)]
struct Making {
    spec: SandboxSpec,
    /// Each with how its program ended, if it ran one.
    requests: Vec<(Request, Value)>,
}

/// Dropping it ends the sandbox, and gives the guest back if it is fit for another.
pub struct Lease {
    pool: Arc<Pool>,
    /// `None` once it has failed to answer.
    member: Option<Member>,
    making: Option<Making>,
}

fn lock<T>(shared: &Mutex<T>) -> MutexGuard<'_, T> {
    shared.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Pool {
    /// Boots the first guest.
    pub fn start(setup: Setup) -> Result<(Arc<Self>, SandboxFacts)> {
        let idle = Default::default();
        let makings = Default::default();
        let leavings = Default::default();
        let pool = Self {
            image: Image::build()?,
            setup,
            idle,
            makings,
            leavings,
        };
        let (member, facts) = pool.recruit()?;
        lock(&pool.idle).push(member);
        Ok((Arc::new(pool), facts))
    }

    /// What explains a slow check.
    pub fn remark(&self) -> Option<String> {
        let leavings = lock(&self.leavings);
        let cases = count(leavings.len(), "case");
        let kinds = list(BTreeSet::from_iter(&*leavings));
        (!leavings.is_empty())
            .then(|| format!("a new guest was booted after {cases}, which left {kinds}"))
    }

    fn recruit(&self) -> Result<(Member, SandboxFacts)> {
        let (guest, facts) = Guest::boot(&self.image, &self.setup)?;
        Ok((
            Member {
                channel: guest.channel()?,
                guest,
                disks: HashSet::new(),
            },
            facts,
        ))
    }

    pub fn lend(self: &Arc<Self>, spec: &SandboxSpec) -> Result<(Lease, Booted)> {
        let idle = lock(&self.idle).pop();
        let mut member = idle.map_or_else(|| self.recruit().map(|(member, _)| member), Ok)?;
        if let Some(base) = spec
            .base
            .as_ref()
            .filter(|base| !member.disks.contains(*base))
        {
            let making = lock(&self.makings)
                .get(base)
                .cloned()
                .context("a disk was never made")?;
            member.make_again(&making)?;
            member.disks.insert(base.clone());
        }
        let booted = member.open(spec)?;
        let making = spec.disk.is_some().then(|| Making {
            spec: spec.clone(),
            requests: Vec::new(),
        });
        Ok((
            Lease {
                pool: self.clone(),
                member: Some(member),
                making,
            },
            booted,
        ))
    }
}

impl Member {
    fn open(&mut self, spec: &SandboxSpec) -> Result<Booted> {
        self.guest.wait_at_most(SILENCE)?;
        self.channel
            .ask(spec)
            .map_err(|error| self.guest.explain(error.context("cannot set up a sandbox")))
    }

    /// The outer error means that the guest is lost.
    fn ask<T: DeserializeOwned>(&mut self, request: &Request) -> Result<Result<T>> {
        let takes = match request {
            Request::Exec(exec) => exec.timeout,
            Request::Outlive(_, limit) => *limit,
            _ => Duration::ZERO,
        };
        self.guest
            .wait_at_most(takes.saturating_mul(SLOWDOWN).saturating_add(SILENCE))?;
        self.channel
            .try_to_ask(request)
            .map_err(|error| self.guest.explain(error))
    }

    /// Returns what keeps the guest from being as it was.
    fn close(&mut self) -> Result<Option<String>> {
        let Farewell::SandboxEnded(left) = self.ask(&Request::Close)??;
        Ok(left)
    }

    fn make_again(&mut self, making: &Making) -> Result<()> {
        self.open(&making.spec)?;
        for (request, ending) in &making.requests {
            let answer: Value = self.ask(request)??;
            ensure!(
                answer["ending"] == *ending,
                "the set-up went otherwise in another guest: {}",
                answer["stderr"]
            );
        }
        // What it leaves in the kernel is the set-up's, and the case that follows may have that.
        self.close().map(drop)
    }
}

impl Lease {
    pub fn ask<T: DeserializeOwned>(&mut self, request: Request) -> Result<T> {
        let member = self
            .member
            .as_mut()
            .context("the virtual machine has stopped")?;
        let starvation = Starvation::start(member.guest.pid);
        let mut answer: Value = member.ask(&request).inspect_err(|_| self.member = None)??;
        let has_timed_out = Termination::deserialize(&answer["ending"])
            .is_ok_and(|ending| ending == Termination::TimedOut);
        if has_timed_out && starvation.is_severe() {
            answer["starved"] = true.into();
        }
        if Farewell::deserialize(&answer).is_ok() {
            self.member = None;
            return Err(unanswered(ENDED));
        } else if let Some(making) = &mut self.making {
            making.requests.push((request, answer["ending"].clone()));
        }
        Ok(serde_json::from_value(answer)?)
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        let made = self
            .making
            .take()
            .and_then(|making| Some((making.spec.disk.clone()?, making)));
        let disk = made.as_ref().map(|(name, _)| name.clone());
        lock(&self.pool.makings).extend(made);
        let Some(mut member) = self.member.take() else {
            return;
        };
        match member
            .close()
            .unwrap_or_else(|_| Some("its guest hanging".into()))
        {
            Some(left) => lock(&self.pool.leavings).push(left),
            None => {
                member.disks.extend(disk);
                lock(&self.pool.idle).push(member);
            }
        }
    }
}
