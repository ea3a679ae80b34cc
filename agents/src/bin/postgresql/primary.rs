//! Taking the primary's role, looking after the standbys, and giving the role up.

use std::fs;
use std::time::Duration;

use ocf_sdk::{Context, Error, Explain, Operation, Result, Scope, Score};

use crate::client::literal;
use crate::election::Verdict;
use crate::history::{Point, Position, Record, attribute, parse_lsn};
use crate::standby::{PRIMARY_SCORE, note};
use crate::state::Snapshot;
use crate::{Postgres, Replication};

/// It holds the followers that were last published, once nothing more is to be done about them.
const TENDED: &str = "tended";

/// A legal slot name for any node. The checksum keeps `a-b` and `a.b` apart.
pub fn slot_name(node: &str) -> String {
    let legal: String =
        node.chars().map(|c| if c.is_ascii_alphanumeric() { c.to_ascii_lowercase() } else { '_' }).take(40).collect();
    let checksum = node.bytes().fold(0x811c_9dc5_u32, |sum, byte| (sum ^ u32::from(byte)).wrapping_mul(0x0100_0193));
    if legal == node { format!("ocfkit_{legal}") } else { format!("ocfkit_{legal}_{checksum:08x}") }
}

fn revoke_force(cx: &Context, node: &str) {
    cx.delete_attribute(Scope::Transient(node), &attribute(cx, "force")).unwrap_or_else(|error| cx.warn(error));
}

impl Postgres {
    /// With no standby at all, commits must wait rather than go unprotected.
    pub fn synchronous_names(&self, nodes: &[String]) -> Option<String> {
        let names: Vec<String> = nodes.iter().map(|node| format!("\"{}\"", node.replace('"', "\"\""))).collect();
        (self.replication == Replication::Sync)
            .then(|| format!("ANY 1 ({})", if names.is_empty() { "\"no standby\"".into() } else { names.join(", ") }))
    }

    /// Promote.
    pub fn take_over(&self, cx: &Context) -> Result {
        self.note_nodes(cx)?;
        let others = self.other_nodes(cx);
        let active: Vec<String> = cx.transition().map_or(others.clone(), |transition| {
            transition.active().into_iter().filter(|node| *node != cx.node()).map(String::from).collect()
        });
        let (mut own, record) = self.stand_for_election(cx)?;
        // The peers published theirs before this action began, but that may still be on its way.
        let mut peers = Vec::new();
        let _ = cx.within(Duration::from_secs(2)).wait_until("the peers' positions", || {
            peers = self.positions_of(cx, &active, record.as_ref())?;
            Ok(peers.len() == active.len())
        });
        let verdict = self.verdict(cx, own, record.as_ref(), &peers)?;
        let reason = match &verdict {
            Verdict::Promote { reason } => reason,
            Verdict::CatchUp { from, to, reason } => {
                // Should this fail, the peer is the one to try next.
                let caught_up = self
                    .catch_up(cx, from, *to)
                    .inspect_err(|_| drop(cx.set_score(from, Score::Preference(PRIMARY_SCORE))));
                own = caught_up.explain(format_args!("{from} has more WAL, which cannot be fetched"))?;
                reason
            }
            Verdict::Refuse { reason } => return Err(Error::attempt(format!("not promoted: {reason}"))),
        };
        cx.info(format_args!("promoting at {}, because {reason}", own.point));

        let witnesses = if active.is_empty() { others.clone() } else { active };
        let same_system = record.as_ref().filter(|record| record.system == own.system);
        let next = Record {
            term: record.as_ref().map_or(0, |record| record.term) + 1,
            node: cx.node().into(),
            system: own.system,
            timeline: self.reserve_timeline(own.point.timeline, same_system.map_or(0, |record| record.timeline))?,
            fork: own.point,
            floor: own.point,
            end: None,
            witnesses: (self.replication == Replication::Sync).then(|| witnesses.clone()),
        };
        self.write_record(cx, &next)?;
        self.configure(&[("synchronous_standby_names", self.synchronous_names(&witnesses))])?;
        self.reload()?;
        if let Some(names) = self.synchronous_names(&witnesses) {
            cx.wait_until("the new configuration", || {
                self.holds(cx, &format!("current_setting('synchronous_standby_names') = {}", literal(&names)))
            })?;
        }
        self.provide_slots(cx, &others)
            .unwrap_or_else(|error| cx.warn(format_args!("cannot create replication slots: {error}")));
        self.ask(cx, "SELECT pg_promote(wait => false)")?;
        cx.wait_until("the promotion", || self.holds(cx, "NOT pg_is_in_recovery()"))?;

        self.forget_following(cx);
        let _ = note(cx, TENDED).map(fs::remove_file);
        if matches!(&verdict, Verdict::Promote { reason } if reason == crate::election::FORCED) {
            revoke_force(cx, cx.node());
        }
        self.publish_followers(cx, &next, &[]).or(Ok(()))
    }

    /// A standby can stream from another, so the candidate need not be the one that was furthest.
    fn catch_up(&self, cx: &Context, peer: &str, goal: Point) -> Result<Position> {
        self.configure(&[
            ("primary_conninfo", Some(self.connection(cx, peer, false)?.text())),
            ("primary_slot_name", Some(String::new())),
        ])?;
        self.reload()?;
        let mut reached = self.position(cx)?.point;
        // It may take long, as long as it keeps moving.
        while reached < goal {
            let before = reached;
            cx.within(Duration::from_secs(10)).wait_until("its WAL", || {
                reached = self.position(cx)?.point;
                Ok(reached > before)
            })?;
        }
        self.rest(cx)
    }

    /// The timeline that the promotion will begin.
    ///
    /// PostgreSQL takes the first number for which it has no history file. A node that was promoted
    /// and lost before anyone followed it may have used that number, and pg_rewind could not tell the two apart.
    fn reserve_timeline(&self, own: u32, highest_used: u32) -> Result<u32> {
        let history = |timeline: u32| self.data().join(format!("pg_wal/{timeline:08X}.history"));
        for skipped in (own + 1..=highest_used).filter(|&timeline| !history(timeline).exists()) {
            self.write_owned(&history(skipped), b"1\t0/1\ta promotion that no standby followed\n")?;
        }
        Ok((own + 1..).find(|&timeline| !history(timeline).exists()).unwrap_or(own + 1))
    }

    fn provide_slots(&self, cx: &Context, nodes: &[String]) -> Result {
        let wanted = format!(
            "ARRAY[{}]::name[]",
            nodes.iter().map(|node| literal(&slot_name(node))).collect::<Vec<_>>().join(", ")
        );
        let sql = format!(
            "SELECT pg_drop_replication_slot(slot_name) FROM pg_replication_slots
                WHERE slot_name LIKE 'ocfkit\\_%' AND NOT active AND (wal_status = 'lost' OR slot_name <> \
             ALL({wanted}));
            SELECT pg_create_physical_replication_slot(name, true) FROM unnest({wanted}) name WHERE name NOT IN \
             (SELECT slot_name FROM pg_replication_slots)"
        );
        Ok(self.ask(cx, &sql).map(drop)?)
    }

    /// A standby whose node was fenced never closes its connection.
    pub fn dismiss(&self, cx: &Context, nodes: &[&str]) -> Result {
        let names: Vec<String> = nodes.iter().map(|node| literal(node)).collect();
        Ok(self
            .ask(
                cx,
                &format!(
                    "SELECT pg_terminate_backend(pid) FROM pg_stat_replication WHERE application_name = \
                     ANY(ARRAY[{}]::text[])",
                    names.join(", ")
                ),
            )
            .map(drop)?)
    }

    pub fn prepare_for_newcomer(&self, cx: &Context) -> Result {
        self.provide_slots(cx, &self.other_nodes(cx))?;
        // Before version 16, pg_rewind sees the new timeline only after a checkpoint.
        if self.holds(cx, "(pg_control_checkpoint()).redo_wal_file < left(pg_walfile_name(pg_current_wal_lsn()), 8)")? {
            self.ask(cx, "CHECKPOINT")?;
        }
        Ok(())
    }

    fn publish_followers(&self, cx: &Context, record: &Record, followers: &[String]) -> Result {
        cx.set_attribute(
            Scope::Private(cx.node()),
            &attribute(cx, "followers"),
            &format!("term={} nodes={}", record.term, followers.join(",")),
        )
    }

    /// Upkeep of the primary. While nothing changes, it runs no program.
    pub fn tend_standbys(&self, cx: &Context, snapshot: &Snapshot) -> Result {
        let others = self.other_nodes(cx);
        if others.iter().any(|node| !snapshot.usable_slots.contains(&slot_name(node))) {
            self.provide_slots(cx, &others)?;
        }
        let followers: Vec<String> = others.into_iter().filter(|node| snapshot.followers.contains(node)).collect();
        let (tended, summary) = (note(cx, TENDED)?, format!("{followers:?} {}", snapshot.synchronous_names));
        let is_fresh = tended
            .metadata()
            .and_then(|facts| facts.modified())
            .is_ok_and(|time| time.elapsed().is_ok_and(|age| age < Duration::from_secs(120)));
        if is_fresh && fs::read_to_string(&tended).is_ok_and(|old| old == summary) {
            return Ok(());
        }
        let old = self.record(cx)?;
        let mut record =
            old.clone().filter(|record| record.node == cx.node()).map_or_else(|| self.adopt(cx, old.as_ref()), Ok)?;
        let names = self.synchronous_names(&followers).filter(|_| !followers.is_empty());
        let is_in_force = names.as_ref().is_none_or(|names| *names == snapshot.synchronous_names);
        match &mut record.witnesses {
            // The record must name a standby before that can acknowledge anything.
            Some(witnesses) if !is_in_force => {
                witnesses.extend(followers.iter().filter(|node| !witnesses.contains(node)).cloned().collect::<Vec<_>>())
            }
            // It may drop one only when that no longer can, and then the floor covers what it acknowledged.
            witnesses if names.is_some() && witnesses.as_ref() != Some(&followers) && is_in_force => {
                (*witnesses, record.floor) = (Some(followers.clone()), self.current_point(cx)?)
            }
            _ => {}
        }
        if Some(&record) != old.as_ref() {
            self.write_record(cx, &record)?;
        }
        self.publish_followers(cx, &record, &followers)?;
        // An override that was not needed must not decide some later election.
        cx.members().unwrap_or_default().iter().for_each(|node| revoke_force(cx, node));
        if is_in_force {
            return Ok(fs::write(tended, summary)?);
        }
        self.configure(&[("synchronous_standby_names", names)])?;
        self.reload()
    }

    fn current_point(&self, cx: &Context) -> Result<Point> {
        let [file, lsn] =
            self.row(cx, "SELECT left(pg_walfile_name(pg_current_wal_flush_lsn()), 8), pg_current_wal_flush_lsn()")?;
        Ok(Point { timeline: u32::from_str_radix(&file, 16)?, lsn: parse_lsn(&lsn).unwrap_or(0) })
    }

    /// The record of a primary that something else promoted, such as PAF.
    fn adopt(&self, cx: &Context, old: Option<&Record>) -> Result<Record> {
        let (point, system) = (self.current_point(cx)?, self.control(cx)?.position.system);
        let (term, node) = (old.map_or(0, |old| old.term) + 1, cx.node().into());
        Ok(Record {
            term,
            node,
            system,
            timeline: point.timeline,
            fork: point,
            floor: point,
            end: None,
            witnesses: None,
        })
    }

    /// Demote. A clean shutdown first hands all WAL to the standbys that are connected.
    pub fn step_down(&self, cx: &Context) -> Result {
        self.shut_down(&cx.within(cx.remaining() * 2 / 3))?;
        if !cx.stop_follows() {
            self.withdraw_attribute(cx, "followers");
            return self.launch(cx, "").and_then(|()| self.settle_in(cx, None));
        }
        self.withdraw(cx);
        // This node will be absent from the election, so the record has to speak for it.
        let close = || {
            let control = self.control(cx)?;
            let Some(record) =
                self.record(cx)?.filter(|record| record.node == cx.node() && control.state == "shut down")
            else {
                return Ok(());
            };
            // Only the shutdown checkpoint lies beyond its own beginning.
            let end = Point { lsn: control.position.point.lsn + 1, ..control.position.point };
            self.write_record(cx, &Record { end: Some(end), ..record })
        };
        close().unwrap_or_else(|error| cx.warn(error));
        // If a new transition comes between, Pacemaker forgets a restart for changed parameters, and promotes what it finds.
        if cx.transition().is_some_and(|transition| transition.includes_us(Operation::Start)) {
            self.lower_limits(cx).unwrap_or_else(|error| cx.warn(error));
            self.launch(cx, "").and_then(|()| self.settle_in(cx, None)).or_else(|_| self.shut_down(cx))?;
        }
        Ok(())
    }

    pub fn withdraw_attribute(&self, cx: &Context, purpose: &str) {
        let brief = cx.within(Duration::from_secs(5));
        brief
            .delete_attribute(Scope::Private(cx.node()), &attribute(cx, purpose))
            .unwrap_or_else(|error| cx.warn(error));
    }

    /// Takes back what this node has told the others.
    pub fn withdraw(&self, cx: &Context) {
        self.forget_following(cx);
        self.withdraw_attribute(cx, if self.has_standby_signal() { "position" } else { "followers" });
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_node_has_a_legal_slot_of_its_own() {
        let names = ["n1", "a-b", "a.b", "A_b", "a_b", &"x".repeat(200), &"x".repeat(201)].map(slot_name);
        assert!(
            names.iter().all(|name| name.len() < 64
                && name.chars().all(|c| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '_'))
        );
        assert_eq!(names.iter().collect::<std::collections::BTreeSet<_>>().len(), names.len());
    }
}
