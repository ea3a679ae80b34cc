//! From what the server answers to the state that the cluster is told.

use ocf_sdk::{Context, Result, State};

use crate::config::PROTECTED_MODE_WARNING;
use crate::marker::Marker;
use crate::parameters::Redis;
use crate::server::{Info, ServerError};

enum Health {
    Healthy,
    Degraded(String),
    Failed(String),
}

impl Redis {
    /// The state of a server whose process exists.
    pub fn judge_state(
        &self,
        cx: &Context,
        answer: std::result::Result<Info, ServerError>,
    ) -> Result<State> {
        let was_primary = Marker::IsPrimary.is_set(cx)?;
        let is_primary = answer.as_ref().map_or(was_primary, Info::is_primary);
        let health = match answer {
            Ok(info) => self.judge_info(cx, &info),
            Err(error) => self.judge_error(cx, &error)?,
        };
        Ok(match health {
            Health::Healthy if is_primary => State::Promoted,
            Health::Healthy => State::Running,
            Health::Degraded(reason) if is_primary => State::DegradedPromoted(reason),
            Health::Degraded(reason) => State::Degraded(reason),
            Health::Failed(reason) if is_primary => State::FailedPromoted(reason),
            Health::Failed(reason) => State::Failed(reason),
        })
    }

    fn judge_info(&self, cx: &Context, info: &Info) -> Health {
        if info.is_loading() {
            return Health::Degraded("the server is loading its data".into());
        }
        if let Some(reason) = self.saving_problem(info) {
            if info.is_primary() && self.should_hand_over(cx, info) {
                return Health::Failed(reason);
            }
            return Health::Degraded(reason);
        }
        if info.is_trying_to_link()
            && self
                .read_config()
                .is_ok_and(|config| self.is_protected(&config))
        {
            return Health::Degraded(PROTECTED_MODE_WARNING.into());
        }
        Health::Healthy
    }

    fn judge_error(&self, cx: &Context, error: &ServerError) -> Result<Health> {
        let is_tolerable = match error {
            ServerError::Blocked => !self.has_been_blocked_too_long(cx)?,
            ServerError::Denied(_) | ServerError::TooManyClients => true,
            ServerError::Hung | ServerError::Refused(_) | ServerError::Other(_) => false,
        };
        if is_tolerable {
            Ok(Health::Degraded(error.to_string()))
        } else {
            Ok(Health::Failed(error.to_string()))
        }
    }

    fn has_been_blocked_too_long(&self, cx: &Context) -> Result<bool> {
        let blocked_for = Marker::Blocked.age(cx)?;
        Ok(blocked_for.is_some_and(|age| age >= self.max_blocked))
    }
}
