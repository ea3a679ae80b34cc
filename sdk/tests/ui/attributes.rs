use ocf_sdk::{Choice, Parameters};

/// An agent.
#[derive(Parameters)]
struct Undocumented {
    port: u16,
}

/// An agent.
#[derive(Parameters)]
struct Misspelt {
    /// A port.
    #[ocf(defualt = 1)]
    port: u16,
}

/// An agent.
#[derive(Parameters)]
struct Twice {
    /// A port.
    port: u16,
    /// Another.
    #[ocf(formerly = "port")]
    other: u16,
}

#[derive(Choice)]
enum WithData {
    Port(u16),
}

fn main() {}
