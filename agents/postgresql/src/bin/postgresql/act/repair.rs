//! Setting the worker going, and ending it.

use std::path::PathBuf;

use ocf_sdk::Result;

use super::files;
use crate::decide::sync_names::{self, COPY_PREFIX};
use crate::gather::{config, control, mounts, notes, source};
use crate::model::{Record, Repair, RepairKind, conninfo, wal_dir_of};
use crate::site::Site;
use crate::worker::{Job, UNFINISHED};

pub fn begin(site: Site, kind: RepairKind, source: &Record) -> Result {
    mounts::check(site)?;
    let config = config::read(site)?;
    let mut way = source::way(site, &config, &source.node, true)?;
    way.options.insert(
        "application_name".into(),
        format!("{COPY_PREFIX}{}", sync_names::copy(site.cx.node())),
    );
    way.options.insert("dbname".into(), "postgres".into());
    files::store_password(site, &way)?;
    if control::is_empty(site) {
        files::prepare_data_dir(site)?;
    } else if !control::is_unfinished(site) {
        super::launch::note_layout(site, &config)?;
    }
    let named = [
        "hba_file",
        "ident_file",
        "ssl_cert_file",
        "ssl_key_file",
        "ssl_ca_file",
        "ssl_crl_file",
    ];
    let named = named
        .into_iter()
        .filter_map(|name| config.value(name))
        .map(|path| site.data().join(path));
    let inside = |path: PathBuf| Some(path.strip_prefix(site.data()).ok()?.into());
    let job = Job {
        kind,
        user: site.parameters.system_user.clone(),
        bindir: site.bindir(),
        data: site.data().into(),
        keep: files::keep_dir(site)?,
        conninfo: conninfo::text(&way.options),
        clone_command: site.parameters.clone_command.clone(),
        system: source.system,
        timeline: source.timeline,
        sources_wal_dir: wal_dir_of(source).map(PathBuf::from),
        server_options: [
            vec!["-D".into(), site.parameters.pgdata.to_string_lossy().into()],
            site.start_options()?,
        ]
        .concat(),
        log_dir: inside(
            site.data()
                .join(config.value("log_directory").unwrap_or("log")),
        ),
        own_files: config
            .files
            .iter()
            .cloned()
            .chain(named)
            .filter_map(inside)
            .collect(),
    };
    end(site)?;
    super::archive::stop_pushing(site)?;
    // A job that is over at once has its outcome in the log.
    let started = site.worker(&serde_json::to_string(&job)?)?.start();
    started.or_else(|error| {
        if notes::last_news(site).is_some_and(|it| !matches!(it, Repair::Running(_))) {
            Ok(())
        } else {
            Err(error)
        }
    })
}

pub fn end(site: Site) -> Result {
    let worker = site.worker("")?;
    let marker = site.parameters.keep_dir().join(UNFINISHED);
    // A rewind that is cut short leaves nothing to start from.
    let is_rewinding = || {
        site.as_owner(|| std::fs::read_to_string(&marker).is_ok_and(|text| text.contains("rewind")))
    };
    let _ = site
        .cx
        .within(site.cx.remaining() / 2)
        .wait_until("", || Ok(worker.pid()?.is_none() || !is_rewinding()?));
    worker.stop()?;
    let _ = std::fs::remove_file(site.note("repair")?);
    Ok(())
}
