//! The status as a table, as JSON and as Prometheus metrics.

use anyhow::Result;
use clap::ValueEnum;

use crate::cluster::Role;
use crate::dialogue::{format_bytes, printable};
use crate::metrics;
use crate::status::{ClusterStatus, NodeStatus};

#[derive(Clone, Copy, Default, ValueEnum)]
pub enum Format {
    #[default]
    Table,
    Json,
    Prometheus,
}

pub fn render(status: &ClusterStatus, format: Format) -> Result<String> {
    Ok(match format {
        Format::Table => table(status),
        Format::Json => serde_json::to_string_pretty(status)? + "\n",
        Format::Prometheus => metrics::render(status),
    })
}

fn row(node: &NodeStatus) -> [String; 7] {
    let or_dash = |cell: Option<String>| cell.unwrap_or("-".into());
    let obstacle = node.not_promotable_because.as_ref();
    let restart = (!node.pending_restart.is_empty())
        .then(|| format!("needs a restart for {}", node.pending_restart.join(", ")));
    let remarks: Vec<String> = [
        obstacle.cloned(),
        node.note.clone().filter(|note| Some(note) != obstacle),
        restart,
    ]
    .into_iter()
    .flatten()
    .collect();
    [
        node.name.clone(),
        format!("{:?}", node.role).to_lowercase(),
        or_dash(node.version.clone()),
        or_dash(node.timeline.map(|timeline| timeline.to_string())),
        or_dash(node.replay_lag_bytes.map(format_bytes)),
        or_dash(
            node.streaming
                .then(|| if node.synchronous { "sync" } else { "async" }.into()),
        ),
        match (node.role, obstacle, remarks.join("; ")) {
            (Role::Primary, _, remarks) if remarks.is_empty() => "-".into(),
            (Role::Primary, _, remarks) => format!("- ({remarks})"),
            (_, Some(_), remarks) => format!("no: {remarks}"),
            (_, None, remarks) if remarks.is_empty() => "yes".into(),
            (_, None, remarks) => format!("yes ({remarks})"),
        },
    ]
}

fn table(status: &ClusterStatus) -> String {
    let head = [
        "NODE",
        "ROLE",
        "VERSION",
        "TIMELINE",
        "LAG",
        "STREAM",
        "PROMOTABLE",
    ]
    .map(String::from);
    let rows: Vec<[String; 7]> = [head]
        .into_iter()
        .chain(status.nodes.iter().map(row))
        .collect();
    let width = |column: usize| {
        rows.iter()
            .map(|row| row[column].chars().count())
            .max()
            .unwrap_or(0)
            + 2
    };
    let padded = |row: &[String; 7]| -> String {
        row.iter()
            .enumerate()
            .map(|(column, cell)| format!("{cell:0$}", width(column)))
            .collect()
    };
    let primary = status
        .primary
        .as_ref()
        .map_or("there is no primary".into(), |node| {
            format!("{node} is the primary")
        });
    let verdict = if status.no_loss {
        "holds"
    } else {
        "does not hold"
    };
    let mut lines = vec![
        format!(
            "{}: {primary}; replication is {}",
            status.resource, status.replication
        ),
        format!("The no-loss guarantee {verdict}: {}", status.guarantee),
        String::new(),
    ];
    lines.extend(rows.iter().map(padded));
    if !status.warnings.is_empty() {
        lines.push(String::new());
    }
    for warning in &status.warnings {
        lines.push(format!("warning: {warning}"));
    }
    lines
        .iter()
        .map(|line| printable(line.trim_end()) + "\n")
        .collect()
}
