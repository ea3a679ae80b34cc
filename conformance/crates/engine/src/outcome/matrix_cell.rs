//! Where a call stands in the report's matrix of actions and states.

use ocfkit_driver::Call;
use ocfkit_ocf::{Action, State};

/// The action with which an agent's answer to unknown ones is tried.
pub const INVENTED_ACTION: &str = "no-such-action";

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct CellPosition {
    /// Puts the rows in order.
    action: Action,
    pub heading: String,
    pub state: State,
}

impl CellPosition {
    /// `None` for a call that the matrix does not show.
    pub fn from_call(call: &Call) -> Option<Self> {
        if !call.is_ordinary {
            return None;
        }
        let heading = match &call.action {
            Action::Demote => &call.label,
            Action::Other(name) if name == INVENTED_ACTION => "an unknown action",
            Action::Other(_) | Action::MetaData => return None,
            action => action.name(),
        };
        Some(Self {
            action: call.action.clone(),
            heading: heading.into(),
            state: call.state,
        })
    }
}
