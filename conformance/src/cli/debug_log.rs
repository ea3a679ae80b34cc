//! The log that `--debug` writes to standard error.

use std::io::Write;
use std::time::{Duration, Instant};

use log::{LevelFilter, Record};
use ocfkit_source::text::printable;

/// The names of all our crates begin with this.
const OWN_CRATES: &str = "ocfkit";

pub fn enable() -> anyhow::Result<()> {
    let started_at = Instant::now();
    env_logger::Builder::new()
        .filter_module(OWN_CRATES, LevelFilter::Debug)
        .format(move |out, record| writeln!(out, "{}", format_line(started_at.elapsed(), record)))
        .try_init()
        .map_err(|error| anyhow::anyhow!("cannot start the debug log: {error}"))
}

pub fn is_enabled() -> bool {
    log::max_level() >= LevelFilter::Debug
}

fn format_line(elapsed: Duration, record: &Record) -> String {
    let crate_name = record.target().split("::").next().unwrap_or_default();
    let short_name = crate_name.strip_prefix("ocfkit_").unwrap_or(crate_name);
    let message = printable(&record.args().to_string());
    let one_line = message.replace('\n', "\\n").replace('\t', " ");
    format!("[{:8.3} {short_name}] {one_line}", elapsed.as_secs_f64())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_line_has_the_time_the_crate_and_no_control_character() {
        let record = Record::builder()
            .target("ocfkit_driver::session")
            .args(format_args!("a\nb\r\x1b[2J"))
            .build();
        let line = format_line(Duration::from_millis(1250), &record);
        assert!(line.starts_with("[   1.250 driver] a\\nb\\r"), "{line}");
        assert!(!line.contains(char::is_control), "{line:?}");
    }
}
