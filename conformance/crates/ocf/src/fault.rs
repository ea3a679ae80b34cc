//! The faults that `run`, `check` and scenarios can inject, under the same names in all three.

/// Something that happens to a resource without the cluster's knowledge.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fault {
    Crash,
    Freeze,
    /// Someone stops the service cleanly.
    Stop,
    Reboot,
    /// The promotion score is deleted.
    WipeScore,
    /// Pacemaker's command-line tools begin to fail.
    BreakTools,
    /// They work again.
    MendTools,
}

impl Fault {
    /// Of two names for one fault, the first is the usual one.
    pub const NAMES: [(&str, Self); 8] = [
        ("crash", Self::Crash),
        ("freeze", Self::Freeze),
        ("stop", Self::Stop),
        ("reboot", Self::Reboot),
        ("wipe-score", Self::WipeScore),
        ("break-tools", Self::BreakTools),
        ("mend-tools", Self::MendTools),
        ("kill", Self::Crash),
    ];

    pub fn from_name(name: &str) -> Option<Self> {
        Self::NAMES
            .into_iter()
            .find(|(known, _)| *known == name)
            .map(|(_, fault)| fault)
    }

    pub fn name(self) -> &'static str {
        let first = Self::NAMES.into_iter().find(|(_, fault)| *fault == self);
        first.map_or("", |(name, _)| name)
    }
}
