//! Judging the cluster from what Pacemaker and the servers say. The names of the fields are the keys of the JSON.

use ocfkit_agents::{Server, Survey};
use serde::Serialize;

use crate::cluster::{Cluster, Node, Role};
use crate::dialogue::bytes;

const FIRST_WITH_FAILOVER_SLOTS: u32 = 170_000;

#[derive(Serialize)]
pub struct Status {
    pub schema: u32,
    pub resource: String,
    pub primary: Option<String>,
    pub managed: bool,
    pub replication: &'static str,
    pub no_loss: bool,
    /// Why that is so.
    pub guarantee: String,
    pub commits_wait: bool,
    pub nodes: Vec<Member>,
    pub logical_slots: Vec<Slot>,
    pub warnings: Vec<String>,
}

#[derive(Serialize)]
pub struct Member {
    pub name: String,
    pub role: Role,
    pub version: Option<String>,
    pub timeline: Option<u32>,
    pub streaming: bool,
    /// What it has yet to receive, and to replay.
    pub receive_lag_bytes: Option<u64>,
    pub replay_lag_bytes: Option<u64>,
    pub synchronous: bool,
    pub score: Option<i64>,
    pub not_promotable_because: Option<String>,
    pub copy_percent: Option<u8>,
    pub pending_restart: Vec<String>,
    pub note: Option<String>,
}

/// A logical slot of the primary.
#[derive(Serialize)]
pub struct Slot {
    pub name: String,
    pub failover: bool,
    /// The standbys on which it would survive.
    pub ready_on: Vec<String>,
}

pub fn server<'a>(survey: &'a Survey, node: &str) -> Option<&'a Server> {
    survey.servers.get(node)?.as_ref().ok()
}

pub fn assess(cluster: &Cluster, survey: &Survey) -> Status {
    let primary = cluster
        .primary()
        .and_then(|node| server(survey, &node.name))
        .filter(|server| server.is_primary);
    let nodes: Vec<Member> = cluster
        .nodes
        .iter()
        .map(|node| member(node, primary, survey))
        .collect();
    let at_hand = nodes
        .iter()
        .filter(|node| node.synchronous && node.streaming)
        .count();
    let slot = |name: &String, failover: bool| {
        let has_copy =
            |server: &Server| server.slots.iter().any(|it| it.name == *name && it.is_copy);
        let ready = nodes
            .iter()
            .filter(|node| node.streaming && server(survey, &node.name).is_some_and(has_copy));
        Slot {
            name: name.clone(),
            failover,
            ready_on: ready.map(|node| node.name.clone()).collect(),
        }
    };
    let guarantee = guarantee(cluster, primary, survey);
    let mut status = Status {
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
            .flat_map(|it| &it.slots)
            .map(|it| slot(&it.name, it.is_failover))
            .collect(),
        nodes,
        warnings: Vec::new(),
    };
    status.warnings = warnings(&status, cluster, primary, survey);
    status
}

fn guarantee(
    cluster: &Cluster,
    primary: Option<&Server>,
    survey: &Survey,
) -> Result<String, String> {
    let last = match (&survey.last, survey.policy.max_lag) {
        (_, 0) if !survey.policy.is_sync => {
            return Err("a failover loses what no standby has received".into());
        }
        (_, limit) if !survey.policy.is_sync => {
            return Err(format!(
                "a failover loses up to {}, and what was written since the last monitor",
                bytes(limit)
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
    let is_escaped = |server: &Server| {
        let is_stranger = |name: &String| {
            !last
                .witnesses
                .iter()
                .any(|it| it.eq_ignore_ascii_case(name))
        };
        server.required <= last.spare
            || server.has_weak_commits
            || server.acknowledgers.iter().any(is_stranger)
    };
    match cluster.primary() {
        _ if last.has_lapsed => Err(format!(
            "{} may have commits that no standby has, so there is no failover",
            last.node
        )),
        Some(node) if primary.is_none() => {
            Err(format!("{} does not answer as a primary", node.name))
        }
        Some(node) if primary.is_some_and(is_escaped) => Err(format!(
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

fn member(node: &Node, primary: Option<&Server>, survey: &Survey) -> Member {
    let own = server(survey, &node.name);
    let pair = own
        .zip(primary)
        .filter(|(own, primary)| node.role != Role::Primary && own.system == primary.system);
    let is_among = |names: &[String]| {
        names
            .iter()
            .any(|name| name.eq_ignore_ascii_case(&node.name))
    };
    let silence = survey
        .servers
        .get(&node.name)
        .and_then(|answer| answer.as_ref().err());
    let mut member = Member {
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
        copy_percent: node.status.as_deref().and_then(percent),
        pending_restart: own
            .map(|own| own.pending_restart.clone())
            .unwrap_or_default(),
        note: node
            .status
            .clone()
            .or(silence.map(|cause| format!("its server cannot be asked: {cause}"))),
    };
    member.not_promotable_because = obstacle(node, &member, primary.is_some(), survey);
    member
}

/// The last percentage in a line of progress, whichever tool wrote that.
fn percent(line: &str) -> Option<u8> {
    let number = line
        .rsplit_once('%')?
        .0
        .rsplit(|c: char| !c.is_ascii_digit() && c != '.')
        .next()?;
    number.split('.').next()?.parse().ok()
}

fn obstacle(node: &Node, member: &Member, has_primary: bool, survey: &Survey) -> Option<String> {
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
        _ if limit > 0 && member.replay_lag_bytes > Some(limit) => {
            format!("it lags by more than maxlag, {}", bytes(limit))
        }
        _ if node.score.is_none_or(|score| score < 0) => node
            .status
            .clone()
            .unwrap_or("the agent is yet to find it fit".into()),
        _ if has_primary && !member.streaming => "it does not stream from the primary".into(),
        _ => return None,
    })
}

fn warnings(
    status: &Status,
    cluster: &Cluster,
    primary: Option<&Server>,
    survey: &Survey,
) -> Vec<String> {
    let mut all: Vec<String> = survey.policy.mistake.iter().cloned().collect();
    let standbys = || {
        status
            .nodes
            .iter()
            .filter(|node| node.role != Role::Primary)
    };
    let has_successor = standbys().any(|node| node.not_promotable_because.is_none());
    let facts = [
        (!cluster.has_quorum, "the cluster has no quorum"),
        (survey.lacks_fencing, survey.policy.without_fencing()),
        (
            !cluster.is_managed,
            "in maintenance mode or unmanaged, there is no failover",
        ),
        (
            status.commits_wait,
            "commits wait, since too few synchronous standbys stream",
        ),
        (
            status.primary.is_some() && !has_successor,
            "no standby could take over",
        ),
    ];
    all.extend(
        facts
            .into_iter()
            .filter(|(holds, _)| *holds)
            .map(|(_, text)| text.to_owned()),
    );
    all.extend(survey.policy.strangers(|name| cluster.node(name).is_ok()));
    for node in &cluster.nodes {
        all.extend(
            node.warning
                .iter()
                .map(|warning| format!("{}: {warning}", node.name)),
        );
    }
    let opted_out = primary
        .filter(|_| survey.policy.is_sync)
        .into_iter()
        .flat_map(|it| &it.opted_out);
    all.extend(opted_out.map(|who| {
        format!("a failover can lose the commits of {who}, which sets synchronous_commit")
    }));
    for Slot {
        name,
        failover,
        ready_on,
    } in &status.logical_slots
    {
        let lacking = standbys().filter(|node| node.streaming && !ready_on.contains(&node.name));
        let lacking = lacking
            .map(|node| &*node.name)
            .collect::<Vec<_>>()
            .join(", ");
        let cause = match () {
            () if primary.is_some_and(|it| it.version < FIRST_WITH_FAILOVER_SLOTS) => {
                "only PostgreSQL 17 and later can keep it".into()
            }
            () if !failover => "it lacks the option failover".into(),
            () if lacking.is_empty() => continue,
            () => format!("it is not yet ready on {lacking}"),
        };
        all.push(format!(
            "a failover would lose the logical slot {name}: {cause}"
        ));
    }
    for (node, own) in standbys()
        .filter(|_| primary.is_some())
        .filter_map(|it| Some((it, server(survey, &it.name)?)))
    {
        all.extend(
            own.is_primary
                .then(|| format!("{} is writable behind Pacemaker's back", node.name)),
        );
        let idle = own.slots.iter().filter(|slot| !slot.is_failover);
        all.extend(idle.map(|slot| {
            format!(
                "the standby {} holds WAL for its logical slot {}",
                node.name, slot.name
            )
        }));
        all.extend(
            own.idle_slots
                .iter()
                .map(|slot| format!("the standby {} holds WAL for its slot {slot}", node.name)),
        );
    }
    all
}

#[cfg(test)]
mod tests {
    use ocfkit_agents::LastPromotion;

    use super::*;

    fn verdict(change: impl FnOnce(&mut Server, &mut LastPromotion)) -> (bool, bool) {
        let names = || vec!["b".to_owned(), "c".to_owned()];
        let mut primary = Server {
            is_primary: true,
            required: 2,
            acknowledgers: names(),
            senders: names(),
            ..Server::default()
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
        assert_eq!(lines.map(percent), [Some(21), Some(7), None, None]);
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
