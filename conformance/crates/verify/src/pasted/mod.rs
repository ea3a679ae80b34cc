//! Configurations in the languages of crmsh and pcs, as people paste them. Those tools convert them
//! to a CIB.
//!
//! The text is untrusted. It is split into words here and never run as a script, and only
//! statements that configure are accepted. The tool works on a scratch file in a sandbox, from
//! which no cluster can be reached.

mod convert;
mod crm;
mod origins;
mod pcs;
mod scratch_cib;
mod statements;

pub use convert::convert;
