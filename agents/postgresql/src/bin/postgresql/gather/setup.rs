//! Mistakes in the set-up, each with its fix.

use std::os::unix::fs::MetadataExt;

use ocf_sdk::election::ElectionAttributes;
use ocf_sdk::{Error, Explain, Result};

use super::{config, control, mounts};
use crate::decide::audit::{self, Setup};
use crate::model::config::Config;
use crate::node::Gather;
use crate::site::{OLDEST_VERSION, Site};
use crate::worker::UNFINISHED;

fn setup<'a>(site: Site, config: &'a Config) -> Setup<'a> {
    let has = |name: &str| site.data().join(name).exists();
    Setup {
        config,
        is_sync: site.policy().is_sync,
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
pub fn check(site: Site) -> Result {
    let parameters = site.parameters;
    let owner = site.owner()?;
    let data = site.data().display();
    refuse(site.policy().mistake.into_iter().collect())?;
    for name in [
        "pg_ctl",
        "pg_controldata",
        "psql",
        "pg_rewind",
        "pg_waldump",
    ] {
        site.program(name).check().explain("set bindir")?;
    }
    let is_empty = control::is_empty(site);
    let is_unfinished = control::is_unfinished(site);
    let is_copy_requested = || site.copy_request().is_ok_and(|request| request.is_some());
    mounts::check(site)?;
    let problem = match (site.version(), site.data().metadata()) {
        _ if (is_empty || is_unfinished) && (parameters.auto_clone || is_copy_requested()) => {
            return Ok(());
        }
        _ if is_unfinished => format!(
            "a rewind or copy was interrupted; set auto_clone=true, or restore the data and remove {}",
            parameters.keep_dir().join(UNFINISHED).display()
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
        (_, Ok(facts)) if facts.uid() != owner.uid.as_raw() => {
            format!(
                "{data} does not belong to {}; chown it, or set system_user",
                owner.name
            )
        }
        (_, Ok(facts)) if facts.mode() & 0o027 != 0 => {
            format!("{data} is open to others; chmod 700 it")
        }
        _ if !config::main_file(site)?.exists() => format!(
            "there is no {}; set pgdata to its directory and datadir to the data's",
            config::main_file(site)?.display()
        ),
        _ => return refuse(audit::dangers(&setup(site, &config::read(site)?))),
    };
    Err(Error::host(problem))
}

/// Validation is not told the size of the clone, so the cluster is asked, if there is one.
fn review_policy(site: Site) -> Result {
    let policy = site.policy();
    let is_plain = policy.never_sync.is_empty()
        && policy.never_promote.is_empty()
        && policy.sync_standbys == 1;
    let Some(Ok(nodes)) = (!is_plain).then(|| ElectionAttributes(site.cx).nodes()) else {
        return Ok(());
    };
    let fixes = policy.strangers(|name| nodes.contains(name)).into_iter();
    refuse(
        fixes
            .chain(policy.fitted(Some(nodes.len())).mistake)
            .collect(),
    )
}

/// Fails on what would break replication or durability for certain, and warns of what may.
pub fn review(site: Site) -> Result {
    review_policy(site)?;
    if site.has_fencing().is_ok_and(|has_fencing| !has_fencing) {
        site.cx.warn(site.policy().without_fencing());
    }
    let Some(version) = site.version().filter(|_| !control::is_unfinished(site)) else {
        return Ok(());
    };
    let installed = site.program("pg_ctl").arg("--version").run()?;
    let is_version =
        |word: &str| word.split(|c: char| !c.is_ascii_digit()).next() == Some(&version.to_string());
    if !installed.split([' ', '.']).any(is_version) {
        let installed = installed.trim();
        return Err(Error::host(format!(
            "the data is of PostgreSQL {version}, but bindir has {installed}; set bindir"
        )));
    }
    // The server itself resolves these two, and on the way names any line that it cannot read.
    let resolved = |name: &str| -> Result<String> {
        let postgres = site
            .program("postgres")
            .args(["-C", name, "-D"])
            .arg(&site.parameters.pgdata);
        let output = postgres.args(site.start_options()?).output()?;
        let complaint = || {
            Error::host(super::log::cause(output.stderr()).unwrap_or(output.stderr().trim().into()))
        };
        output
            .success()
            .then(|| output.stdout().trim_end_matches('\n').into())
            .ok_or_else(complaint)
    };
    let config = config::read(site)?;
    let directory = resolved("data_directory")?;
    let hba_file = resolved("hba_file")?;
    let rules = site.as_owner(|| std::fs::read(hba_file).unwrap_or_default())?;
    for advice in audit::doubts(
        &config,
        &String::from_utf8_lossy(&rules),
        site.parameters.pgport,
    ) {
        site.cx.warn(advice);
    }
    if super::source::floats(site) {
        site.cx.info("the host in primary_conninfo is no node, so it is taken for an address that follows the primary");
    }
    let mut fixes = audit::mistakes(&setup(site, &config));
    let room = site.room();
    fixes.extend(
        room.complaint()
            .filter(|_| !room.is_writable())
            .map(String::from),
    );
    if std::fs::canonicalize(&directory).ok() != site.data().canonicalize().ok() {
        fixes.push(format!(
            "set datadir={directory}, as the configuration does"
        ));
    }
    refuse(fixes)
}
