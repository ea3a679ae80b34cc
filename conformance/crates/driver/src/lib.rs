//! Calls one resource agent as Pacemaker would, and records what it does.
//!
//! A [`Fixture`] holds an agent with its settings, and supplies fresh sandboxes in which the
//! user's set-up has run. A [`Session`] is one case: one such sandbox (a [`Machine`]) with one
//! resource (an [`Instance`]). It runs [`Step`]s, such as `start` or `fault:crash`. Each action
//! gives a [`Call`], and the calls of a session make up its [`Transcript`]. Nothing here judges
//! the agent; the rules do that.

mod agent_source;
pub mod bystander;
mod call;
mod environment;
mod fixture;
mod instance;
mod kind_detection;
mod lines;
mod machine;
mod metadata_call;
mod metadata_query;
mod provision;
mod replay;
mod resource_kind;
pub mod sabotage;
pub mod saboteur;
mod secret_leaks;
mod session;
mod step;
mod timeouts;
mod transcript;
mod transition;
mod witness;

pub use agent_source::{AgentSource, ShellSource};
pub use call::{Call, SecretLeak, list_processes};
pub use environment::{Environment, Notifications};
pub use fixture::Fixture;
pub use instance::Instance;
pub use kind_detection::detect_resource_kind;
pub use lines::StatementVisit;
pub use machine::{MAX_HELPER_LIFETIME, Machine, PidFile, WrittenFile};
pub use metadata_call::MetadataCall;
pub use metadata_query::{load_metadata, load_metadata_of_each, query_agents};
pub use provision::BYSTANDER;
pub use resource_kind::ResourceKind;
pub use sabotage::{CommandFault, Sabotage};
pub use session::{ActionHangs, Session, SessionOptions};
pub use step::{CloneKind, Step};
pub use timeouts::retry_if_late;
pub use transcript::{RecordedStep, Transcript, TranscriptEntry};
pub use transition::NotifyPhase;
pub use witness::{Harm, HostState};
