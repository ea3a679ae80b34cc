//! The test of whether a service that is alive also serves.

use crate::{Context, Error, Result, State};

/// An author's test, or none.
#[derive(Default)]
pub struct Readiness<'a>(Option<Box<dyn Fn() -> Result + 'a>>);

impl<'a> Readiness<'a> {
    pub fn new(test: impl Fn() -> Result + 'a) -> Self {
        Self(Some(Box::new(test)))
    }

    pub fn has_test(&self) -> bool {
        self.0.is_some()
    }

    /// Without a test, it passes.
    pub fn test(&self) -> Result {
        self.0.as_ref().map_or(Ok(()), |test| test())
    }

    /// The state of a service that is alive.
    pub fn observe(&self, name: &str) -> State {
        match self.test() {
            Ok(()) => State::Running,
            Err(error) => State::Failed(format!("{name} does not serve: {error}")),
        }
    }

    /// Waits until the test passes. An error of `ensure_alive` ends the wait, as a final one of the
    /// test does.
    pub fn wait(
        &self,
        cx: &Context,
        name: &str,
        mut ensure_alive: impl FnMut() -> Result,
    ) -> Result {
        let mut last_failure = None;
        let waited = cx.wait_until(name, || {
            ensure_alive()?;
            match self.test() {
                Ok(()) => return Ok(true),
                Err(error) if error.is_final() => return Err(error),
                // One that the deadline has cut short must not hide the cause.
                Err(_) if cx.remaining().is_zero() && last_failure.is_some() => {}
                Err(error) => last_failure = Some(error),
            }
            Ok(false)
        });
        match (waited, last_failure) {
            (Err(_), Some(failure)) if cx.remaining().is_zero() => Err(Error::attempt(format!(
                "{name} did not serve in time: {failure}"
            ))),
            (waited, _) => waited,
        }
    }
}
