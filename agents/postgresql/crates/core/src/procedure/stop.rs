//! Stopping the resource on this node.

use ocf_sdk::Result;

use super::primary;
use super::steps::{perform, warn_on_error};
use crate::model::Action;
use crate::node::Node;

pub fn stop(node: &impl Node) -> Result {
    let memo = node.memo();
    let may_write = node.may_write();
    perform(node, &[Action::EndRepair, Action::ShutDown])?;
    if memo.is_async_primary || !node.policy().is_sync {
        warn_on_error(node, primary::record_last_commit(node))?;
    }
    node.clear_memo();
    let mut withdrawals = vec![if may_write {
        Action::WithdrawAnnouncement
    } else {
        Action::WithdrawReport
    }];
    if memo.shown_status.is_some() {
        withdrawals.push(Action::ShowStatus(None));
    }
    if memo.warning.is_some() {
        withdrawals.push(Action::ShowWarning(None));
    }
    warn_on_error(node, perform(node, &withdrawals))
}
