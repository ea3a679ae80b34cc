//! Pacemaker's actions, each mapped to its procedure.

use std::sync::{Mutex, MutexGuard, PoisonError};

use ocf_sdk::{Agent, Context, Error, Notification, Operation, Promotable, Result, Score, State};

use crate::decide::health;
use crate::decide::primary::View;
use crate::decide::standby::Facts;
use crate::model::{Action, Server};
use crate::node::{Call, Gather, Node, Role};
use crate::site::Site;
use crate::{Postgres, gather, procedure};

/// What this call has last observed, so that a monitor asks only once.
#[derive(Default)]
pub struct Observed(Mutex<Option<Observation>>);

enum Observation {
    /// The server alone tells the state.
    Plain(Server, State),
    Standby(Box<Facts>, State, Score),
}

impl Observed {
    fn lock(&self) -> MutexGuard<'_, Option<Observation>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

fn call(cx: &Context) -> Call {
    let transition = cx.transition();
    let peers = |nodes: Vec<&str>| nodes.into_iter().filter(|node| *node != cx.node()).map(String::from).collect();
    let monitored = if cx.expects_promoted() { Role::At(cx.node().into()) } else { Role::Unknown };
    Call {
        primary: transition.as_ref().map_or(monitored, |transition| {
            transition.promoted().first().map_or(Role::Vacant, |&node| Role::At(node.into()))
        }),
        is_electing: false,
        changes_roles: !cx.is_recurring() && !cx.is_probe(),
        awaits_streaming: true,
        active_peers: transition.map(|transition| peers(transition.active())),
        nodes: cx.clone_facts().map_or(1, |clone| clone.max as usize),
        time: cx.remaining().as_millis() as u64,
    }
}

/// Monitors get no notify lists, so the nodes are noted whenever an action does.
fn note_nodes(site: Site) -> Result {
    let Some(transition) = site.cx.transition().filter(|transition| !transition.allowed().is_empty()) else {
        return Ok(());
    };
    let peers = |nodes: Vec<&str>| nodes.into_iter().filter(|node| *node != site.cx.node()).map(String::from).collect();
    let mut memo = site.memo();
    memo.peers = Some(peers(transition.allowed()));
    memo.active_peers = peers([transition.active(), transition.nodes(Operation::Start)].concat());
    site.remember(&memo)
}

fn look(site: Site) -> Result<Observation> {
    let (cx, memo) = (site.cx, site.memo());
    let patience = cx.within(cx.remaining() * 3 / 4);
    let server = gather::steady_server(Site { cx: &patience, ..site });
    if let Server::Primary(primary) = &server {
        let view = View { policy: &site.policy(), server: primary, peers: &site.peers(), memo: &memo, now: site.now() };
        let state = view.lapse().filter(|_| cx.is_recurring()).map_or(State::Promoted, State::DegradedPromoted);
        return Ok(Observation::Plain(server, state));
    }
    let plain = health::of_server(&server, site.may_write(), cx.is_probe());
    let is_worth_asking = memo.is_joining || matches!(plain, State::Running | State::Degraded(_));
    if !is_worth_asking || cx.stop_follows() {
        let state = if memo.is_joining { State::Degraded("the server is yet to open".into()) } else { plain };
        return Ok(Observation::Plain(server, state));
    }
    let brief = cx.within(cx.remaining() / 2);
    let (site, call) = (Site { cx: &brief, ..site }, Call { changes_roles: false, ..call(cx) });
    Ok(match procedure::survey(&site, &call, server.clone(), None) {
        Ok(facts) => {
            let (state, score) = procedure::assess(&site, &call, &facts);
            let state = state.unwrap_or(plain);
            // Only a recurring monitor has a second chance, so only it reports what may pass.
            let is_told = cx.is_recurring() || memo.is_joining || !matches!(server, Server::Standby(_));
            if let State::Degraded(reason) | State::Failed(reason) = &state
                && !is_told
            {
                cx.warn(format_args!("not fit for promotion: {reason}"));
            }
            Observation::Standby(Box::new(facts), if is_told { state } else { State::Running }, score)
        }
        Err(error) if memo.is_joining => Observation::Plain(server, State::Degraded(error.to_string())),
        Err(_) => Observation::Plain(server, plain),
    })
}

impl Observation {
    fn state(&self) -> &State {
        let (Self::Plain(_, state) | Self::Standby(_, state, _)) = self;
        state
    }
}

impl Agent for Postgres {
    fn observe(&self, cx: &Context) -> Result<State> {
        let observation = look(Site::new(self, cx))?;
        Ok(self.observed.lock().insert(observation).state().clone())
    }

    fn start(&self, cx: &Context) -> Result {
        if let Some(clone) = cx.clone_facts().filter(|clone| !clone.notify || clone.promoted_max != Some(1)) {
            let fix = if clone.notify { "promotable=true and promoted-max=1" } else { "notify=true" };
            return Err(Error::everywhere(format!("set {fix} on the clone")));
        }
        let site = Site::new(self, cx);
        note_nodes(site).and_then(|()| procedure::start(&site, &call(cx)))
    }

    fn stop(&self, cx: &Context) -> Result {
        procedure::stop(&Site::new(self, cx))
    }

    fn validate(&self) -> Result {
        if !self.node_host.contains("{node}") {
            return Err(Error::everywhere("node_host must contain {node}, as in {node}.example.org"));
        } else if self.keep_dir().starts_with(self.data()) {
            return Err(Error::everywhere("keep_dir must lie outside the data directory"));
        }
        Ok(())
    }

    fn check_host(&self, cx: &Context) -> Result {
        let site = Site::new(self, cx);
        gather::setup::check(site)?;
        if cx.is_validation() { gather::setup::review(site) } else { Ok(()) }
    }

    fn maintain(&self, cx: &Context) -> Result {
        let (site, mut observed) = (Site::new(self, cx), self.observed.lock());
        let outcome = match &*observed {
            Some(Observation::Plain(server @ Server::Primary(_), _)) => {
                procedure::tend(&site, &call(cx), Some(server.clone())).map(|()| false)
            }
            Some(Observation::Standby(facts, ..)) => procedure::maintain(&site, &call(cx), (**facts).clone()),
            _ => Ok(false),
        };
        if !matches!(outcome, Ok(false)) {
            *observed = look(site).ok();
        }
        let line = match observed.as_ref().map(Observation::state) {
            Some(State::Degraded(reason) | State::DegradedPromoted(reason)) => Some(&**reason),
            _ => None,
        };
        procedure::show(&site, line).and(outcome.map(drop))
    }
}

impl Promotable for Postgres {
    fn promote(&self, cx: &Context) -> Result {
        let site = Site::new(self, cx);
        note_nodes(site)?;
        procedure::promote(&site, &Call { is_electing: true, primary: Role::Vacant, ..call(cx) })
    }

    fn demote(&self, cx: &Context) -> Result {
        let (site, call) = (Site::new(self, cx), Call { primary: Role::Vacant, ..call(cx) });
        procedure::demote(&site, &call, cx.stop_follows())?;
        // If a new transition comes between, Pacemaker forgets a restart for changed parameters, and promotes what it finds.
        if cx.stop_follows() && cx.transition().is_some_and(|transition| transition.includes_us(Operation::Start)) {
            procedure::start(&site, &call).or_else(|_| procedure::stop(&site))?;
        }
        Ok(())
    }

    fn score(&self, _: &Context, state: &State) -> Result<Score> {
        Ok(match &*self.observed.lock() {
            _ if state.is_promoted() => Score::Preference(health::PRIMARY_SCORE),
            Some(Observation::Standby(.., score)) => *score,
            _ => Score::Unchanged,
        })
    }
}

pub fn notified(postgres: &Postgres, cx: &Context, notification: Notification) -> Result {
    let site = Site::new(postgres, cx);
    let is_active = || site.memo().is_joining || gather::processes::postmaster(site).is_some_and(|it| it.is_ready());
    let Some(transition) = cx.transition().filter(|_| is_active()) else { return Ok(()) };
    note_nodes(site)?;
    let (call, is_standby) = (call(cx), site.memo().is_joining || !site.may_write());
    let publish_score = || match look(site)? {
        Observation::Standby(.., score) => cx.set_score(cx.node(), score),
        Observation::Plain(..) => Ok(()),
    };
    match (notification, is_standby) {
        (Notification::Before(Operation::Promote), true) if !transition.includes_us(Operation::Promote) => {
            procedure::report(&site, &Call { is_electing: true, primary: Role::Vacant, ..call })
        }
        (Notification::After(Operation::Promote), true) if !transition.includes_us(Operation::Promote) => {
            // A floating address arrives only after these notifications.
            let awaits_streaming = !gather::source::floats(site);
            procedure::follow(&site, &Call { awaits_streaming, ..call })
        }
        // The last of several nodes to start may complete what the others were waiting for.
        (Notification::After(Operation::Start), true) if call.primary == Role::Vacant => {
            procedure::report(&site, &call).and_then(|()| publish_score())
        }
        // A standby whose node was fenced never closes its connection.
        (Notification::After(Operation::Stop), false) => {
            let stopped = transition.nodes(Operation::Stop).into_iter().map(String::from).collect();
            procedure::on_primary(&site, &call, &[Action::Dismiss(stopped)])
        }
        (Notification::Before(Operation::Start), false) => {
            procedure::on_primary(&site, &call, &[Action::ProvideSlots(site.peers()), Action::AllowRewind])
        }
        (Notification::After(Operation::Start), false) => procedure::tend(&site, &call, None),
        _ => Ok(()),
    }
}
