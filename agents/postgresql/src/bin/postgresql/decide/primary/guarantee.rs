//! Sync mode: keeping true that each acknowledged commit beyond the floor is on as many witnesses as the record says.
//!
//! The record promises less before the server does less, and more only after the server does more.

use super::{Decision, View};
use crate::decide::{SECOND, sync_names};
use crate::model::config::waits_for_standby;
use crate::model::{Action, Mark, Point, Primary, Quorum, Record};

/// For every session to read a changed configuration.
const RELOAD: u64 = SECOND / 2;

impl View<'_> {
    /// Without fencing, a primary that went on alone could be one of two that acknowledge commits.
    pub(super) fn falls_back(&self) -> bool {
        self.policy.falls_back && !self.memo.lacks_fencing
    }

    fn sync_followers(&self) -> Vec<String> {
        self.followers()
            .into_iter()
            .filter(|node| self.policy.may_acknowledge(node))
            .collect()
    }

    /// Who can acknowledge a commit: by the setting, or by a connection that has yet to read it.
    fn acknowledgers(&self) -> Vec<String> {
        let connected = self
            .server
            .senders
            .iter()
            .filter(|it| it.may_acknowledge)
            .map(|it| it.name.clone());
        let spelt = |name: String| sync_names::node_of(name, self.peers);
        let mut all: Vec<String> = sync_names::named(&self.server.synchronous_names)
            .into_iter()
            .chain(connected)
            .map(spelt)
            .collect();
        all.sort();
        all.dedup();
        all
    }

    /// What the policy asks for, with the standbys that there are.
    pub(super) fn wanted_quorum(&self) -> Quorum {
        let followers = self.sync_followers();
        let (awaited, until) = &self.memo.awaited;
        let followers_and = |others: &[String]| -> Vec<String> {
            let is_among = |peer: &&String| followers.contains(peer) || others.contains(peer);
            self.peers
                .iter()
                .filter(is_among)
                .filter(|peer| self.policy.may_acknowledge(peer))
                .cloned()
                .collect()
        };
        let at_hand = if self.now < *until {
            followers_and(awaited).len()
        } else {
            followers.len()
        };
        let count = self
            .policy
            .standbys(sync_names::count(&self.server.synchronous_names));
        let count = count.min(if self.falls_back() {
            at_hand
        } else {
            usize::MAX
        });
        // While commits wait, one that comes back should count at once.
        Quorum {
            count,
            nodes: if followers.len() < count {
                followers_and(&self.acknowledgers())
            } else {
                followers
            },
        }
    }

    /// How the server's own settings let a commit be acknowledged by no more than `spare` of these nodes.
    fn loophole(&self, witnesses: &[String], spare: usize) -> Option<String> {
        let Primary {
            synchronous_names,
            synchronous_commit,
            ..
        } = self.server;
        match sync_names::count(synchronous_names) {
            0 if self.policy.falls_back => {
                Some("the primary goes on alone until a standby has caught up".into())
            }
            0 => Some("synchronous_standby_names is empty".into()),
            _ if !waits_for_standby(synchronous_commit) => {
                Some(format!("synchronous_commit is {synchronous_commit}"))
            }
            count if count <= spare => {
                Some(format!("synchronous_standby_names was lowered to {count}"))
            }
            _ => {
                let stranger = self
                    .acknowledgers()
                    .into_iter()
                    .find(|name| !witnesses.contains(name));
                stranger.map(|name| format!("{name} was added to synchronous_standby_names"))
            }
        }
    }

    /// Whether commits can be acknowledged that fewer witnesses have than the record says.
    pub fn breaks(&self, record: &Record) -> bool {
        let is_escaped = |witnesses: &Vec<String>| self.loophole(witnesses, record.spare).is_some();
        !record.has_lapsed() && record.witnesses.as_ref().is_none_or(is_escaped)
    }

    /// Why commits are not protected as the policy promises.
    pub(super) fn shortcoming(&self) -> Option<String> {
        let count = sync_names::count(&self.server.synchronous_names);
        let wanted = self.policy.standbys(count);
        match self.loophole(self.peers, 0).or(self.memo.lapse.clone()) {
            Some(cause) => Some(format!("the no-loss guarantee has lapsed: {cause}")),
            None => (count < wanted).then(|| {
                format!("commits wait for {count} of the {wanted} standbys of the policy")
            }),
        }
    }

    pub(super) fn settings(&self) -> String {
        let Primary {
            synchronous_names,
            synchronous_commit,
            ..
        } = self.server;
        format!(
            "{synchronous_names} {synchronous_commit} {:?}",
            self.acknowledgers()
        )
    }
}

/// One step towards a record that says exactly who can acknowledge and how many must, and towards that being the policy.
pub(super) fn keep(view: &View, record: &mut Record, decision: &mut Decision) {
    let wanted = view.wanted_quorum();
    let acknowledgers = view.acknowledgers();
    let witnesses = record.witnesses.clone().unwrap_or_default();
    let loophole = view.loophole(
        if record.has_lapsed() {
            view.peers
        } else {
            &witnesses
        },
        record.spare,
    );
    let mark = decision
        .memo
        .mark
        .take()
        .filter(|mark| mark.settings == view.settings());
    if view.breaks(record) || (wanted.count == 0 && !record.has_lapsed()) {
        *record = record.clone().lapsed();
        return;
    }
    let lapse = record.has_lapsed().then(|| {
        loophole
            .clone()
            .unwrap_or("no standby has caught up yet".into())
    });
    if decision.memo.lapse != lapse {
        let news = lapse
            .as_ref()
            .map_or("holds again".into(), |cause| format!("has lapsed: {cause}"));
        decision
            .actions
            .push(Action::Warn(format!("the no-loss guarantee {news}")));
    }
    decision.memo.lapse = lapse;
    let setting = &view.server.synchronous_names;
    let has_enough = view.sync_followers().len() >= wanted.count;
    let is_new = |nodes: &[String]| wanted.nodes.iter().any(|node| !nodes.contains(node));
    let require = |decision: &mut Decision| {
        decision
            .actions
            .push(Action::RequireStandbys(wanted.clone()));
        decision.is_unfinished = true;
    };
    if loophole.is_some() && wanted.count > 0 {
        // Whoever lifted it wants writes to go on, so it comes back only once enough standbys keep up.
        if has_enough && await_mark(view, mark, 0, wanted.count, decision).is_some() {
            require(decision);
        }
    } else if !record.has_lapsed() && (is_new(&witnesses) || wanted.count <= record.spare) {
        let is_wanted = |peer: &&String| witnesses.contains(peer) || wanted.nodes.contains(peer);
        let gone = witnesses
            .iter()
            .filter(|witness| !view.peers.contains(witness));
        record.witnesses = Some(
            view.peers
                .iter()
                .filter(is_wanted)
                .chain(gone)
                .cloned()
                .collect(),
        );
        record.spare = record.spare.min(wanted.count - 1);
    } else if *setting != sync_names::setting(&wanted) {
        if is_new(&acknowledgers) || wanted.count < sync_names::count(setting) {
            // A node sees its own write before the others do. The second shows that the first has gone round.
            decision
                .actions
                .extend([Action::WriteRecord(record.clone()), Action::EnsureHeard]);
        }
        require(decision);
    } else if wanted.count > 0
        && (witnesses != acknowledgers || record.spare + 1 < wanted.count)
        && has_enough
    {
        // The floor covers what was acknowledged under the earlier settings.
        let delay = match () {
            () if record.has_lapsed() => RELOAD + view.server.flush_delay_ms,
            () if record.spare + 1 < wanted.count => RELOAD,
            () => 0,
        };
        if let Some(point) = await_mark(view, mark, delay, wanted.count, decision) {
            (record.witnesses, record.spare, record.floor) =
                (Some(acknowledgers), wanted.count - 1, point);
        }
    }
}

/// The point that the WAL had reached `delay` after the settings were first seen, once `count` followers have it.
fn await_mark(
    view: &View,
    mark: Option<Mark>,
    delay: u64,
    count: usize,
    decision: &mut Decision,
) -> Option<Point> {
    let mut mark = mark.unwrap_or_else(|| Mark {
        settings: view.settings(),
        since: view.now,
        point: None,
    });
    let due = mark.since + delay;
    mark.point = mark
        .point
        .or((view.now >= due).then_some(view.server.point));
    let is_held = |point: &Point| {
        let holds = |node: &&String| {
            view.sender(node)
                .is_some_and(|sender| sender.flushed >= point.lsn)
        };
        view.sync_followers().iter().filter(holds).count() >= count
    };
    let reached = mark.point.filter(is_held);
    decision.is_unfinished = view.now < due + SECOND / 2;
    decision.memo.mark = reached.is_none().then_some(mark);
    reached
}
