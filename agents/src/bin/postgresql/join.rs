//! Start: bringing the data into the cluster's history, and the server up as a standby.

use ocf_sdk::{Context, Result};

use crate::history::{Position, Record};
use crate::{Postgres, Replication};

impl Postgres {
    pub fn join(&self, cx: &Context) -> Result {
        self.note_nodes(cx)?;
        self.forget_following(cx);
        self.provide_data(cx)?;
        // Without the cluster's tools it can still be a standby; promote will insist on them.
        let record = self.record_or_claim(cx).inspect_err(|error| cx.warn(error)).unwrap_or(None);
        let listed = cx.transition().map(|transition| transition.promoted().first().map(|&node| node.to_owned()));
        let recorded = || {
            record
                .as_ref()
                .filter(|record| self.followers(cx, record).is_ok_and(|list| list.is_some()))
                .map(|record| record.node.clone())
        };
        let was_primary = record.as_ref().is_some_and(|record| record.node == cx.node());
        let Some((primary, record)) = listed.unwrap_or_else(recorded).filter(|node| node != cx.node()).zip(record)
        else {
            if was_primary {
                self.lower_limits(cx).unwrap_or_else(|error| cx.warn(error));
            }
            self.launch(cx, "")?;
            return self.settle_in(cx, None);
        };
        if !self.needs_source() {
            let launched = self.launch(cx, "").and_then(|()| self.rest(cx));
            // A server that has gone past the fork may refuse even to start.
            let own = launched
                .clone()
                .or_else(|error| self.control(cx).map(|control| control.position).map_err(|_| error))?;
            let is_certain = self.has_diverged(&record, own.point);
            let is_behind = own.point.timeline < if launched.is_ok() { record.fork.timeline } else { record.timeline };
            if own.system != record.system || !(is_certain || is_behind) {
                return launched.and_then(|_| self.settle_in(cx, Some(&primary)));
            }
            let source = self.connection(cx, &primary, true)?;
            self.shut_down(cx)?;
            self.rewind(cx, &source, is_certain)?;
        }
        self.launch(cx, &self.connection(cx, &primary, false)?.text())?;
        self.settle_in(cx, Some(&primary))
    }

    /// As with PAF, the first primary is the one that was last shut down cleanly as a primary.
    fn record_or_claim(&self, cx: &Context) -> Result<Option<Record>> {
        if let Some(record) = self.record(cx)? {
            return Ok(Some(record));
        }
        let control = self.control(cx)?;
        let Position { system, point } = control.position;
        let first = Record {
            term: 0,
            node: cx.node().into(),
            system,
            timeline: point.timeline,
            fork: point,
            floor: point,
            end: None,
            witnesses: None,
        };
        (control.state == "shut down").then(|| self.write_record(cx, &first).map(|()| first)).transpose()
    }

    /// Tidies up what the server kept from its time as a primary, and has it follow the present one.
    pub fn settle_in(&self, cx: &Context, primary: Option<&str>) -> Result {
        let drop_slots = r"SELECT pg_drop_replication_slot(slot_name) FROM pg_replication_slots
            WHERE slot_name LIKE 'ocfkit\_%' AND NOT active";
        self.ask(cx, drop_slots)?;
        self.note_consistent();
        let defaults = [
            ("max_slot_wal_keep_size", format!("{}MB", self.wal_retention)),
            ("wal_keep_size", format!("{}MB", self.wal_retention / 8)),
            ("wal_retrieve_retry_interval", "1s".into()),
            // A shutdown waits this long for a standby that has gone, and a minute is most of a stop's time.
            ("wal_sender_timeout", "15s".into()),
            ("synchronous_commit", "on".into()),
        ];
        let theirs = self.administrators(cx, defaults.each_ref().map(|(name, _)| *name))?;
        let is_needed = |name: &str, theirs: &str| match name {
            "synchronous_commit" => self.replication == Replication::Sync && !theirs.starts_with("remote_"),
            _ => theirs.is_empty(),
        };
        let changes: Vec<_> = defaults
            .into_iter()
            .zip(theirs)
            .map(|((name, value), theirs)| (name, is_needed(name, &theirs).then_some(value)))
            .collect();
        self.configure(&changes)?;
        primary.map_or_else(|| self.reload(), |primary| self.follow(cx, primary))
    }
}
