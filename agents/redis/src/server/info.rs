//! The server's answer to INFO.

use std::collections::HashMap;
use std::time::Duration;

use crate::config::NOBODY_PORT;

pub struct Info {
    fields: HashMap<String, String>,
}

impl Info {
    pub fn parse(text: &str) -> Self {
        let fields = text
            .lines()
            .filter_map(|line| line.split_once(':'))
            .map(|(name, value)| (name.into(), value.into()))
            .collect();
        Self { fields }
    }

    fn text(&self, name: &str) -> &str {
        self.fields.get(name).map_or("", String::as_str)
    }

    fn number(&self, name: &str) -> u64 {
        self.text(name).parse().unwrap_or(0)
    }

    pub fn is_primary(&self) -> bool {
        self.text("role") == "master"
    }

    pub fn is_linked(&self) -> bool {
        self.text("master_link_status") == "up"
    }

    /// Whether it has been told to follow a node, and does not receive from it.
    pub fn is_trying_to_link(&self) -> bool {
        self.number("master_port") != u64::from(NOBODY_PORT) && !self.is_linked()
    }

    /// For how long a linked replica has heard nothing from its primary.
    pub fn silence(&self) -> Duration {
        Duration::from_secs(self.number("master_last_io_seconds_ago"))
    }

    /// The highest offset that a replica has acknowledged.
    pub fn furthest_replica(&self) -> Option<u64> {
        (0..self.number("connected_slaves"))
            .filter_map(|index| self.online_replica_offset(index))
            .max()
    }

    fn online_replica_offset(&self, index: u64) -> Option<u64> {
        let description = self.text(&format!("slave{index}"));
        if !description.contains("state=online") {
            return None;
        }
        description
            .split(',')
            .find_map(|item| item.strip_prefix("offset=")?.parse().ok())
    }

    pub fn has_failed_to_save(&self) -> bool {
        self.text("rdb_last_bgsave_status") == "err" || self.text("aof_last_write_status") == "err"
    }

    pub fn is_loading(&self) -> bool {
        self.number("loading") + self.number("async_loading") > 0
    }

    /// The bytes that the offset includes, and that are not in the append-only file yet.
    pub fn aof_buffer_bytes(&self) -> u64 {
        self.number("aof_buffer_length")
    }

    pub fn has_aof(&self) -> bool {
        self.number("aof_enabled") > 0
    }

    /// Whether a rewrite of the append-only file is running, or about to.
    pub fn is_rewriting_aof(&self) -> bool {
        self.number("aof_rewrite_in_progress") + self.number("aof_rewrite_scheduled") > 0
    }

    pub fn run_id(&self) -> &str {
        self.text("run_id")
    }

    pub fn replication_id(&self) -> &str {
        self.text("master_replid")
    }

    pub fn offset(&self) -> u64 {
        self.number("master_repl_offset")
    }

    /// The keyspace section has a field such as `db0` for each database that is not empty.
    pub fn has_keys(&self) -> bool {
        let mut numbers = self
            .fields
            .keys()
            .filter_map(|name| name.strip_prefix("db"));
        numbers.any(|number| number.parse::<u32>().is_ok())
    }

    /// A replica resets only its own offset when it begins a full sync.
    pub fn has_begun_full_sync(&self) -> bool {
        !self.is_primary() && self.offset() > 1 && self.number("slave_repl_offset") <= 1
    }
}
