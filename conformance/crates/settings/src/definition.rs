//! The one definition of a check's settings.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use ocfkit_mocks::Mock;
use ocfkit_ocf::{Action, Pacemaker};
use ocfkit_sandbox::{DiskSize, Equipment};

use crate::origin::SettingsOrigin;
use crate::single_value::SingleValue;

/// How an agent is run.
///
/// # Adding a setting
///
/// Add a field here, and a row to `DEFINITIONS` below:
///
/// ```text
/// pub keep_logs: bool,
///
/// Definition::new("keep-logs", Field::Switch(|s| &mut s.keep_logs))
///     .help("Keep the agent's logs"),
/// ```
///
/// For a value, use `Field::Value` with an `Option` of any type that has `FromStr`, `Display` and
/// `Debug`. A small type of its own can stand in this file. Its `FromStr` refuses what is wrong,
/// and its key takes a string. Unless any text will do, give the row an `example`.
///
/// Under `--cluster`, Pacemaker runs the agent and not the driver. If the setting would have no
/// effect there, mark the row `not_with_cluster`, so that it is refused.
///
/// Then read `settings.keep_logs` where it matters. From the row follow the flag `--keep-logs` of
/// `check` and `run`, the key `keep-logs` of suites and recipes, the library's
/// `Check::switch("keep-logs")`, merging, the `repeat` command, what `--save` writes, the
/// fingerprint of a shard, and this crate's tests.
///
/// Options that choose what is judged, such as `--quick` and `--skip`, are not settings: `run` has
/// no use for them, a recipe may not give them, and `repeat` leaves them out.
#[derive(Clone, Default)]
pub struct Settings {
    pub parameters: BTreeMap<String, String>,
    pub env: BTreeMap<String, String>,
    pub instance: Option<String>,
    /// Run once if a copy of the files keeps all that they did, and otherwise for each case.
    pub setup: Vec<String>,
    pub setup_each: Vec<String>,
    pub equipment: Equipment,
    pub crash: Option<String>,
    pub serves: Option<String>,
    pub write: Option<String>,
    pub read: Option<String>,
    pub no_loss: bool,
    pub plain: bool,
    pub timeouts: Timeouts,
    pub max_wait: Option<Duration>,
    /// Whether a script gets no second pass for its lines and coverage.
    pub no_lines: bool,

    // The fields below have no row, since none is simply both a flag and a key.
    /// One release of a `ReleaseSet`, or `None` for the default.
    pub pacemaker: Option<Pacemaker>,
    /// `--no-sandbox`, which no file may turn on.
    pub no_sandbox: bool,
    /// Only files give these. The first that matches answers.
    pub mocks: Vec<Mock>,
    /// Where the recipe that these settings begin with comes from.
    pub recipe: Option<String>,
    /// The parameters that only the recipe gives. It may be for another version of the agent.
    pub recipe_parameters: Vec<String>,
    /// Where the commands run, if not in the working directory.
    pub cwd: Option<PathBuf>,
    /// Whether following a script also records its variables.
    pub shows_values: bool,
    pub origin: Option<SettingsOrigin>,
    /// The values that later steps give to parameters, of which some may be secret.
    pub values_from_steps: Vec<(String, String)>,
}

/// Replacements for the advertised timeouts: by action, or under `None` for all.
pub type Timeouts = BTreeMap<Option<Action>, Duration>;

/// It needs quoting in a shell and in TOML.
pub const AWKWARD_TEXT: &str = "it's \"a=b\" \\ $é\nand more";

/// In the order of `--help`.
pub const DEFINITIONS: &[Definition] = &[
    Definition::new("option", Field::Pairs(|s| &mut s.parameters))
        .short('o')
        .key("parameters")
        .value_name("NAME=VALUE")
        .help("Set a parameter; {dir} stands for a fresh scratch directory"),
    Definition::new("env", Field::Pairs(|s| &mut s.env))
        .value_name("NAME=VALUE")
        .help("Set an environment variable for the agent"),
    Definition::new("instance", Field::Value(|s| &mut s.instance))
        .short('n')
        .value_name("NAME")
        .example("db")
        .help("The resource's name [default: test]"),
    Definition::new("setup", Field::List(|s| &mut s.setup))
        .value_name("COMMAND")
        .help("Prepare the sandbox with a shell command; it runs once if it only writes files"),
    Definition::new("setup-each", Field::List(|s| &mut s.setup_each))
        .value_name("COMMAND")
        .help("Like --setup, but run anew for every case"),
    Definition::new("disk", Field::Disks(|s| &mut s.equipment.disks))
        .not_with_cluster()
        .key("disks")
        .value_name("SIZE")
        .help(
            "Give every case a fresh block device, such as 64M; \
             they are {disk1}, {disk2} and so on",
        ),
    Definition::new("vm", Field::Switch(|s| &mut s.equipment.vm))
        .not_with_cluster()
        .help("Run the cases under a kernel of their own, in QEMU, with real root"),
    Definition::new("systemd", Field::Switch(|s| &mut s.equipment.systemd))
        .not_with_cluster()
        .help("Run systemd as the first process of every case"),
    Definition::new("crash", Field::Value(|s| &mut s.crash))
        .value_name("COMMAND")
        .help("A shell command that makes the service die, in place of SIGKILL"),
    Definition::new("serves", Field::Value(|s| &mut s.serves))
        .value_name("COMMAND")
        .help("A shell command that succeeds only while the service really serves"),
    Definition::new("write", Field::Value(|s| &mut s.write))
        .value_name("COMMAND")
        .help(
            "A shell command that stores $VALUE through this node's instance, \
             and succeeds only if that is acknowledged",
        ),
    Definition::new("read", Field::Value(|s| &mut s.read))
        .value_name("COMMAND")
        .help("A shell command that prints all values that this node's instance holds, one a line"),
    Definition::new("no-loss", Field::Switch(|s| &mut s.no_loss))
        .help("Promise that no fault loses an acknowledged write, as with synchronous replication"),
    Definition::new("plain", Field::Switch(|s| &mut s.plain))
        .help("Treat it as a plain resource, even if it advertises promote"),
    Definition::new("timeout", Field::Timeouts(|s| &mut s.timeouts))
        .value_name("[ACTION=]TIME")
        .help("Replace the advertised timeout of one action, or of all"),
    Definition::new("max-wait", Field::Time(|s| &mut s.max_wait))
        .value_name("TIME")
        .help("The longest wait for one call [default: 60s, and 20s after a fault]"),
    Definition::new("no-lines", Field::Switch(|s| &mut s.no_lines))
        .help("Do without source lines and coverage, which take a second pass"),
];

/// The field of [`Settings`] that holds a setting. The variant decides how it is spelt and merged.
#[derive(Clone, Copy)]
pub enum Field {
    /// A flag without a value. Its key takes `true`, or `false` to undo an earlier `true`.
    Switch(Accessor<bool>),
    /// One value of any type with `FromStr` and `Display`, in an `Option`. A later one replaces it.
    Value(Accessor<dyn SingleValue>),
    /// One duration, such as `30s`. A later one replaces it.
    Time(Accessor<Option<Duration>>),
    /// A repeatable flag, or a list in TOML. Later texts are appended.
    List(Accessor<Vec<String>>),
    /// A repeatable `NAME=VALUE`, or a table in TOML. A later value replaces that of the same name.
    Pairs(Accessor<BTreeMap<String, String>>),
    /// Like `Pairs`. In TOML, its key has the timeout for all actions, and `timeouts` the others.
    Timeouts(Accessor<Timeouts>),
    /// Like `List`, but later disks replace all earlier ones, so that they keep their numbers.
    Disks(Accessor<Vec<DiskSize>>),
}

/// One function serves for writing and for reading, so code that only reads works on a clone.
pub type Accessor<T> = fn(&mut Settings) -> &mut T;

/// A setting that is both a flag and a key.
#[derive(Clone, Copy)]
pub struct Definition {
    /// Without the dashes.
    pub flag: &'static str,
    pub short: Option<char>,
    /// In suites and recipes.
    pub key: &'static str,
    pub value_name: &'static str,
    pub help: &'static str,
    /// A valid value, with which this crate's tests try a `Field::Value`.
    pub example: &'static str,
    /// Whether `check --cluster` takes it.
    pub works_with_cluster: bool,
    pub field: Field,
}

impl Definition {
    /// The name is that of both the flag and the key.
    const fn new(name: &'static str, field: Field) -> Self {
        Self {
            flag: name,
            short: None,
            key: name,
            value_name: "VALUE",
            help: "",
            example: AWKWARD_TEXT,
            works_with_cluster: true,
            field,
        }
    }

    const fn short(mut self, letter: char) -> Self {
        self.short = Some(letter);
        self
    }

    const fn key(mut self, key: &'static str) -> Self {
        self.key = key;
        self
    }

    const fn value_name(mut self, value_name: &'static str) -> Self {
        self.value_name = value_name;
        self
    }

    const fn example(mut self, example: &'static str) -> Self {
        self.example = example;
        self
    }

    const fn not_with_cluster(mut self) -> Self {
        self.works_with_cluster = false;
        self
    }

    const fn help(mut self, help: &'static str) -> Self {
        self.help = help;
        self
    }
}
