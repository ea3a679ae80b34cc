//! ocf:ocfkit:daemon.

use std::net::{IpAddr, SocketAddr, TcpStream};
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use ocf_sdk::{
    Agent, Context, Daemon, Definition, Error, Explain, Parameters, Result, State, StopSignal,
    Value,
};

/// Runs any program as a daemon.
///
/// It takes the parameters of ocf:heartbeat:anything. Start waits until the daemon is ready. Stop
/// ends its whole process tree, by force if need be, and never signals a stranger that has its old pid.
#[derive(Parameters)]
struct Service {
    /// The program to run.
    binfile: String,
    /// Its arguments.
    ///
    /// They are split and unquoted as a shell would, but nothing is expanded or redirected.
    cmdline_options: Option<Words>,
    /// Variables for its environment, as NAME=VALUE, quoted like the arguments.
    environment: Option<Words>,
    /// The directory to run it in.
    #[ocf(default = "/")]
    workdir: PathBuf,
    /// The user to run it as, instead of root.
    user: Option<String>,
    /// The pid file.
    #[ocf(unique, default = "/run/resource-agents/daemon-{instance}.pid")]
    pidfile: PathBuf,
    /// Whether the program goes into the background by itself and writes the pid file.
    ///
    /// Its user must be able to write there, so set pidfile too.
    forking: bool,
    /// The file that its output is appended to, instead of being discarded.
    logfile: Option<PathBuf>,
    /// The file for its standard error, if not logfile.
    errlogfile: Option<PathBuf>,
    /// A TCP port that accepts connections while it is healthy.
    #[ocf(unique = "listen", range = 1..)]
    port: Option<u16>,
    /// The address at which to try that port.
    #[ocf(unique = "listen", default = "127.0.0.1")]
    address: IpAddr,
    /// A shell command that succeeds while it is healthy. It runs as root.
    #[ocf(reloadable)]
    monitor_hook: Option<String>,
    /// The signal that asks it to end.
    #[ocf(reloadable, default = "term")]
    stop_signal: StopSignal,
    /// How long to wait before killing it. At most, and by default, three quarters of the stop timeout.
    #[ocf(reloadable)]
    stop_timeout: Option<Duration>,
}

struct Words(Vec<String>);

impl Value for Words {
    fn parse(text: &str) -> std::result::Result<Self, String> {
        shlex::split(text)
            .map(Self)
            .ok_or_else(|| "words with balanced quotes".into())
    }
}

impl Service {
    fn variables(&self) -> impl Iterator<Item = Option<(&str, &str)>> {
        self.environment
            .iter()
            .flat_map(|words| &words.0)
            .map(|word| word.split_once('=').filter(|(name, _)| !name.is_empty()))
    }

    fn daemon<'a>(&'a self, cx: &'a Context) -> Daemon<'a> {
        let arguments = self.cmdline_options.iter().flat_map(|words| &words.0);
        let command = cx
            .command(&self.binfile)
            .args(arguments)
            .dir(&self.workdir)
            .user(self.user.as_deref());
        let command = self
            .variables()
            .flatten()
            .fold(command, |command, (name, value)| command.env(name, value));
        let mut daemon = Daemon::new(command, &self.pidfile).stop_signal(self.stop_signal);
        daemon = self.logfile.iter().fold(daemon, Daemon::log);
        daemon = self.errlogfile.iter().fold(daemon, Daemon::error_log);
        daemon = self.stop_timeout.into_iter().fold(daemon, Daemon::grace);
        if self.forking {
            daemon = daemon.forking();
        }
        if self.port.is_some() || self.monitor_hook.is_some() {
            daemon.ready_when(|| self.serves(cx))
        } else {
            daemon
        }
    }

    fn serves(&self, cx: &Context) -> Result {
        if let Some(port) = self.port {
            let patience = (cx.remaining() / 2).max(Duration::from_millis(10));
            TcpStream::connect_timeout(&SocketAddr::new(self.address, port), patience)
                .explain(format_args!("port {port}"))?;
        }
        self.monitor_hook.iter().try_for_each(|hook| {
            cx.command("/bin/sh")
                .args(["-c", hook])
                .run()
                .map(drop)
                .explain("monitor_hook")
        })
    }
}

impl Agent for Service {
    fn observe(&self, cx: &Context) -> Result<State> {
        self.daemon(cx).observe()
    }

    fn start(&self, cx: &Context) -> Result {
        self.daemon(cx).start()
    }

    fn stop(&self, cx: &Context) -> Result {
        self.daemon(cx).stop()
    }

    fn validate(&self) -> Result {
        if self.variables().any(|variable| variable.is_none()) {
            Err(Error::everywhere(
                "environment must consist of NAME=VALUE words",
            ))
        } else {
            Ok(())
        }
    }

    fn check_host(&self, cx: &Context) -> Result {
        self.daemon(cx).check()
    }
}

fn main() -> ExitCode {
    // The reloadable parameters are read anew by each action, so there is nothing to apply.
    Definition::<Service>::new("daemon")
        .version(env!("CARGO_PKG_VERSION"))
        .reload_agent(|_, _| Ok(()))
        .run()
}
