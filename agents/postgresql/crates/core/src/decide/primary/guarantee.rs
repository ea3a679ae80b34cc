//! Sync mode: keeping true that each acknowledged commit beyond the floor is on as many witnesses
//! as the record says.
//!
//! The record promises less before the server does less, and more only after the server does more.

use super::view::{PrimaryDecision, PrimaryView};
use crate::decide::sync_names;
use crate::model::config::waits_for_standby;
use crate::model::{Action, Primary, PromotionRecord, Quorum, SyncMark, WalPoint};
use crate::seeded::is_seeded;
use crate::time::SECOND;

/// For every session to read a changed configuration.
const RELOAD_TIME: u64 = SECOND / 2;

impl PrimaryView<'_> {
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
            .filter(|sender| sender.may_acknowledge)
            .map(|sender| sender.name.clone());
        let as_node = |name: String| sync_names::resolve_node(name, self.peers);
        let mut all: Vec<String> = sync_names::listed_names(&self.server.synchronous_names)
            .into_iter()
            .chain(connected)
            .map(as_node)
            .collect();
        all.sort();
        all.dedup();
        all
    }

    /// What the policy asks for, with the standbys that there are.
    pub(super) fn wanted_quorum(&self) -> Quorum {
        let followers = self.sync_followers();
        let in_force = sync_names::required_count(&self.server.synchronous_names);
        let mut count = self.policy.standbys(in_force);
        if self.falls_back() {
            let awaited = &self.memo.awaited;
            let at_hand = if self.now < awaited.until {
                self.sync_peers_among(&followers, &awaited.nodes).len()
            } else {
                followers.len()
            };
            count = count.min(at_hand);
        }
        // While commits wait, one that comes back should count at once.
        let nodes = if followers.len() < count {
            self.sync_peers_among(&followers, &self.acknowledgers())
        } else {
            followers
        };
        Quorum { count, nodes }
    }

    /// The peers that commits may wait for, and that are in either list.
    fn sync_peers_among(&self, followers: &[String], others: &[String]) -> Vec<String> {
        self.peers
            .iter()
            .filter(|peer| followers.contains(peer) || others.contains(peer))
            .filter(|peer| self.policy.may_acknowledge(peer))
            .cloned()
            .collect()
    }

    /// How the server's own settings let a commit be acknowledged by no more than `spare` of these
    /// nodes.
    fn loophole(&self, witnesses: &[String], spare: usize) -> Option<String> {
        let Primary {
            synchronous_names,
            synchronous_commit,
            ..
        } = self.server;
        match sync_names::required_count(synchronous_names) {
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
                let outsider = self
                    .acknowledgers()
                    .into_iter()
                    .find(|name| !witnesses.contains(name));
                outsider.map(|name| format!("{name} was added to synchronous_standby_names"))
            }
        }
    }

    /// Whether commits can be acknowledged that fewer witnesses have than the record says.
    pub fn breaks_guarantee(&self, record: &PromotionRecord) -> bool {
        let has_loophole =
            |witnesses: &Vec<String>| self.loophole(witnesses, record.spare_witnesses).is_some();
        !record.has_lapsed() && record.witnesses.as_ref().is_none_or(has_loophole)
    }

    /// Why commits are not protected as the policy promises.
    pub(super) fn shortcoming(&self) -> Option<String> {
        let count = sync_names::required_count(&self.server.synchronous_names);
        let wanted = self.policy.standbys(count);
        match self.loophole(self.peers, 0).or(self.memo.lapse.clone()) {
            Some(cause) => Some(format!("the no-loss guarantee has lapsed: {cause}")),
            None => (count < wanted).then(|| {
                format!("commits wait for {count} of the {wanted} standbys of the policy")
            }),
        }
    }

    /// A text that changes whenever commits are acknowledged under other rules.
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

/// One step towards a record that says exactly who can acknowledge and how many must, and towards
/// that being the policy.
pub(super) fn maintain(
    view: &PrimaryView,
    record: &mut PromotionRecord,
    decision: &mut PrimaryDecision,
) {
    let wanted = view.wanted_quorum();
    let acknowledgers = view.acknowledgers();
    let witnesses = record.witnesses.clone().unwrap_or_default();
    let allowed = if record.has_lapsed() {
        view.peers
    } else {
        &witnesses
    };
    let loophole = view.loophole(allowed, record.spare_witnesses);
    let mark = decision
        .memo
        .mark
        .take()
        .filter(|mark| mark.settings == view.settings());

    let is_broken = view.breaks_guarantee(record) && !is_seeded("keeps-broken-guarantee");
    if is_broken || (wanted.count == 0 && !record.has_lapsed()) {
        *record = record.clone().into_lapsed();
        return;
    }
    note_lapse(record, loophole.as_deref(), decision);

    let setting = &view.server.synchronous_names;
    let has_enough = view.sync_followers().len() >= wanted.count;
    let wants_more_than = |nodes: &[String]| wanted.nodes.iter().any(|node| !nodes.contains(node));
    if loophole.is_some() && wanted.count > 0 {
        // Whoever lifted it wants writes to go on, so it comes back only once enough standbys keep
        // up.
        if has_enough && await_mark(view, mark, 0, wanted.count, decision).is_some() {
            require_standbys(wanted, decision);
        }
    } else if !record.has_lapsed()
        && (wants_more_than(&witnesses) || wanted.count <= record.spare_witnesses)
    {
        weaken_record(view, &witnesses, &wanted, record);
    } else if *setting != sync_names::format_setting(&wanted) {
        if wants_more_than(&acknowledgers) || wanted.count < sync_names::required_count(setting) {
            // A node sees its own write before the others do. The second shows that the first has
            // gone round.
            decision.actions.push(Action::WriteRecord(record.clone()));
            decision.actions.push(Action::EnsureHeard);
        }
        require_standbys(wanted, decision);
    } else if wanted.count > 0
        && (witnesses != acknowledgers || record.spare_witnesses + 1 < wanted.count)
        && has_enough
    {
        // The floor covers what was acknowledged under the earlier settings.
        let delay = if record.has_lapsed() {
            RELOAD_TIME + view.server.flush_delay_ms
        } else if record.spare_witnesses + 1 < wanted.count {
            RELOAD_TIME
        } else {
            0
        };
        if let Some(point) = await_mark(view, mark, delay, wanted.count, decision) {
            record.witnesses = Some(acknowledgers);
            record.spare_witnesses = wanted.count - 1;
            record.floor = point;
        }
    }
}

/// Notes whether and why the guarantee has lapsed, and logs each change of that.
fn note_lapse(record: &PromotionRecord, loophole: Option<&str>, decision: &mut PrimaryDecision) {
    let cause = loophole.unwrap_or("no standby has caught up yet");
    let lapse = record.has_lapsed().then(|| cause.to_owned());
    if decision.memo.lapse != lapse {
        let news = match &lapse {
            Some(cause) => format!("has lapsed: {cause}"),
            None => "holds again".into(),
        };
        decision
            .actions
            .push(Action::Warn(format!("the no-loss guarantee {news}")));
    }
    decision.memo.lapse = lapse;
}

fn require_standbys(quorum: Quorum, decision: &mut PrimaryDecision) {
    decision.actions.push(Action::RequireStandbys(quorum));
    decision.is_unfinished = true;
}

/// Makes the record promise no more than is true under both the present quorum and the `wanted`
/// one.
fn weaken_record(
    view: &PrimaryView,
    witnesses: &[String],
    wanted: &Quorum,
    record: &mut PromotionRecord,
) {
    let is_witness = |peer: &&String| witnesses.contains(peer) || wanted.nodes.contains(peer);
    let present = view.peers.iter().filter(is_witness);
    let gone = witnesses
        .iter()
        .filter(|witness| !view.peers.contains(witness));
    record.witnesses = Some(present.chain(gone).cloned().collect());
    record.spare_witnesses = if is_seeded("keeps-too-many-spares") {
        record.spare_witnesses.max(wanted.count - 1)
    } else {
        record.spare_witnesses.min(wanted.count - 1)
    };
}

/// The point that the WAL had reached `delay` after the settings were first seen, once `count`
/// followers have it.
fn await_mark(
    view: &PrimaryView,
    mark: Option<SyncMark>,
    delay: u64,
    count: usize,
    decision: &mut PrimaryDecision,
) -> Option<WalPoint> {
    let mut mark = mark.unwrap_or_else(|| SyncMark {
        settings: view.settings(),
        since: view.now,
        point: None,
    });
    let due = mark.since + delay;
    if view.now >= due {
        mark.point.get_or_insert(view.server.point);
    }
    let is_held = |point: &WalPoint| {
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
