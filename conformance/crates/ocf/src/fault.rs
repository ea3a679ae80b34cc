//! What can befall a resource behind the cluster's back: the same words for `run`, `check` and scenarios.

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fault {
    Crash,
    Freeze,
    /// Someone stops the service cleanly.
    Stop,
    Reboot,
    WipeScore,
    BreakTools,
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

    pub fn named(name: &str) -> Option<Self> {
        Self::NAMES
            .into_iter()
            .find(|(known, _)| *known == name)
            .map(|(_, fault)| fault)
    }

    pub fn name(self) -> &'static str {
        Self::NAMES[self as usize].0
    }
}
