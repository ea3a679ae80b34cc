//! Telling the operator what a change would cost, and asking.

use std::io::{IsTerminal, Write};

use anyhow::{Result, ensure};
use clap::Args;

#[derive(Args)]
pub struct Confirmation {
    /// Go ahead without asking
    #[arg(short, long)]
    yes: bool,
    /// Only check, and say what it would cost
    #[arg(short = 'n', long, conflicts_with = "yes")]
    dry_run: bool,
}

/// Text from servers and nodes must not steer the terminal.
pub fn printable(text: &str) -> String {
    text.replace(char::is_control, " ")
}

pub fn say(line: &str) {
    // The work goes on if nobody reads.
    let _ = writeln!(std::io::stdout(), "{}", printable(line));
}

pub fn format_bytes(count: u64) -> String {
    let unit = ["kB", "MB", "GB", "TB"]
        .into_iter()
        .zip(1..)
        .filter(|(_, power)| count >> (10 * power) > 0)
        .last();
    unit.map_or(format!("{count} B"), |(name, power)| {
        format!("{:.1} {name}", count as f64 / 1024_f64.powi(power))
    })
}

impl Confirmation {
    /// Whether to go ahead. The operator may take a while to answer, so the plan is then checked
    /// again.
    pub fn ask<T>(
        &self,
        plan: &str,
        costs: &[String],
        check: impl FnOnce() -> Result<T>,
    ) -> Result<bool> {
        say(plan);
        for cost in costs {
            say(&format!("  - {cost}"));
        }
        if self.yes || self.dry_run {
            return Ok(self.yes);
        }
        ensure!(
            std::io::stdin().is_terminal(),
            "nothing was changed; to go ahead, add --yes"
        );
        eprint!("Go ahead? [y/N] ");
        let mut answer = String::new();
        std::io::stdin().read_line(&mut answer)?;
        ensure!(
            matches!(&*answer.trim().to_lowercase(), "y" | "yes"),
            "nothing was changed"
        );
        check().map(|_| true)
    }
}
