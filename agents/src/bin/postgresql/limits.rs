//! The settings that a standby must have at least as high as the primary had.
//!
//! Every server starts as a standby, so without help these could never be lowered, and raising them would stall replay.

use ocf_sdk::{Context, Explain, Result};

use crate::Postgres;
use crate::server::Control;

/// Each setting, with its name in the output of pg_controldata.
pub const LIMITS: [(&str, &str); 5] = [
    ("max_connections", "max_connections"),
    ("max_worker_processes", "max_worker_processes"),
    ("max_wal_senders", "max_wal_senders"),
    ("max_prepared_transactions", "max_prepared_xacts"),
    ("max_locks_per_transaction", "max_locks_per_xact"),
];

/// The settings that are too low, each as `name=needed`.
fn shortfalls(control: &Control, values: impl IntoIterator<Item = Option<u32>>) -> Vec<String> {
    let all = LIMITS.iter().zip(control.limits).zip(values);
    all.filter(|((_, needed), value)| value.is_some_and(|value| value < *needed))
        .map(|(((name, _), needed), _)| format!("{name}={needed}"))
        .collect()
}

impl Postgres {
    /// What the configuration lacks for a start as a standby. A configuration that cannot be read lacks nothing.
    pub fn configured_shortfalls(&self, cx: &Context, control: &Control) -> Vec<String> {
        let values = std::thread::scope(|scope| {
            let asking = LIMITS.map(|(name, _)| scope.spawn(move || self.setting(cx, name).ok()?.parse().ok()));
            asking.map(|thread| thread.join().ok().flatten())
        });
        shortfalls(control, values)
    }

    /// What the running server lacks to go on replaying.
    pub fn running_shortfalls(&self, cx: &Context) -> Result<Vec<String>> {
        let settings = LIMITS.map(|(name, _)| format!("current_setting('{name}')"));
        let values = self.ask(cx, &format!("SELECT {}", settings.join(", ")))?;
        Ok(shortfalls(&self.control(cx)?, values.iter().map(|value| value.parse().ok())))
    }

    /// Has the last primary write lower limits to its WAL, in single-user mode, where no client can reach it.
    pub fn lower_limits(&self, cx: &Context) -> Result {
        let control = self.control(cx)?;
        if control.state != "shut down"
            || self.has_standby_signal()
            || self.configured_shortfalls(cx, &control).is_empty()
        {
            return Ok(());
        }
        cx.info("recording the lowered limits");
        let command = self.program(cx, "postgres").args(["--single", "-D"]).arg(&self.pgdata);
        command.args(self.start_options()?).arg("postgres").run().map(drop).explain("cannot record the lowered limits")
    }
}
