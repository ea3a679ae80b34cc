//! ocf:ocfkit:daemon.

use std::net::{IpAddr, SocketAddr, TcpStream};
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use ocf_sdk::{
    Agent, Command, Context, Daemon, Definition, Error, Explain, Parameters, Result, State,
    StopSignal, Value,
};

/// Runs any program as a daemon.
///
/// It takes the parameters of ocf:heartbeat:anything. Start waits until the daemon is ready. Stop
/// ends its whole process tree, by force if need be, and never signals a stranger that has its old
/// pid.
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
    /// How long to wait before killing it. At most, and by default, three quarters of the stop
    /// timeout.
    #[ocf(reloadable)]
    stop_timeout: Option<Duration>,
}

/// Text that is split as a shell would split it.
struct Words(Vec<String>);

impl Value for Words {
    fn parse(text: &str) -> std::result::Result<Self, String> {
        shlex::split(text)
            .map(Self)
            .ok_or_else(|| "words with balanced quotes".into())
    }
}

fn words_of(parameter: &Option<Words>) -> &[String] {
    match parameter {
        Some(Words(words)) => words,
        None => &[],
    }
}

/// The name and the value in `NAME=VALUE`.
fn split_assignment(word: &str) -> Option<(&str, &str)> {
    word.split_once('=').filter(|(name, _)| !name.is_empty())
}

impl Service {
    fn command(&self, cx: &Context) -> Command {
        let mut command = cx
            .command(&self.binfile)
            .args(words_of(&self.cmdline_options))
            .dir(&self.workdir)
            .user(self.user.as_deref());
        for word in words_of(&self.environment) {
            if let Some((name, value)) = split_assignment(word) {
                command = command.env(name, value);
            }
        }
        command
    }

    fn daemon<'a>(&'a self, cx: &'a Context) -> Daemon<'a> {
        let mut daemon = Daemon::new(self.command(cx), &self.pidfile).stop_signal(self.stop_signal);
        if let Some(path) = &self.logfile {
            daemon = daemon.log(path);
        }
        if let Some(path) = &self.errlogfile {
            daemon = daemon.error_log(path);
        }
        if let Some(timeout) = self.stop_timeout {
            daemon = daemon.grace(timeout);
        }
        if self.forking {
            daemon = daemon.forking();
        }
        if self.port.is_some() || self.monitor_hook.is_some() {
            daemon = daemon.ready_when(|| self.check_health(cx));
        }
        daemon
    }

    fn check_health(&self, cx: &Context) -> Result {
        if let Some(port) = self.port {
            let address = SocketAddr::new(self.address, port);
            let timeout = (cx.remaining() / 2).max(Duration::from_millis(10));
            TcpStream::connect_timeout(&address, timeout).explain(format_args!("port {port}"))?;
        }
        if let Some(hook) = &self.monitor_hook {
            let shell = cx.command("/bin/sh").args(["-c", hook]);
            shell.run().explain("monitor_hook")?;
        }
        Ok(())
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
        for word in words_of(&self.environment) {
            if split_assignment(word).is_none() {
                return Err(Error::everywhere(
                    "environment must consist of NAME=VALUE words",
                ));
            }
        }
        Ok(())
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
