//! What the tests of the command line share.

use std::collections::BTreeSet;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, OnceLock};
use std::time::{Duration, Instant};

use assert_cmd::Command;
use serde_json::Value;

pub const OCFKIT: &str = env!("CARGO_BIN_EXE_ocfkit");
pub const PIDFILE: [&str; 2] = ["-o", "pidfile={dir}/pid"];
/// For the fixtures' service, which takes writes while it is promoted or has been left open.
pub const DATA: [&str; 4] = [
    "--write",
    "[ -e {dir}/pid.promoted ] || test -e {dir}/pid.open; echo $VALUE >>{dir}/pid.data",
    "--read",
    "cat {dir}/pid.data",
];

/// The option of a check that takes minutes when it is whole. `scripts/soak whole` asks for that.
pub fn quick_unless_soaking() -> Option<&'static str> {
    std::env::var_os("WHOLE_CHECKS")
        .is_none()
        .then_some("--quick")
}

/// The absolute path of a file in the repository.
pub fn repo(path: &str) -> String {
    Path::new(env!("CARGO_MANIFEST_DIR"))
        .parent()
        .unwrap()
        .join(path)
        .to_str()
        .unwrap()
        .into()
}

/// The path of a test agent.
pub fn test_agent(path: &str) -> String {
    repo(&format!("conformance/tests/agents/{path}"))
}

/// A command that has ended, with assertions that can be chained.
#[derive(Debug)]
pub struct CommandOutput {
    pub code: i32,
    pub out: String,
    pub err: String,
}

impl CommandOutput {
    pub fn capture(command: &mut Command) -> Self {
        let output = command
            .env_remove("OCF_ROOT")
            .timeout(Duration::from_secs(900))
            .output()
            .unwrap();
        let text = |bytes| String::from_utf8_lossy(bytes).into_owned();
        Self {
            code: output.status.code().expect("it ran out of time"),
            out: text(&output.stdout),
            err: text(&output.stderr),
        }
    }

    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, code, "{}{}", self.out, self.err);
        self
    }

    /// Line breaks and indentation do not count.
    #[track_caller]
    pub fn says(self, text: &str) -> Self {
        let flat = |text: &str| text.split_whitespace().collect::<Vec<_>>().join(" ");
        assert!(
            flat(&format!("{} {}", self.out, self.err)).contains(&flat(text)),
            "no {text:?} in:\n{}{}",
            self.out,
            self.err
        );
        self
    }

    #[track_caller]
    pub fn never_says(self, text: &str) -> Self {
        assert!(
            !self.out.contains(text) && !self.err.contains(text),
            "{text:?} in:\n{}{}",
            self.out,
            self.err
        );
        self
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.out)
            .unwrap_or_else(|_| panic!("no JSON in: {}{}", self.out, self.err))
    }
}

pub fn ocfkit(args: &[&str]) -> CommandOutput {
    program(OCFKIT, args)
}

pub fn program(name: &str, args: &[&str]) -> CommandOutput {
    CommandOutput::capture(Command::new(name).args(args))
}

/// Runs a bash script, which finds the binary in `$OCFKIT` and the repository in `$REPO`.
pub fn shell(dir: &Path, script: &str) -> CommandOutput {
    CommandOutput::capture(
        Command::new("bash")
            .args(["-euc", script])
            .current_dir(dir)
            .env("OCFKIT", OCFKIT)
            .env("REPO", repo("")),
    )
}

/// Runs a script where it cannot touch the host: as the set-up of a sandbox that is then thrown
/// away.
pub fn confined(script: &str) -> CommandOutput {
    let scratch = Scratch::new();
    let script = scratch.file("script", script);
    let repo = repo("");
    let body = format!(
        r#"[ "$1" = go ] || exit 3
export OCFKIT={OCFKIT} REPO={repo}
cd /ocfkit/dir
exec env -i PATH="$PATH" OCFKIT=$OCFKIT REPO=$REPO bash -eu {script}"#
    );
    let agent = scratch.agent("runner", &body);
    ocfkit(&["run", &agent, "go", "--no-lines", "--timeout", "10min"])
}

/// The one subject of a JSON report.
pub fn subject(args: &[&str]) -> Value {
    ocfkit(&[args, &["--format", "json"]].concat()).json()["subjects"][0].take()
}

/// The rules that failed at any of these levels, sorted.
pub fn failed_rules(subject: &Value, levels: &[&str]) -> Vec<String> {
    let mut rules = BTreeSet::new();
    for result in subject["results"].as_array().unwrap() {
        if result["outcome"] == "fail" && levels.contains(&result["level"].as_str().unwrap()) {
            rules.insert(result["rule"].as_str().unwrap().to_owned());
        }
    }
    rules.into_iter().collect()
}

pub const ALL_LEVELS: &[&str] = &["must", "should", "advice"];

/// The subject's first result for this rule.
pub fn result<'a>(subject: &'a Value, rule: &str) -> &'a Value {
    subject["results"]
        .as_array()
        .unwrap()
        .iter()
        .find(|result| result["rule"] == rule)
        .unwrap_or_else(|| panic!("no {rule} in {subject}"))
}

/// A temporary directory that every user may read.
pub struct Scratch(tempfile::TempDir);

impl Scratch {
    pub fn new() -> Self {
        let permissions = PermissionsExt::from_mode(0o755);
        let dir = tempfile::Builder::new().permissions(permissions).tempdir();
        Self(dir.unwrap())
    }

    pub fn dir(&self) -> &Path {
        self.0.path()
    }

    pub fn path(&self, name: &str) -> String {
        self.dir().join(name).to_str().unwrap().into()
    }

    pub fn file(&self, name: &str, text: &str) -> String {
        std::fs::create_dir_all(self.dir().join(name).parent().unwrap()).unwrap();
        std::fs::write(self.path(name), text).unwrap();
        self.path(name)
    }

    pub fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.path(name)).unwrap()
    }

    /// A file that this process wrote could still be open in another test's fork, so `install`
    /// makes the executable.
    pub fn executable(&self, name: &str, text: &str) -> String {
        let draft = self.file(".draft", text);
        program("install", &["-D", &draft, &self.path(name)]).exits(0);
        self.path(name)
    }

    pub fn agent(&self, name: &str, body: &str) -> String {
        self.executable(name, &format!("#!/bin/sh\n{body}\n"))
    }

    /// The sound test agent with some of its functions replaced.
    pub fn variant(&self, changes: &str) -> String {
        self.agent(
            "variant",
            &format!(". {}\n{changes}\nmain", test_agent("base.sh")),
        )
    }
}

/// One of the SDK's agents, built on first use.
pub fn sdk_agent(name: &str) -> String {
    static BUILT: OnceLock<PathBuf> = OnceLock::new();
    let dir = BUILT.get_or_init(build_sdk_agents);
    dir.join(name).to_str().unwrap().into()
}

/// Builds them with ocfkit's own profile, and returns their directory.
fn build_sdk_agents() -> PathBuf {
    let dir = Path::new(OCFKIT).parent().unwrap();
    let manifest = repo("Cargo.toml");
    let mut args = vec!["build", "--quiet", "--package", "ocfkit-agent-*"];
    args.extend(["--bins", "--examples", "--manifest-path", &manifest]);
    if dir.ends_with("release") {
        args.push("--release");
    }
    program(env!("CARGO"), &args).exits(0);
    dir.into()
}

/// Works through the items in three threads.
pub fn in_parallel<T: Send>(items: Vec<T>, work: impl Fn(T) + Sync) {
    assert!(!items.is_empty());
    let queue = Mutex::new(items.into_iter());
    let next = || queue.lock().unwrap().next();
    std::thread::scope(|scope| {
        for _ in 0..3 {
            scope.spawn(|| {
                while let Some(item) = next() {
                    work(item);
                }
            });
        }
    });
}

#[track_caller]
pub fn eventually(what: &str, condition: impl Fn() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(60);
    while !condition() {
        assert!(Instant::now() < deadline, "timed out waiting until {what}");
        std::thread::sleep(Duration::from_millis(20));
    }
}

/// Whether a process with exactly this command line exists anywhere on the host.
pub fn is_running(command: &str) -> bool {
    program("pgrep", &["-xf", command]).code == 0
}

/// A directory with Pacemaker's real tools, whose usual paths the sandbox covers with stand-ins.
pub fn real_tools() -> String {
    static COPIED: OnceLock<String> = OnceLock::new();
    let copy = || {
        let dir = format!("{}/real-tools", env!("CARGO_TARGET_TMPDIR"));
        shell(
            "/usr/sbin".as_ref(),
            &format!(
                "install -D -t {dir} crm_attribute crm_master crm_node crm_resource crm_mon cibadmin attrd_updater crm_simulate pacemakerd"
            ),
        )
        .exits(0);
        dir
    };
    COPIED.get_or_init(copy).clone()
}

/// The directory of the newest installed server's programs.
pub fn debians_postgresql() -> String {
    shell("/".as_ref(), "ls -dv /usr/lib/postgresql/*/bin | tail -n 1")
        .exits(0)
        .out
        .trim()
        .into()
}

/// What is expected of the packages of Debian 12, or of those of Debian 13.
pub fn by_debian<T>(twelve: T, thirteen: T) -> T {
    let version = std::fs::read_to_string("/etc/debian_version").unwrap();
    match version.split('.').next().unwrap() {
        "12" => twelve,
        "13" => thirteen,
        other => panic!("nothing is known of the agents of Debian {other}"),
    }
}
