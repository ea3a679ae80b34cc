//! The agent's own private attributes, beside those of the election.

use ocf_sdk::election::ElectionAttributes;
use ocf_sdk::{Context, Result};

/// Something that is sent to a node. Being that node's attribute, it outlasts its sender.
#[derive(Clone, Copy)]
pub enum Message {
    /// What the primary tells a standby of its archive.
    ArchiveProgress,
    /// An administrator's request that the node's data be replaced. Each has a value of its own.
    CopyRequest,
}

impl Message {
    fn purpose(self) -> &'static str {
        match self {
            Self::ArchiveProgress => "archived",
            Self::CopyRequest => "copy",
        }
    }

    /// What was last sent to this node.
    pub fn read(self, cx: &Context) -> Result<Option<String>> {
        ElectionAttributes(cx).private(cx.node(), self.purpose())
    }

    pub fn send(self, cx: &Context, node: &str, text: &str) -> Result {
        ElectionAttributes(cx).set_private(node, self.purpose(), Some(text))
    }

    pub fn discard(self, cx: &Context) -> Result {
        ElectionAttributes(cx).set_private(cx.node(), self.purpose(), None)
    }
}
