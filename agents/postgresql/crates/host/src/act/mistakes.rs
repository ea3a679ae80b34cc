//! Reloading in spite of a mistake in the administrator's files.
//!
//! With one line that it cannot read, the server applies nothing. A standby could then neither stop
//! streaming for an election nor follow the new primary, and a restart would fail.

use std::fs;
use std::time::Duration;

use ocf_sdk::{Error, Result};
use ocfkit_pg_core::model::config::DISABLED;

use super::signals;
use crate::file_io::write_durably;
use crate::gather::mistakes::{self, Mistake};
use crate::local_node::LocalNode;

/// The server names unknown settings only once the syntax is right.
const ROUNDS: usize = 3;
const PATIENCE: Duration = Duration::from_secs(1);

pub fn reload(local: LocalNode) -> Result {
    disable_blocking_lines(local).unwrap_or_else(|error| local.cx.warn(error));
    signals::reload(local)
}

fn disable_blocking_lines(local: LocalNode) -> Result {
    for _ in 0..ROUNDS {
        // A server that is yet to open has only just read its files.
        let brief = local.cx.within(PATIENCE);
        let found = mistakes::in_settings(local.with_context(&brief)).unwrap_or_default();
        let blocking: Vec<Mistake> = found.into_iter().filter(Mistake::blocks_reload).collect();
        if blocking.is_empty() {
            break;
        }
        for mistake in &blocking {
            local.cx.warn(format_args!(
                "disabling a line that blocks every reload: {}",
                mistake.describe()
            ));
            local.as_owner(|| disable(mistake))??;
        }
    }
    Ok(())
}

fn disable(mistake: &Mistake) -> Result {
    let path = mistake.file.canonicalize()?;
    let text = fs::read(&path)?;
    let permissions = path.metadata()?.permissions();
    let mut lines: Vec<Vec<u8>> = text
        .split_inclusive(|&byte| byte == b'\n')
        .map(Vec::from)
        .collect();
    let Some(line) = mistake
        .line
        .checked_sub(1)
        .and_then(|index| lines.get_mut(index))
    else {
        return Err(Error::attempt(format!(
            "{} has no line {}",
            path.display(),
            mistake.line
        )));
    };
    if !line.starts_with(DISABLED.as_bytes()) {
        line.splice(..0, DISABLED.bytes());
        write_durably(&path, &lines.concat())?;
        fs::set_permissions(&path, permissions)?;
    }
    Ok(())
}
