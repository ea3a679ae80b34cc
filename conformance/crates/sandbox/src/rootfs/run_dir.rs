//! /run: the host's directories without its sockets and pid files, or what a boot leaves there.

use std::fs;
use std::os::unix::fs::{MetadataExt, chown};
use std::path::{Path, PathBuf};

use anyhow::Result;
use walkdir::WalkDir;

use crate::{files, systemd, users};

/// A directory to make under /run.
pub struct RunSubdir {
    path: PathBuf,
    mode: u32,
    owner: Option<u32>,
    group: Option<u32>,
}

/// The directories that the host has in /run, and those that it would make at boot.
pub fn list_host_subdirs() -> Vec<RunSubdir> {
    let mut subdirs = Vec::new();
    let walk = WalkDir::new("/run")
        .min_depth(1)
        .max_depth(2)
        .same_file_system(true);
    for entry in walk.into_iter().flatten() {
        if entry.file_type().is_dir()
            && let Ok(metadata) = fs::metadata(entry.path())
        {
            subdirs.push(RunSubdir {
                path: entry.into_path(),
                mode: metadata.mode(),
                owner: Some(metadata.uid()),
                group: Some(metadata.gid()),
            });
        }
    }
    subdirs.extend(subdirs_made_at_boot());
    // Programs take these as proof that systemd and udev are running.
    subdirs
        .retain(|dir| !dir.path.starts_with("/run/systemd") && !dir.path.starts_with("/run/udev"));
    subdirs
}

fn subdirs_made_at_boot() -> Vec<RunSubdir> {
    // Pacemaker itself makes the agents' state directory.
    let mut tmpfiles = String::from("d /run/lock 1777\nd /run/resource-agents 1755\n");
    for dir in ["/usr/lib/tmpfiles.d", "/etc/tmpfiles.d"] {
        for file in files::readable_entries(dir) {
            tmpfiles += &fs::read_to_string(file.path()).unwrap_or_default();
            tmpfiles.push('\n');
        }
    }
    tmpfiles.lines().filter_map(parse_tmpfiles_line).collect()
}

/// `None` unless the line makes a directory under /run.
fn parse_tmpfiles_line(line: &str) -> Option<RunSubdir> {
    let mut fields = line.split_whitespace();
    let line_type = fields.next()?;
    let path = fields.next()?;
    let path = path.strip_prefix("/var").unwrap_or(path);
    if !line_type.starts_with(['d', 'D']) || !path.starts_with("/run/") {
        return None;
    }
    let mode = fields
        .next()
        .and_then(|mode| u32::from_str_radix(mode, 8).ok());
    let owner = fields
        .next()
        .and_then(users::find_user)
        .map(|user| user.uid);
    let group = fields.next().and_then(users::group_id);
    Some(RunSubdir {
        path: path.into(),
        mode: mode.unwrap_or(0o755),
        owner,
        group,
    })
}

pub fn populate(root: &Path, subdirs: &[RunSubdir]) {
    for dir in subdirs {
        let path = files::under_root(root, &dir.path);
        let _ = files::make_dir(&path, dir.mode);
        // With one mapped user, other owners do not exist.
        let _ = chown(&path, dir.owner, dir.group);
    }
}

/// Leaves what a boot would. A systemd that is running keeps its own state.
pub fn reset(has_systemd: bool) -> Result<()> {
    let mut volatile_dirs = vec!["/run", "/dev/shm"];
    if has_systemd {
        volatile_dirs.push(systemd::RUNTIME_UNITS);
    }
    for dir in volatile_dirs {
        for entry in fs::read_dir(dir)?.flatten() {
            let path = entry.path();
            if has_systemd && systemd::is_own_state(&path) {
                continue;
            }
            // What cannot go is a host directory that the agent itself lives in.
            let _ = files::remove(&path);
        }
    }
    populate("/".as_ref(), &subdirs_made_at_boot());
    Ok(())
}
