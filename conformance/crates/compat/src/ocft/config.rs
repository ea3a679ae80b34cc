//! What an ocft configuration says. All of its text is Latin-1; see `latin1`.

#[derive(Default)]
pub struct Config {
    pub agent: String,
    /// The directory that holds the agent.
    pub agent_root: Option<String>,
    /// The packages that must be installed.
    pub packages: Vec<String>,
    /// In seconds.
    pub hang_timeout: Option<u32>,
    /// The section VARIABLE, as bash.
    pub variables: String,
    /// The section SETUP-AGENT, as bash.
    pub setup: String,
    /// The section CLEANUP-AGENT, as bash.
    pub cleanup: String,
    pub cases: Vec<Case>,
}

pub struct Case {
    pub title: String,
    pub statements: Vec<Statement>,
}

pub enum Statement {
    Env(String),
    Unenv(String),
    Bash(String),
    BashAtExit(String),
    AgentRun {
        action: String,
        /// An exit code, or the name of the variable that holds one.
        expected: Option<String>,
    },
    Remote(RemoteStatement),
}

/// Any statement for another host, which ocfkit does not run.
pub struct RemoteStatement {
    pub host: String,
    pub line_number: usize,
}

impl Case {
    pub fn first_remote_statement(&self) -> Option<&RemoteStatement> {
        self.statements
            .iter()
            .find_map(|statement| match statement {
                Statement::Remote(remote) => Some(remote),
                _ => None,
            })
    }
}
