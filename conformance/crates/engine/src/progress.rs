//! What a check tells whoever waits for it.

use ocfkit_findings::{FindingId, Level};
use ocfkit_ocf::secrets::Secrets;

pub enum ProgressEvent<'a> {
    /// What is going on.
    Activity(&'a str),
    /// A failure that has just been confirmed. The report may yet group it with another.
    Found {
        id: &'a FindingId,
        level: Level,
        message: &'a str,
    },
}

pub type Progress<'a> = &'a (dyn Fn(ProgressEvent) + Sync);

impl ProgressEvent<'_> {
    pub(crate) fn send_masked(self, secrets: &Secrets, progress: Progress) {
        match self {
            Self::Activity(text) => progress(ProgressEvent::Activity(&secrets.mask(text))),
            Self::Found { id, level, message } => progress(ProgressEvent::Found {
                id: &FindingId::new(secrets.mask(id.as_str())),
                level,
                message: &secrets.mask(message),
            }),
        }
    }
}
