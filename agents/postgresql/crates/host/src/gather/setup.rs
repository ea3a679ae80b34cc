//! Mistakes in the set-up, each with its fix.

use std::os::unix::fs::MetadataExt;

use ocf_sdk::{Error, Explain, Result};
use ocfkit_pg_core::decide::audit::{self, Setup};
use ocfkit_pg_core::model::config::Config;
use ocfkit_pg_core::node::Gather;

use super::{config, control, log, mounts, source};
use crate::local_node::{LocalNode, OLDEST_VERSION};
use crate::paths::UNFINISHED_MARKER;

fn setup<'a>(local: LocalNode, config: &'a Config) -> Setup<'a> {
    let has = |name: &str| local.data_dir().join(name).exists();
    Setup {
        config,
        is_sync: local.policy().is_sync,
        has_recovery_signal: has("recovery.signal"),
        has_standby_signal: has("standby.signal"),
        has_recovery_conf: has("recovery.conf"),
    }
}

fn refuse(fixes: Vec<String>) -> Result {
    if fixes.is_empty() {
        Ok(())
    } else {
        Err(Error::host(fixes.join("; ")))
    }
}

/// What rules out a start.
pub fn check(local: LocalNode) -> Result {
    let parameters = local.parameters;
    let owner = local.owner()?;
    let data = local.data_dir().display();
    refuse(local.policy().mistake.into_iter().collect())?;
    for name in [
        "pg_ctl",
        "pg_controldata",
        "psql",
        "pg_rewind",
        "pg_waldump",
    ] {
        local.program(name).check().explain("set bindir")?;
    }
    let is_empty = control::is_empty(local);
    let is_unfinished = control::is_unfinished(local);
    let is_copy_requested = || local.copy_request().is_ok_and(|request| request.is_some());
    mounts::check(local)?;
    let problem = match (local.version(), local.data_dir().metadata()) {
        _ if (is_empty || is_unfinished) && (parameters.auto_clone || is_copy_requested()) => {
            return Ok(());
        }
        _ if is_unfinished => format!(
            "a rewind or copy was interrupted; set auto_clone=true, or restore the data and remove {}",
            parameters.keep_dir().join(UNFINISHED_MARKER).display()
        ),
        _ if is_empty => {
            format!(
                "{data} is empty; run initdb on the first node, and set auto_clone=true for the others"
            )
        }
        (None, _) => format!("{data} is no data directory; set pgdata, and datadir if they differ"),
        (Some(version), _) if version < OLDEST_VERSION => {
            format!("{data} is of PostgreSQL {version}; upgrade to {OLDEST_VERSION} or later")
        }
        (_, Ok(metadata)) if metadata.uid() != owner.uid.as_raw() => {
            format!(
                "{data} does not belong to {}; chown it, or set system_user",
                owner.name
            )
        }
        (_, Ok(metadata)) if metadata.mode() & 0o027 != 0 => {
            format!("{data} is open to others; chmod 700 it")
        }
        _ if !config::main_file(local)?.exists() => format!(
            "there is no {}; set pgdata to its directory and datadir to the data's",
            config::main_file(local)?.display()
        ),
        _ => return refuse(audit::dangers(&setup(local, &config::read(local)?))),
    };
    Err(Error::host(problem))
}

/// Validation is not told the size of the clone, so the cluster is asked, if there is one.
fn review_policy(local: LocalNode) -> Result {
    let policy = local.policy();
    let is_plain = policy.never_sync.is_empty()
        && policy.never_promote.is_empty()
        && policy.sync_standbys == 1;
    if is_plain {
        return Ok(());
    }
    let Ok(nodes) = local.cx.all_nodes() else {
        return Ok(());
    };
    let mut fixes = policy.unknown_node_complaints(|name| nodes.contains(name));
    fixes.extend(policy.fit_to_cluster(Some(nodes.len())).mistake);
    refuse(fixes)
}

/// Fails on what would break replication or durability for certain, and warns of what may.
pub fn review(local: LocalNode) -> Result {
    review_policy(local)?;
    if local.has_fencing().is_ok_and(|has_fencing| !has_fencing) {
        local.cx.warn(local.policy().no_fencing_warning());
    }
    let Some(version) = local.version().filter(|_| !control::is_unfinished(local)) else {
        return Ok(());
    };
    check_installed_version(local, version)?;
    let config = config::read(local)?;
    let directory = resolve_setting(local, "data_directory")?;
    let hba_file = resolve_setting(local, "hba_file")?;
    let rules = local.as_owner(|| std::fs::read(hba_file).unwrap_or_default())?;
    for advice in audit::connection_advice(
        &config,
        &String::from_utf8_lossy(&rules),
        local.parameters.pgport,
    ) {
        local.cx.warn(advice);
    }
    if source::uses_floating_address(local) {
        local.cx.info("the host in primary_conninfo is no node, so it is taken for an address that follows the primary");
    }
    let mut fixes = audit::mistakes(&setup(local, &config));
    fixes.extend(local.free_space().write_error().map(String::from));
    if std::fs::canonicalize(&directory).ok() != local.data_dir().canonicalize().ok() {
        fixes.push(format!(
            "set datadir={directory}, as the configuration does"
        ));
    }
    refuse(fixes)
}

fn check_installed_version(local: LocalNode, version: u32) -> Result {
    let installed = local.program("pg_ctl").arg("--version").run()?;
    let is_version =
        |word: &str| word.split(|c: char| !c.is_ascii_digit()).next() == Some(&version.to_string());
    if !installed.split([' ', '.']).any(is_version) {
        let installed = installed.trim();
        return Err(Error::host(format!(
            "the data is of PostgreSQL {version}, but bindir has {installed}; set bindir"
        )));
    }
    Ok(())
}

/// Has the server itself resolve a setting. On the way it names any line that it cannot read.
fn resolve_setting(local: LocalNode, name: &str) -> Result<String> {
    let postgres = local
        .program("postgres")
        .args(["-C", name, "-D"])
        .arg(&local.parameters.pgdata);
    let output = postgres.args(local.start_options()?).output()?;
    if !output.success() {
        let cause = log::cause(output.stderr()).unwrap_or(output.stderr().trim().into());
        return Err(Error::host(cause));
    }
    Ok(output.stdout().trim_end_matches('\n').into())
}
