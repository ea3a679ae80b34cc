//! Judging the cluster from what Pacemaker and the servers say.

use anyhow::Result;
use ocfkit_pg_survey::{ServerReport, Survey};

use crate::cluster::{Cluster, Node, Role};
use crate::dialogue::format_bytes;
use crate::status::{ClusterStatus, NodeStatus, SlotStatus};
use crate::warnings;

pub fn assess(cluster: &Cluster, survey: &Survey) -> ClusterStatus {
    let primary = cluster
        .primary()
        .and_then(|node| survey.server(&node.name))
        .filter(|server| server.is_primary);
    let nodes: Vec<NodeStatus> = cluster
        .nodes
        .iter()
        .map(|node| assess_node(node, primary, survey))
        .collect();
    let at_hand = nodes
        .iter()
        .filter(|node| node.synchronous && node.streaming)
        .count();
    let slot = |name: &String, failover: bool| {
        let has_copy = |server: &ServerReport| {
            server
                .slots
                .iter()
                .any(|slot| slot.name == *name && slot.is_copy)
        };
        let ready = nodes
            .iter()
            .filter(|node| node.streaming && survey.server(&node.name).is_some_and(has_copy));
        SlotStatus {
            name: name.clone(),
            failover,
            ready_on: ready.map(|node| node.name.clone()).collect(),
        }
    };
    let guarantee = judge_guarantee(cluster, primary, survey);
    let mut status = ClusterStatus {
        schema: 1,
        resource: cluster.resource.clone(),
        primary: cluster.primary().map(|node| node.name.clone()),
        managed: cluster.is_managed,
        replication: if survey.policy.is_sync {
            "sync"
        } else {
            "async"
        },
        no_loss: guarantee.is_ok(),
        guarantee: guarantee.unwrap_or_else(|reason| reason),
        commits_wait: primary.is_some_and(|primary| at_hand < primary.required),
        logical_slots: primary
            .iter()
            .flat_map(|primary| &primary.slots)
            .map(|logical| slot(&logical.name, logical.is_failover))
            .collect(),
        nodes,
        warnings: Vec::new(),
    };
    status.warnings = warnings::collect(&status, cluster, primary, survey);
    status
}

/// Whether a failover would lose no commit, with the reason either way.
fn judge_guarantee(
    cluster: &Cluster,
    primary: Option<&ServerReport>,
    survey: &Survey,
) -> Result<String, String> {
    let last = match (&survey.last, survey.policy.max_lag) {
        (_, 0) if !survey.policy.is_sync => {
            return Err("a failover loses what no standby has received".into());
        }
        (_, limit) if !survey.policy.is_sync => {
            return Err(format!(
                "a failover loses up to {}, and what was written since the last monitor",
                format_bytes(limit)
            ));
        }
        (None, _) => return Err("there has been no primary yet".into()),
        (Some(last), _) if last.is_async => {
            return Err(format!(
                "the agent on {} has yet to make commits synchronous; is it upgraded?",
                last.node
            ));
        }
        (Some(last), _) => last,
    };
    let has_loophole = |server: &ServerReport| {
        let is_no_witness = |name: &String| {
            !last
                .witnesses
                .iter()
                .any(|witness| witness.eq_ignore_ascii_case(name))
        };
        server.required <= last.spare
            || server.has_weak_commits
            || server.acknowledgers.iter().any(is_no_witness)
    };
    match cluster.primary() {
        _ if last.has_lapsed => Err(format!(
            "{} may have commits that no standby has, so there is no failover",
            last.node
        )),
        Some(node) if primary.is_none() => {
            Err(format!("{} does not answer as a primary", node.name))
        }
        Some(node) if primary.is_some_and(has_loophole) => Err(format!(
            "the settings of {} no longer protect each commit, and the agent is yet to notice",
            node.name
        )),
        _ if last.witnesses.len() <= last.spare => {
            Ok("commits wait until enough standbys are there".into())
        }
        _ => Ok(format!(
            "each commit is on {} of {}",
            last.spare + 1,
            last.witnesses.join(", ")
        )),
    }
}

fn assess_node(node: &Node, primary: Option<&ServerReport>, survey: &Survey) -> NodeStatus {
    let own = survey.server(&node.name);
    let pair = own
        .zip(primary)
        .filter(|(own, primary)| node.role != Role::Primary && own.system == primary.system);
    let is_among = |names: &[String]| {
        names
            .iter()
            .any(|name| name.eq_ignore_ascii_case(&node.name))
    };
    let no_answer = survey
        .servers
        .get(&node.name)
        .and_then(|answer| answer.as_ref().err());
    let mut status = NodeStatus {
        name: node.name.clone(),
        role: node.role,
        version: own.map(|own| format!("{}.{}", own.version / 10_000, own.version % 100)),
        timeline: own.map(|own| own.timeline),
        streaming: node.role == Role::Standby
            && primary.is_some_and(|primary| is_among(&primary.senders)),
        receive_lag_bytes: pair.map(|(own, primary)| primary.received.saturating_sub(own.received)),
        replay_lag_bytes: pair.map(|(own, primary)| primary.received.saturating_sub(own.replayed)),
        synchronous: primary.is_some_and(|primary| is_among(&primary.acknowledgers)),
        score: node.score,
        not_promotable_because: None,
        copy_percent: node.status.as_deref().and_then(parse_percent),
        pending_restart: own
            .map(|own| own.pending_restart.clone())
            .unwrap_or_default(),
        note: node
            .status
            .clone()
            .or(no_answer.map(|cause| format!("its server cannot be asked: {cause}"))),
    };
    status.not_promotable_because = obstacle(node, &status, primary.is_some(), survey);
    status
}

/// The last percentage in a line of progress, whichever tool wrote that.
fn parse_percent(line: &str) -> Option<u8> {
    let number = line
        .rsplit_once('%')?
        .0
        .rsplit(|c: char| !c.is_ascii_digit() && c != '.')
        .next()?;
    number.split('.').next()?.parse().ok()
}

/// Why a node could not take over.
fn obstacle(
    node: &Node,
    status: &NodeStatus,
    has_primary: bool,
    survey: &Survey,
) -> Option<String> {
    let limit = survey.policy.max_lag;
    let failure = node
        .failure
        .as_ref()
        .map(|reason| format!(": {reason}"))
        .unwrap_or_default();
    Some(match (node.role, &node.ban) {
        (Role::Primary, _) => return None,
        (Role::Offline, _) if node.is_unclean => "it is lost, and yet to be fenced".into(),
        (Role::Offline, _) => "it is offline".into(),
        _ if node.is_on_standby => "the node is in standby mode".into(),
        (_, Some(ban)) => format!("the constraint {ban} forbids it"),
        (Role::Failed, _) => format!("it has failed{failure}"),
        (Role::Stopped, _) => format!("it is stopped{failure}"),
        _ if !survey.policy.may_promote(&node.name) => "it is in never_promote".into(),
        _ if limit > 0 && status.replay_lag_bytes > Some(limit) => {
            format!("it lags by more than maxlag, {}", format_bytes(limit))
        }
        _ if node.score.is_none_or(|score| score < 0) => node
            .status
            .clone()
            .unwrap_or("the agent is yet to find it fit".into()),
        _ if has_primary && !status.streaming => "it does not stream from the primary".into(),
        _ => return None,
    })
}

#[cfg(test)]
mod tests {
    use ocfkit_pg_survey::LastPromotion;

    use super::*;

    fn verdict(change: impl FnOnce(&mut ServerReport, &mut LastPromotion)) -> (bool, bool) {
        let names = || vec!["b".to_owned(), "c".to_owned()];
        let mut primary = ServerReport {
            is_primary: true,
            required: 2,
            acknowledgers: names(),
            senders: names(),
            ..ServerReport::default()
        };
        let mut last = LastPromotion {
            node: "a".into(),
            witnesses: names(),
            spare: 1,
            ..LastPromotion::default()
        };
        change(&mut primary, &mut last);
        let mut survey = Survey {
            last: Some(last),
            servers: [("a".into(), Ok(primary))].into(),
            ..Survey::default()
        };
        survey.policy.is_sync = true;
        let nodes = [
            ("a", Role::Primary),
            ("b", Role::Standby),
            ("c", Role::Standby),
        ];
        let nodes = nodes
            .map(|(name, role)| Node {
                name: name.into(),
                role,
                ..Node::default()
            })
            .into();
        let status = assess(
            &Cluster {
                nodes,
                ..Cluster::default()
            },
            &survey,
        );
        (status.no_loss, status.commits_wait)
    }

    #[test]
    fn progress_is_read_from_any_tool() {
        let lines = [
            "copying from n1: 5120/23301 kB (21%)",
            "restore file base/1/2 (16KB, 7.32%) checksum",
            "waiting",
            "%",
        ];
        assert_eq!(lines.map(parse_percent), [Some(21), Some(7), None, None]);
    }

    #[test]
    fn the_guarantee_is_judged_by_the_live_settings_as_well_as_the_record() {
        assert_eq!(verdict(|_, _| {}), (true, false));
        assert_eq!(
            verdict(|primary, _| primary.senders.truncate(1)),
            (true, true)
        );
        assert!(!verdict(|_, last| last.has_lapsed = true).0);
        assert!(!verdict(|primary, _| primary.required = 1).0);
        assert!(!verdict(|primary, _| primary.has_weak_commits = true).0);
        assert!(!verdict(|primary, _| primary.acknowledgers.push("*".into())).0);
        assert!(!verdict(|primary, _| primary.is_primary = false).0);
    }
}
