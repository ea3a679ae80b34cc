//! Pacemaker's actions, each mapped to its procedure.

use std::sync::{Mutex, MutexGuard, PoisonError};

use ocf_sdk::{Agent, Context, Error, Notification, Operation, Promotable, Result, Score, State};

use crate::model::Memo;
use crate::node::{Call, Gather, Node, Purpose, Role};
use crate::procedure::{self, Notice, Observation};
use crate::site::Site;
use crate::{Postgres, gather};

/// What this call has last observed, so that a monitor asks only once.
#[derive(Default)]
pub struct Observed(Mutex<Option<Observation>>);

impl Observed {
    fn lock(&self) -> MutexGuard<'_, Option<Observation>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

fn others(cx: &Context, nodes: Vec<&str>) -> Vec<String> {
    nodes
        .into_iter()
        .filter(|node| *node != cx.node())
        .map(String::from)
        .collect()
}

fn call(cx: &Context) -> Call {
    let transition = cx.transition();
    let monitored = if cx.expects_promoted() {
        Role::At(cx.node().into())
    } else {
        Role::Unknown
    };
    Call {
        primary: transition.as_ref().map_or(monitored, |transition| {
            transition
                .promoted()
                .first()
                .map_or(Role::Vacant, |&node| Role::At(node.into()))
        }),
        is_electing: false,
        purpose: match () {
            () if cx.is_probe() => Purpose::Probe,
            () if cx.is_recurring() => Purpose::Monitor,
            () if cx.stop_follows() => Purpose::Stop,
            () => Purpose::Change,
        },
        awaits_streaming: true,
        active_peers: transition.map(|transition| others(cx, transition.active())),
        nodes: cx.clone_facts().map_or(1, |clone| clone.max as usize),
        time: cx.remaining().as_millis() as u64,
    }
}

/// Monitors get no notify lists, so the nodes are noted whenever an action does.
fn note_nodes(site: Site) -> Result {
    let Some(transition) = site
        .cx
        .transition()
        .filter(|transition| !transition.allowed().is_empty())
    else {
        return Ok(());
    };
    let mut memo = site.memo();
    memo.peers = Some(others(site.cx, transition.allowed()));
    memo.active_peers = others(
        site.cx,
        [transition.active(), transition.nodes(Operation::Start)].concat(),
    );
    site.remember(&memo)
}

/// A streaming standby seldom asks the cluster anything, so a refresh is how an administrator gets its attention.
fn heed_cluster_soon(site: Site) {
    let memo = site.memo();
    if memo.verified_at > 0 || memo.tidied_at.is_some() {
        site.remember(&Memo {
            verified_at: 0,
            tidied_at: None,
            ..memo
        })
        .unwrap_or_else(|error| site.cx.warn(error));
    }
}

impl Agent for Postgres {
    fn observe(&self, cx: &Context) -> Result<State> {
        if cx.is_probe() {
            heed_cluster_soon(Site::new(self, cx));
        }
        let server = gather::steady_server(Site::new(self, &cx.within(cx.remaining() * 3 / 4)));
        let seen = procedure::observe(
            &Site::new(self, &cx.within(cx.remaining() / 2)),
            &call(cx),
            server,
        );
        Ok(self.observed.lock().insert(seen).state.clone())
    }

    fn start(&self, cx: &Context) -> Result {
        ocf_sdk::election::require_notified_clone(cx)?;
        let site = Site::new(self, cx);
        note_nodes(site).and_then(|()| procedure::start(&site, &call(cx)))
    }

    fn stop(&self, cx: &Context) -> Result {
        procedure::stop(&Site::new(self, cx))
    }

    fn validate(&self) -> Result {
        if !self.node_host.contains("{node}") {
            return Err(Error::everywhere(
                "node_host must contain {node}, as in {node}.example.org",
            ));
        } else if self.keep_dir().starts_with(self.data()) {
            return Err(Error::everywhere(
                "keep_dir must lie outside the data directory",
            ));
        }
        Ok(())
    }

    fn check_host(&self, cx: &Context) -> Result {
        let site = Site::new(self, cx);
        gather::setup::check(site)?;
        if cx.is_validation() {
            gather::setup::review(site)
        } else {
            Ok(())
        }
    }

    fn maintain(&self, cx: &Context) -> Result {
        self.observed.lock().as_mut().map_or(Ok(()), |seen| {
            procedure::upkeep(&Site::new(self, cx), &call(cx), seen)
        })
    }
}

impl Promotable for Postgres {
    fn promote(&self, cx: &Context) -> Result {
        let site = Site::new(self, cx);
        note_nodes(site).and_then(|()| procedure::promote(&site, &call(cx)))
    }

    fn demote(&self, cx: &Context) -> Result {
        let site = Site::new(self, cx);
        procedure::demote(&site, &call(cx), cx.stop_follows())?;
        // If a new transition comes between, Pacemaker forgets a restart for changed parameters, and promotes what it finds.
        if cx.stop_follows()
            && cx
                .transition()
                .is_some_and(|transition| transition.includes_us(Operation::Start))
        {
            procedure::start(
                &site,
                &Call {
                    primary: Role::Vacant,
                    ..call(cx)
                },
            )
            .or_else(|_| procedure::stop(&site))?;
        }
        Ok(())
    }

    fn score(&self, cx: &Context, _: &State) -> Result<Score> {
        let Some(seen) = self.observed.lock().take() else {
            return Ok(Score::Unchanged);
        };
        seen.doubt
            .inspect(|reason| cx.warn(format_args!("not fit for promotion: {reason}")));
        Ok(seen.score)
    }
}

pub fn notified(postgres: &Postgres, cx: &Context, notification: Notification) -> Result {
    let site = Site::new(postgres, cx);
    let is_active = || {
        site.memo().is_joining
            || gather::processes::postmaster(site).is_some_and(|it| it.is_ready())
    };
    let Some(transition) = cx.transition().filter(|_| is_active()) else {
        return Ok(());
    };
    note_nodes(site)?;
    let mut call = call(cx);
    let notice = match notification {
        Notification::Before(Operation::Start) => Notice::Starting,
        Notification::After(Operation::Start) => Notice::Started(
            transition
                .nodes(Operation::Start)
                .into_iter()
                .map(String::from)
                .collect(),
        ),
        Notification::After(Operation::Stop) => {
            Notice::Stopped(others(cx, transition.nodes(Operation::Stop)))
        }
        Notification::Before(Operation::Promote) => Notice::Promoting,
        _ if transition.includes_us(Operation::Promote) => return Ok(()),
        Notification::After(Operation::Promote) => {
            // A floating address arrives only after these notifications.
            call.awaits_streaming = !gather::source::floats(site);
            Notice::Promoted
        }
        _ => return Ok(()),
    };
    procedure::notify(&site, &call, notice)
}
