//! The logs of the nodes: reading them, and saving them for the user.

use std::fs::{self, File};
use std::io::{BufRead, BufReader, BufWriter, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use anyhow::Result;
use ocfkit_ocf::secrets::Secrets;

use crate::cluster::Cluster;
use crate::layout::{COROSYNC_CONF, NODE_DIR, log_dir, run};

const MAX_SERVICE_LOGS: usize = 100;
const MAX_SERVICE_LOG_BYTES: usize = 4 << 20;

impl Cluster {
    /// A node's log directory, as this process sees it.
    fn host_log_dir(&self, node: &str) -> PathBuf {
        self.host.shared_dir().join("logs").join(node)
    }

    /// How many times Pacemaker has given up fencing a node.
    pub fn count_abandoned_fencings(&self) -> usize {
        let mut count = 0;
        for node in self.member_names() {
            let log = fs::read(self.host_log_dir(&node).join("pacemaker.log")).unwrap_or_default();
            count += String::from_utf8_lossy(&log)
                .lines()
                .filter(|line| line.contains("to fence") && line.contains("giving up"))
                .count();
        }
        count
    }

    /// Copies every member's logs to a new directory.
    pub fn save_logs(&mut self, destination: &Path, secrets: &Secrets) -> Result<()> {
        for node in self.member_names() {
            // A node that is too broken for this must not cost the cluster's logs too.
            let _ = self.collect_service_logs(&node);
            let node_dir = destination.join(&node);
            fs::create_dir_all(&node_dir)?;
            for entry in self.host_log_dir(&node).read_dir()?.flatten() {
                if entry.file_type().is_ok_and(|kind| kind.is_file()) {
                    copy_masked(&entry.path(), &node_dir.join(entry.file_name()), secrets)?;
                }
            }
        }
        Ok(())
    }

    /// Copies the ends of the services' log files into the node's log directory.
    /// A node without power is booted for that moment.
    fn collect_service_logs(&mut self, node: &str) -> Result<()> {
        let script = format!(
            "find /var/log /var/lib {NODE_DIR} -type f -newer {COROSYNC_CONF} \
             \\( -name '*.log' -o -path '*/log/*' \\) 2>/dev/null | \
             head -n {MAX_SERVICE_LOGS} | \
             while read -r log; do tail -c {MAX_SERVICE_LOG_BYTES} \"$log\" \
             >\"$0/$(printf %s \"${{log#/}}\" | tr / _)\"; done"
        );
        let was_on = self.is_on(node);
        if !was_on {
            self.boot_node(self.node_index(node)?)?;
        }
        let logs = log_dir(node);
        let args = ["-c", &script, &logs.to_string_lossy()];
        let collected = run(self.sandbox(node)?, "sh", &args);
        if !was_on {
            self.power_off(&[node.into()])?;
        }
        collected?;
        Ok(())
    }
}

/// Pacemaker logs the whole CIB, with its passwords. Only the owner may read the copy, since it
/// may hold secrets that ocfkit does not know.
fn copy_masked(from: &Path, to: &Path, secrets: &Secrets) -> Result<()> {
    let file = File::options()
        .write(true)
        .create_new(true)
        .mode(0o600)
        .open(to)?;
    let mut copy = BufWriter::new(file);
    for line in BufReader::new(File::open(from)?).split(b'\n') {
        writeln!(copy, "{}", secrets.mask(&String::from_utf8_lossy(&line?)))?;
    }
    Ok(copy.flush()?)
}
