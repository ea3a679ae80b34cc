//! What most rules and disturbances need.

pub use ocfkit_driver::{
    Call, HostState, MetadataCall, ShellSource, Step, Transcript, list_processes,
};
pub use ocfkit_engine::{
    AgentInfo, AttemptResult, Case, Check, DisturbanceGenerator, DisturbanceTarget, Experiment,
    Failure, Footprint, Impact, Markers, NotPassed, Observations, ObservedCall, PathKind,
    PathParameter, Priority, Recording, Rule, RuleContext, RuleResult, RuleResultExt, combine,
    failures_in,
};
pub use ocfkit_findings::Level;
pub use ocfkit_ocf::metadata::{Metadata, Parameter, ParameterType};
pub use ocfkit_ocf::{Action, CloneMode, Code, Fault, Op, State, duration};
pub use ocfkit_sandbox::scratch::DIR;
pub use ocfkit_sandbox::{HostObject, ObjectKind, Process, Termination, Tracing};
pub use ocfkit_source::document::Flaw;
pub use ocfkit_source::text::{file_name, parent, quote};

/// What a monitor of a dead service may give.
pub const NOT_RUNNING_OR_ERROR: &str = "7 (not running), or an error";

/// The cause that invariants share when an agent misreports its state, so that one call is reported
/// once.
pub const MISREPORTED_STATE: &str = "a misreported state";
