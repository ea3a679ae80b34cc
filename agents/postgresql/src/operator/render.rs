//! The status as a table, as JSON and as Prometheus metrics.

use anyhow::Result;
use clap::ValueEnum;

use crate::cluster::Role;
use crate::dialogue::{bytes, printable};
use crate::status::{Member, Status};

#[derive(Clone, Copy, Default, ValueEnum)]
pub enum Format {
    #[default]
    Table,
    Json,
    Prometheus,
}

type Reading = fn(&Member) -> Option<u64>;

const NODE_METRICS: [(&str, &str, Reading); 10] = [
    ("up", "Whether the node's server answers", |it| {
        Some(it.version.is_some().into())
    }),
    ("primary", "Whether the node is the primary", |it| {
        Some((it.role == Role::Primary).into())
    }),
    (
        "streaming",
        "Whether the node streams from the primary",
        |it| Some(it.streaming.into()),
    ),
    (
        "synchronous",
        "Whether the node can acknowledge commits",
        |it| Some(it.synchronous.into()),
    ),
    (
        "promotable",
        "Whether the node is a standby that could take over",
        |it| Some((it.role == Role::Standby && it.not_promotable_because.is_none()).into()),
    ),
    ("timeline", "The node's timeline", |it| {
        it.timeline.map(u64::from)
    }),
    (
        "receive_lag_bytes",
        "The primary's WAL that the node has yet to receive",
        |it| it.receive_lag_bytes,
    ),
    (
        "replay_lag_bytes",
        "The primary's WAL that the node has yet to replay",
        |it| it.replay_lag_bytes,
    ),
    ("copy_percent", "How far a copy or a rewind has got", |it| {
        it.copy_percent.map(u64::from)
    }),
    (
        "pending_restart",
        "How many settings wait for a restart",
        |it| Some(it.pending_restart.len() as u64),
    ),
];

pub fn render(status: &Status, format: Format) -> Result<String> {
    Ok(match format {
        Format::Table => table(status),
        Format::Json => serde_json::to_string_pretty(status)? + "\n",
        Format::Prometheus => metrics(status),
    })
}

fn row(node: &Member) -> [String; 7] {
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
        or_dash(node.replay_lag_bytes.map(bytes)),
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

fn table(status: &Status) -> String {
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
    lines.extend((!status.warnings.is_empty()).then(String::new));
    lines.extend(
        status
            .warnings
            .iter()
            .map(|warning| format!("warning: {warning}")),
    );
    lines
        .iter()
        .map(|line| printable(line.trim_end()) + "\n")
        .collect()
}

fn label(name: &str, value: &str) -> String {
    format!(
        "{name}=\"{}\"",
        value
            .replace('\\', r"\\")
            .replace('"', "\\\"")
            .replace('\n', r"\n")
    )
}

fn metrics(status: &Status) -> String {
    let family = |name: &str, help: &str, samples: Vec<(Option<String>, u64)>| -> String {
        let sample = |(more, value): (Option<String>, u64)| {
            let labels: Vec<String> = [label("resource", &status.resource)]
                .into_iter()
                .chain(more)
                .collect();
            format!("ocfkit_pg_{name}{{{}}} {value}\n", labels.join(","))
        };
        let samples: String = samples.into_iter().map(sample).collect();
        format!("# HELP ocfkit_pg_{name} {help}.\n# TYPE ocfkit_pg_{name} gauge\n{samples}")
    };
    let overall = [
        (
            "has_primary",
            "Whether there is a primary",
            status.primary.is_some().into(),
        ),
        (
            "no_loss",
            "Whether the no-loss guarantee holds",
            status.no_loss.into(),
        ),
        (
            "commits_wait",
            "Whether commits wait for lack of standbys",
            status.commits_wait.into(),
        ),
        (
            "managed",
            "Whether Pacemaker would act on a failure",
            status.managed.into(),
        ),
        (
            "warnings",
            "How many warnings the status has",
            status.warnings.len() as u64,
        ),
    ];
    let by_node = NODE_METRICS.map(|(name, help, read)| {
        let samples = status
            .nodes
            .iter()
            .filter_map(|node| Some((Some(label("node", &node.name)), read(node)?)));
        family(&format!("node_{name}"), help, samples.collect())
    });
    let slots = status
        .logical_slots
        .iter()
        .map(|slot| (Some(label("slot", &slot.name)), slot.ready_on.len() as u64));
    let slots = family(
        "logical_slot_copies",
        "On how many standbys the logical slot would survive",
        slots.collect(),
    );
    overall
        .map(|(name, help, value)| family(name, help, vec![(None, value)]))
        .concat()
        + &by_node.concat()
        + &slots
}
