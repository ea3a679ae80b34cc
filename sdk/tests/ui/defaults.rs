/// An agent.
#[derive(ocf_sdk::Parameters)]
struct Defaults {
    /// A port.
    #[ocf(default = 70000)]
    port: u16,
    /// A signal.
    #[ocf(default = "sigterm")]
    signal: ocf_sdk::StopSignal,
}

fn main() {}
