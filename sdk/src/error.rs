//! Errors that say how far they reach.

use std::any::Any;
use std::fmt::{self, Display};
use std::panic::{self, AssertUnwindSafe};

/// The result of nearly everything in an agent.
pub type Result<T = ()> = std::result::Result<T, Error>;

/// How far a failure reaches, which decides how the cluster recovers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Reach {
    /// Trying again may work, here or elsewhere.
    Attempt,
    /// This host cannot run the resource, so the cluster moves it away.
    Host,
    /// No host can, so the cluster stops it everywhere.
    Everywhere,
}

/// A failure. Its message becomes the exit reason, of which Pacemaker shows 128 bytes. Before
/// Pacemaker 2.1.8, an apostrophe in it becomes a backtick, which every release can store.
///
/// `?` turns any standard error into one that reaches only this attempt.
#[derive(Clone, Debug)]
pub struct Error {
    pub(crate) reach: Reach,
    message: String,
    cause: Cause,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Cause {
    Answer,
    /// An answer that no wait will change.
    FinalAnswer,
    /// An answer failed to come in time, which says nothing of what it would have been.
    Timeout,
    Panic,
}

impl Error {
    fn new(reach: Reach, message: impl Display) -> Self {
        Self {
            reach,
            message: message.to_string(),
            cause: Cause::Answer,
        }
    }

    pub(crate) fn timeout(message: impl Display) -> Self {
        Self {
            cause: Cause::Timeout,
            ..Self::attempt(message)
        }
    }

    /// This attempt failed; another may work.
    pub fn attempt(message: impl Display) -> Self {
        Self::new(Reach::Attempt, message)
    }

    /// This host lacks something, such as a program, a file or a user.
    pub fn host(message: impl Display) -> Self {
        Self::new(Reach::Host, message)
    }

    /// The configuration is wrong on any host.
    pub fn everywhere(message: impl Display) -> Self {
        Self::new(Reach::Everywhere, message)
    }

    /// Says that waiting is pointless.
    ///
    /// While the SDK waits for a start, a promote or a demote, an error of
    /// [`Agent::observe`](crate::Agent::observe) or of a test of readiness means "not yet". A final
    /// one fails the action at once. A stop goes on waiting, since its failure fences the node.
    ///
    /// ```
    /// let error = ocf_sdk::Error::host("the server refuses the password").into_final();
    /// assert!(error.is_final());
    /// ```
    #[must_use]
    pub fn into_final(self) -> Self {
        Self {
            cause: Cause::FinalAnswer,
            ..self
        }
    }

    /// Whether waiting is pointless: it was [made final](Self::into_final), or is a panic.
    pub fn is_final(&self) -> bool {
        matches!(self.cause, Cause::FinalAnswer | Cause::Panic)
    }

    pub(crate) fn is_panic(&self) -> bool {
        self.cause == Cause::Panic
    }

    /// How far it reaches.
    pub fn reach(&self) -> Reach {
        self.reach
    }

    /// Whether the agent's code has answered with this error, rather than panicked or run out of
    /// time.
    pub(crate) fn is_answer(&self) -> bool {
        matches!(self.cause, Cause::Answer | Cause::FinalAnswer)
    }

    /// Gives a reach to an error that chose none.
    pub(crate) fn with_default_reach(self, reach: Reach) -> Self {
        if self.reach == Reach::Attempt {
            Self { reach, ..self }
        } else {
            self
        }
    }
}

impl Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl<E: std::error::Error> From<E> for Error {
    fn from(error: E) -> Self {
        let mut message = error.to_string();
        for cause in std::iter::successors(error.source(), |cause| cause.source()) {
            message = format!("{message}: {cause}");
        }
        Self::attempt(message)
    }
}

/// Says what was being done when an error happened.
///
/// ```
/// use ocf_sdk::Explain;
///
/// let error = std::fs::read("/no/such/file").explain("cannot read the key").unwrap_err();
/// assert!(error.to_string().starts_with("cannot read the key: No such file"));
/// ```
pub trait Explain<T>: sealed::Sealed {
    /// Puts `what` before the error's message, and keeps its reach.
    fn explain(self, what: impl Display) -> Result<T>;
}

impl<T, E: Into<Error>> Explain<T> for std::result::Result<T, E> {
    fn explain(self, what: impl Display) -> Result<T> {
        self.map_err(|error| {
            let mut error: Error = error.into();
            error.message = format!("{what}: {error}");
            error
        })
    }
}

mod sealed {
    pub trait Sealed {}

    impl<T, E> Sealed for Result<T, E> {}
}

/// Runs an author's code, and makes an error of a panic.
pub(crate) fn catch_panic<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
    match panic::catch_unwind(AssertUnwindSafe(work)) {
        Ok(result) => result,
        Err(payload) => {
            let message = format!("the agent panicked: {}", panic_message(&*payload));
            Err(Error {
                cause: Cause::Panic,
                ..Error::attempt(message)
            })
        }
    }
}

fn panic_message(payload: &(dyn Any + Send)) -> &str {
    if let Some(text) = payload.downcast_ref::<&str>() {
        text
    } else if let Some(text) = payload.downcast_ref::<String>() {
        text
    } else {
        "no message"
    }
}
