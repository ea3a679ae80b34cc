//! A floating IPv4 address.

use std::{net::Ipv4Addr, process::ExitCode};

use ocf_sdk::{Agent, Command, Context, Definition, Parameters, Result, State};

/// Keeps an IPv4 address on an interface of the active node.
#[derive(Parameters)]
struct Address {
    /// The address. It is added as /32, so that the kernel removes no other with it.
    #[ocf(unique)]
    ip: Ipv4Addr,
    /// The interface, which must have an address of its own in that network.
    nic: String,
}

impl Address {
    fn change(&self, cx: &Context, verb: &str, nic: &str) -> Command {
        let address = format!("{}/32", self.ip);
        cx.command("ip")
            .args(["address", verb, &address, "dev", nic])
    }

    /// The interface that has the address, whatever `nic` says now.
    fn holder(&self, cx: &Context) -> Result<Option<String>> {
        let show = cx.command("ip").args(["-oneline", "address", "show", "to"]);
        let listing = show.arg(self.ip.to_string()).run()?;
        Ok(listing.split_whitespace().nth(1).map(String::from))
    }
}

impl Agent for Address {
    fn observe(&self, cx: &Context) -> Result<State> {
        Ok(match self.holder(cx)? {
            None => State::Stopped,
            Some(nic) if nic == self.nic => State::Running,
            Some(nic) => State::Failed(format!("{} is on {nic}", self.ip)),
        })
    }

    fn start(&self, cx: &Context) -> Result {
        self.change(cx, "add", &self.nic).run()?;
        Ok(())
    }

    /// The neighbours learn of the move sooner, but they do without it too.
    fn after_start(&self, cx: &Context) -> Result {
        let arping = cx.command("arping").args(["-U", "-c2", "-I", &self.nic]);
        cx.warn_on_error(arping.arg(self.ip.to_string()).run());
        Ok(())
    }

    fn stop(&self, cx: &Context) -> Result {
        if let Some(nic) = self.holder(cx)? {
            self.change(cx, "delete", &nic).run()?;
        }
        Ok(())
    }

    fn check_host(&self, cx: &Context) -> Result {
        let show = cx.command("ip").args(["link", "show", "dev", &self.nic]);
        show.run()?;
        Ok(())
    }
}

fn main() -> ExitCode {
    Definition::<Address>::new(env!("CARGO_BIN_NAME")).run()
}

#[cfg(test)]
mod tests;
