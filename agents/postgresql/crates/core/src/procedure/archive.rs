//! Leaving no hole in the WAL archive when the primary changes.

use ocf_sdk::Result;

use super::steps::{apply_decision, perform};
use crate::decide::archive;
use crate::decide::primary::PrimaryView;
use crate::model::{
    Action, DataPosition, InheritedWal, Memo, PromotionRecord, ServerState, StreamSource,
};
use crate::node::Node;

/// A candidate's part, before its promotion lets the server remove WAL.
pub fn inherit(
    node: &impl Node,
    own: &DataPosition,
    last: Option<&PromotionRecord>,
    timeline: u32,
) -> Result<Option<InheritedWal>> {
    // The last primary spooled its own backlog when it started.
    if last.is_some_and(|last| last.node == node.policy().node && !last.is_restored) {
        return Ok(None);
    }
    // Without the news, all that it has is offered to the archive.
    let news = node.archive_news().unwrap_or_default();
    let (inheritance, owed) = archive::inherit(
        news.as_ref(),
        node.finished_wal(&own.history_if_promoted()),
        timeline,
    );
    perform(node, &[Action::Spool(owed)])?;
    Ok(Some(inheritance))
}

/// Sends the last news of a primary that has shut down, so that its successor archives nothing
/// twice.
pub fn hand_over(node: &impl Node, peers: Vec<String>) -> Result {
    let memo = node.memo();
    if memo.archive.sent.is_none() {
        return Ok(());
    }
    let news = archive::compose_news(&node.backlog(), &memo.archive, memo.term);
    perform(node, &[Action::SendArchiveNews(peers, news)])
}

/// A monitor's part.
pub fn upkeep(node: &impl Node, server: &ServerState) -> Result {
    let old = node.memo();
    let now = node.now();
    if !archive::is_due(&old.archive, now) {
        return Ok(());
    }
    let decision = match server {
        ServerState::Primary(primary) if primary.archives && old.term > 0 => {
            let view = PrimaryView {
                policy: &node.policy(),
                server: primary,
                peers: &node.peers(),
                memo: &old,
                now,
            };
            archive::decide_as_primary(
                &node.backlog(),
                &old.archive,
                old.term,
                view.followers(),
                now,
            )
        }
        ServerState::Standby(replica) if replica.archives => {
            match check_as_standby(node, server, &old)? {
                Some(decision) => decision,
                None => return Ok(()),
            }
        }
        _ => return Ok(()),
    };
    let new = Memo {
        archive: decision.memo,
        ..old.clone()
    };
    apply_decision(node, &old, &new, &decision.actions)
}

/// `None` if there is no need to ask the cluster.
fn check_as_standby(
    node: &impl Node,
    server: &ServerState,
    memo: &Memo,
) -> Result<Option<archive::ArchiveDecision>> {
    let backlog = node.backlog();
    let is_streaming = server.is_streaming();
    let term = match memo.source {
        StreamSource::Primary { term, .. } => Some(term),
        _ => None,
    };
    let has_new_primary = is_streaming && term.is_some_and(|term| term != memo.archive.helped_term);
    let is_idle =
        backlog.spool.is_empty() && backlog.refused_in.is_none() && memo.archive.warning.is_none();
    if is_idle && !has_new_primary {
        return Ok(None);
    }
    let news = node
        .archive_news()?
        .filter(|news| is_streaming && term.is_none_or(|term| term == news.term));
    let may_help = news
        .as_ref()
        .is_some_and(|news| archive::may_help(news, &memo.archive));
    let held = if may_help {
        node.finished_wal(&node.position(server, false)?.history_if_promoted())
    } else {
        Vec::new()
    };
    Ok(Some(archive::decide_as_standby(
        &backlog,
        &memo.archive,
        news.as_ref(),
        held,
        node.now(),
    )))
}
