//! Starting the repair worker, and ending it.

use std::path::PathBuf;

use ocf_sdk::Result;
use ocfkit_pg_core::decide::sync_names::{self, COPY_PREFIX};
use ocfkit_pg_core::model::config::Config;
use ocfkit_pg_core::model::{PromotionRecord, RepairKind, RepairState, recorded_wal_dir};

use super::{archive, files, launch};
use crate::conninfo;
use crate::gather::source::{self, ConnectionTarget};
use crate::gather::{config, control, mounts, notes};
use crate::local_node::LocalNode;
use crate::paths::{REPAIR_LOG, UNFINISHED_MARKER};
use crate::worker::job::RepairJob;

/// The settings that name a file which belongs to this node.
const FILE_SETTINGS: [&str; 6] = [
    "hba_file",
    "ident_file",
    "ssl_cert_file",
    "ssl_key_file",
    "ssl_ca_file",
    "ssl_crl_file",
];

pub fn begin(local: LocalNode, kind: RepairKind, source: &PromotionRecord) -> Result {
    mounts::check(local)?;
    let config = config::read(local)?;
    let mut target = source::peer_target(local, &config, &source.node, true)?;
    target.options.insert(
        "application_name".into(),
        format!("{COPY_PREFIX}{}", sync_names::copy_name(local.cx.node())),
    );
    target.options.insert("dbname".into(), "postgres".into());
    files::store_password(local, &target)?;
    if control::is_empty(local) {
        files::prepare_data_dir(local)?;
    } else if !control::is_unfinished(local) {
        launch::note_layout(local, &config)?;
    }
    let job = describe_job(local, kind, source, &config, &target)?;
    end(local)?;
    archive::stop_pushing(local)?;
    // A job that is over at once has its outcome in the log.
    let started = local.repair_process(&serde_json::to_string(&job)?)?.start();
    let is_over = || {
        notes::last_worker_message(local)
            .is_some_and(|state| !matches!(state, RepairState::Running(_)))
    };
    if started.is_err() && is_over() {
        return Ok(());
    }
    started
}

fn describe_job(
    local: LocalNode,
    kind: RepairKind,
    source: &PromotionRecord,
    config: &Config,
    target: &ConnectionTarget,
) -> Result<RepairJob> {
    let named_files = FILE_SETTINGS
        .into_iter()
        .filter_map(|name| config.value(name))
        .map(|path| local.data_dir().join(path));
    let relative_to_data = |path: PathBuf| Some(path.strip_prefix(local.data_dir()).ok()?.into());
    let log_dir = local
        .data_dir()
        .join(config.value("log_directory").unwrap_or("log"));
    let own_files = config.files.iter().cloned().chain(named_files);
    Ok(RepairJob {
        kind,
        user: local.parameters.system_user.clone(),
        bindir: local.bindir(),
        data_dir: local.data_dir().into(),
        keep_dir: files::keep_dir(local)?,
        conninfo: conninfo::text(&target.options),
        clone_command: local.parameters.clone_command.clone(),
        system: source.system,
        timeline: source.timeline,
        sources_wal_dir: recorded_wal_dir(source).map(PathBuf::from),
        server_options: [
            vec![
                "-D".into(),
                local.parameters.pgdata.to_string_lossy().into(),
            ],
            local.start_options()?,
        ]
        .concat(),
        log_dir: relative_to_data(log_dir),
        own_files: own_files.filter_map(relative_to_data).collect(),
    })
}

pub fn end(local: LocalNode) -> Result {
    let worker = local.repair_process("")?;
    let marker = local.parameters.keep_dir().join(UNFINISHED_MARKER);
    // A rewind that is cut short leaves nothing to start from.
    let is_rewinding = || {
        local
            .as_owner(|| std::fs::read_to_string(&marker).is_ok_and(|text| text.contains("rewind")))
    };
    let _ = local
        .cx
        .within(local.cx.remaining() / 2)
        .wait_until("", || Ok(worker.pid()?.is_none() || !is_rewinding()?));
    worker.stop()?;
    let _ = std::fs::remove_file(local.state_file(REPAIR_LOG)?);
    Ok(())
}
