//! Where the background processes begin.

use std::ffi::OsString;
use std::fs;
use std::process::ExitCode;

use ocf_sdk::Result;
use ocfkit_pg_core::model::{RepairKind, RepairState};
use rustix::fs::Mode;

use super::job::RepairJob;
use super::outcome::{RepairResult, report_progress, report_state};
use super::push::PushJob;
use super::{copy, rewind};
use crate::account::Account;
use crate::file_io::write_durably;
use crate::local_node::{PUSH_FLAG, REPAIR_FLAG};
use crate::volumes;

/// Does the job of a background process, if that is what this program was started as.
pub fn run_if_requested() -> Option<ExitCode> {
    let arguments: Vec<OsString> = std::env::args_os().collect();
    let [_, flag, job] = &arguments[..] else {
        return None;
    };
    if flag == REPAIR_FLAG {
        report_state(match repair(&job.to_string_lossy()) {
            Ok(()) => RepairState::Done,
            Err(failure) => RepairState::Failed(failure.kind, failure.reason),
        });
    } else if flag == PUSH_FLAG {
        if let Err(error) = archive_spool(&job.to_string_lossy()) {
            println!("{error}");
        }
    } else {
        return None;
    }
    Some(ExitCode::SUCCESS)
}

fn become_owner(user: &str) -> Result {
    Account::look_up(user)?.switch_to()?;
    rustix::process::umask(Mode::from_raw_mode(0o077));
    Ok(())
}

fn repair(job: &str) -> RepairResult {
    let job: RepairJob = serde_json::from_str(job)?;
    become_owner(&job.user)?;
    volumes::remove_empty_lost_and_found(&job.data_dir);
    match job.kind {
        RepairKind::Rewind => rewind::rewind(&job),
        RepairKind::Copy => copy::copy(&job),
        RepairKind::Recover => recover(&job),
    }
}

/// Finishes crash recovery in single-user mode, which no client can reach.
fn recover(job: &RepairJob) -> RepairResult {
    let signal = job.data_dir.join("standby.signal");
    report_progress("in single-user mode");
    let _ = fs::remove_file(&signal);
    let mut postgres = job.program("postgres");
    postgres
        .arg("--single")
        .args(&job.server_options)
        .arg("postgres");
    let output = job.run(&mut postgres);
    write_durably(&signal, b"")?;
    output?.checked()?;
    Ok(())
}

fn archive_spool(job: &str) -> Result {
    let job: PushJob = serde_json::from_str(job)?;
    become_owner(&job.user)?;
    std::env::set_current_dir(&job.data_dir)?;
    for file in &job.files {
        if let Err(error) = job.archive_and_remove(file) {
            println!("{error}");
        }
    }
    Ok(())
}
