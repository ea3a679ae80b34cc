//! The same calls go to the stand-ins and to the real tools on a live node, and must give and do the same.
//!
//! DIFFERENTIAL_CALLS and DIFFERENTIAL_SEED choose the generated ones.

mod calls;

use std::collections::BTreeSet;
use std::io::{BufRead, BufReader, Write};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use regex_lite::Regex;

use crate::support::*;

const ASK: &str = r#"ask() { (eval "$1") >/run/out 2>/run/err </dev/null; echo "ANSWER $? x$(basenc --base16 -w0 /run/out) x$(basenc --base16 -w0 /run/err)"; }"#;
const EFFECT: &str = "cibadmin -Q --xpath '//nvpair|//rsc_location'";
const CALLS_PER_ACTION: usize = 100;

/// What only a real cluster has, and what differs from one to the next. docs/pacemaker.md lists the same.
const ALLOWANCES: &[(&str, &str)] = &[
    (
        r"(?s)<(lrm|node_history|bans|operations)[ >].*?</(lrm|node_history|bans|operations)>",
        "",
    ),
    (
        r"<(pacemakerd|last_update|last_change|rsc_defaults|fencing-topology|rsc_location id=.location-1)\b.*",
        "",
    ),
    (
        r"(?m)^(Status of pacemakerd|  \* Last (updated|change)):.*",
        "",
    ),
    (
        r#" (cib-last-written|update-origin|update-client|update-user|crm-debug-origin)="[^"]*""#,
        "",
    ),
    (
        r#" (epoch|num_updates|dc-uuid|is_dc|build|features)="[^"]*""#,
        " $1",
    ),
    (r#"(in_ccm|crmd)="[0-9]{10}""#, "$1=TIME"),
    (r#"(version[^0-9]*[0-9]\.[0-9]\.[0-9]+)-[0-9a-z.]+"#, "$1"),
    (r#"(<current_dc .*) name="n." id=".""#, "$1"),
    (r"Current DC: n.", "Current DC:"),
    (r"(?s)\(Build: .*?(Supporting v[0-9.]+).*", "$1"),
    (r"call=.*?(rc=[0-9]+).*\):", "$1:"),
    // The order of a node's attributes depends on which daemon wrote it last.
    (r#"uname="(n.)" id="(.)""#, r#"id="$2" uname="$1""#),
    (r#"<cluster_property_set id="[^"]*"/>"#, ""),
    (r"(?s)^\s*(Usage: |This command is deprecated).*", ""),
    ("&#x09;", "&#9;"),
    ("&#x0A;", "&#10;"),
    ("&apos;", "'"),
    (r"(?s)<constraints>\s*</constraints>", "<constraints/>"),
];

#[derive(Debug, PartialEq)]
struct Answer {
    code: String,
    /// Sorted, since Pacemaker lists attributes in the order of a hash table.
    out: Vec<String>,
    err: Vec<String>,
}

struct Reader(Vec<(Regex, &'static str)>);

impl Reader {
    fn answer(&self, line: &str) -> Option<Answer> {
        let mut words = line.split_once("ANSWER ")?.1.split_whitespace();
        let code = words.next()?.to_owned();
        let mut lines = || {
            let hex = &words.next().unwrap()[1..];
            let bytes = Vec::from_iter(
                (0..hex.len())
                    .step_by(2)
                    .map(|at| u8::from_str_radix(&hex[at..at + 2], 16).unwrap()),
            );
            let allow = |text: String, (pattern, with): &(Regex, &str)| {
                pattern.replace_all(&text, *with).into_owned()
            };
            let text = self
                .0
                .iter()
                .fold(String::from_utf8_lossy(&bytes).into_owned(), allow);
            let mut lines = Vec::from_iter(
                text.lines()
                    .filter(|line| !line.trim().is_empty())
                    .map(String::from),
            );
            lines.sort();
            lines
        };
        Some(Answer {
            code,
            out: lines(),
            err: lines(),
        })
    }
}

fn changes_something(call: &str) -> bool {
    let commands = [
        "-v",
        "-U",
        "-B",
        "-D",
        "--update",
        "--delete",
        "--attr-value",
    ];
    call.split(' ')
        .any(|word| commands.iter().any(|it| word.starts_with(it)))
}

/// After each change, what the CIB and the attribute daemon then hold.
fn with_effects(calls: impl IntoIterator<Item = String>) -> Vec<String> {
    let name = Regex::new(r"(?:-n|--name)[ =](t-[a-z]+)").unwrap();
    let with_effect = |call: String| {
        let in_daemon = name
            .captures(&call)
            .filter(|_| call.contains("attrd_updater"));
        let in_daemon = in_daemon.map(|it| {
            format!(
                "env -u OCF_RESKEY_CRM_meta_on_node attrd_updater -Q -A -n {}",
                &it[1]
            )
        });
        let effects =
            changes_something(&call).then(|| [EFFECT.into()].into_iter().chain(in_daemon));
        [call].into_iter().chain(effects.into_iter().flatten())
    };
    calls.into_iter().flat_map(with_effect).collect()
}

fn of_stand_ins(
    scratch: &Scratch,
    agent: &str,
    steps: &[&str],
    calls: &[String],
    reader: &Reader,
) -> Vec<Answer> {
    let write = |(number, calls): (usize, &[String])| {
        scratch.file(&format!("ask{number}"), &(calls.join("\n") + "\n"));
        format!("ask{number}")
    };
    let actions = Vec::from_iter(calls.chunks(CALLS_PER_ACTION).enumerate().map(write));
    let options = [
        "run",
        agent,
        "-o",
        "pidfile=/run/pid",
        "--no-lines",
        "--timeout",
        "5min",
    ];
    let ran = ocfkit(
        &[
            &options,
            steps,
            &Vec::from_iter(actions.iter().map(String::as_str)),
        ]
        .concat(),
    );
    let answers = Vec::from_iter(ran.out.lines().filter_map(|line| reader.answer(line)));
    assert_eq!(answers.len(), calls.len(), "{}", ran.err);
    answers
}

fn asking_agent(scratch: &Scratch) -> String {
    let dir = scratch.path("");
    scratch.variant(&format!(
        "{ASK}\nunknown() {{ while read -r call; do ask \"$call\"; done <{dir}$action; }}"
    ))
}

fn reader() -> Reader {
    Reader(
        ALLOWANCES
            .iter()
            .map(|(pattern, with)| (Regex::new(pattern).unwrap(), *with))
            .collect(),
    )
}

fn compare(is_clone: bool, calls: impl IntoIterator<Item = String>) {
    let scratch = Scratch::new();
    let reader = reader();
    let agent = asking_agent(&scratch);
    let calls = with_effects(
        ["crm_attribute -n stonith-enabled -v false".into()]
            .into_iter()
            .chain(calls),
    );
    let steps: &[&str] = if is_clone {
        &["start", "promote"]
    } else {
        &["--plain", "start"]
    };
    let ours = of_stand_ins(&scratch, &agent, steps, &calls, &reader);

    let (kind, top, role) = if is_clone {
        ("promotable = {}", "test-clone", "promoted")
    } else {
        ("", "test", "running")
    };
    let story = format!(
        "version = 1\nnodes = 2\n[[resource]]\nid = 'test'\nagent = '{agent}'\nparameters.pidfile = '/run/pid'\n{kind}
        operations = [{{ name = 'monitor', interval = '10s'{} }}]
        [[location]]\nrsc = '{top}'\nnode = 'n2'\nscore = '-INFINITY'
        [[step]]\nexpect.{role}.test = 'n1'
        [[step]]\nrun = '''crm_attribute -n stonith-enabled -v false; crm_attribute -n cluster-name -v ocfkit
            crm_resource -r power --meta -p target-role -v Stopped'''
        expect.running.power = 0
        [[step]]\nrun = '''for part in '//primitive[@id=\"power\"]' '//cluster_property_set[nvpair/@name=\"dc-deadtime\"]'
            do cibadmin --delete --xpath \"$part\"; done'''",
        if is_clone { ", role = 'Promoted'" } else { "" }
    );
    let mut node = Command::new(OCFKIT)
        .args([
            "scenario",
            &scratch.file("story.toml", &story),
            "--shell",
            "n1",
        ])
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(std::fs::File::create(scratch.path("said")).unwrap())
        .spawn()
        .unwrap();
    let mut input = node.stdin.take().unwrap();
    let mut output = BufReader::new(node.stdout.take().unwrap()).lines();
    writeln!(
        input,
        "export LC_ALL=C OCF_RESOURCE_INSTANCE=test OCF_RESKEY_CRM_meta_on_node=n1\n{ASK}"
    )
    .unwrap();
    let mut ask = |call: &str| {
        writeln!(input, "ask {}", shlex::try_quote(call).unwrap()).unwrap();
        output
            .find_map(|line| reader.answer(&line.unwrap()))
            .unwrap_or_else(|| panic!("the cluster has ended: {}", scratch.read("said")))
    };
    let mut differences = Vec::new();
    for (number, (call, ours)) in calls.iter().zip(ours).enumerate() {
        // A real change takes a moment to arrive.
        let deadline =
            Instant::now() + Duration::from_secs(if differences.is_empty() { 20 } else { 2 });
        let is_final =
            |real: &Answer| *real == ours || changes_something(call) || Instant::now() > deadline;
        let mut real = std::iter::repeat_with(|| ask(call)).find(is_final).unwrap();
        if real != ours && differences.len() < 10 {
            let mut ours = ours;
            let common = Vec::from_iter(
                ours.out
                    .iter()
                    .filter(|line| real.out.contains(line))
                    .cloned(),
            );
            [&mut ours, &mut real]
                .into_iter()
                .for_each(|it| it.out.retain(|line| !common.contains(line)));
            let cause = calls[..=number]
                .iter()
                .rfind(|it| changes_something(it))
                .unwrap();
            differences.push(format!(
                "{call}\n  last change: {cause}\n  ours: {ours:?}\n  real: {real:?}"
            ));
        } else if real != ours {
            break;
        }
    }
    drop(input);
    output.for_each(drop);
    node.wait().unwrap();
    assert!(differences.is_empty(), "{}", differences.join("\n"));
    println!("{} calls gave the same", calls.len());
}

fn lines(text: &str) -> impl Iterator<Item = String> {
    text.lines().map(String::from)
}

#[test]
fn a_clone_gets_the_answers_of_the_real_tools() {
    let number =
        |name: &str, default: u64| std::env::var(name).map_or(default, |it| it.parse().unwrap());
    let generated = calls::generated(
        number("DIFFERENTIAL_SEED", 1),
        number("DIFFERENTIAL_CALLS", 120) as usize,
    );
    compare(
        true,
        lines(calls::OF_AGENTS)
            .chain(lines(calls::EDGES))
            .chain(generated),
    );
}

#[test]
fn a_plain_resource_gets_the_answers_of_the_real_tools() {
    compare(false, lines(calls::OF_PLAIN_AGENTS));
}

#[test]
fn the_documented_gaps_are_refused_as_unsupported() {
    let scratch = Scratch::new();
    let calls = Vec::from_iter(lines(calls::UNSUPPORTED));
    let options = ["--pacemaker", "2.1.5"];
    for answer in of_stand_ins(
        &scratch,
        &asking_agent(&scratch),
        &options,
        &calls,
        &reader(),
    ) {
        assert!(
            answer.code == "3" && answer.err[0].contains("stand-in does not support"),
            "{answer:?}"
        );
    }
}

/// Each tool with each of the options that follow it, also where the text calls it through a variable.
fn options_used(text: &str) -> BTreeSet<(String, String)> {
    let tools = "crm_(?:attribute|master|node|resource|mon|simulate|failcount|standby|ticket)|attrd_updater|cibadmin|crmadmin|stonith_admin|pacemakerd";
    let joined = text
        .replace("\\\n", " ")
        .replace("crm_mon_no_validation", "crm_mon")
        .replace("ocf_promotion_score", "crm_attribute");
    let mut text = Regex::new(r#"",\s+""#)
        .unwrap()
        .replace_all(&joined, " ")
        .into_owned();
    let assignment = Regex::new(&format!(
        r#"(?m)^\s*(?:my \$)?([A-Z_]+) *= *"?\S*\b({tools})\b"#
    ))
    .unwrap();
    for (name, tool) in Vec::from_iter(
        assignment
            .captures_iter(&text)
            .map(|it| (it[1].to_owned(), it[2].to_owned())),
    ) {
        text = Regex::new(&format!(r"\$\{{?{name}\b\}}?"))
            .unwrap()
            .replace_all(&text, &*tool)
            .into_owned();
    }
    let call = Regex::new(&format!(r#"\b({tools})"?( [^|;&()`\n]*)"#)).unwrap();
    let option = Regex::new(r" (--?[a-zA-Z1$][-a-zA-Z]*)").unwrap();
    let code = text
        .lines()
        .filter(|line| !line.trim_start().starts_with('#') && !line.contains("ocf_log"));
    let calls = code
        .flat_map(|line| call.captures_iter(line))
        .map(|it| (it[1].to_owned(), it[2].to_owned()));
    calls
        .flat_map(|(tool, rest)| {
            Vec::from_iter(
                option
                    .captures_iter(&rest)
                    .map(|it| (tool.clone(), it[1].to_owned())),
            )
        })
        .collect()
}

#[test]
fn every_option_that_the_installed_agents_use_is_among_the_calls() {
    let ours =
        options_used(&[calls::OF_AGENTS, calls::OF_PLAIN_AGENTS, calls::UNSUPPORTED].join("\n"));
    let files = walkdir::WalkDir::new("/usr/lib/ocf").into_iter().flatten();
    let texts = files
        .filter_map(|it| std::fs::read_to_string(it.path()).ok())
        .filter(|it| it.contains("crm") || it.contains("attrd"));
    let theirs = BTreeSet::from_iter(texts.flat_map(|text| options_used(&text)));
    assert!(theirs.len() > 60, "{theirs:?}");
    assert_eq!(
        Vec::from_iter(theirs.difference(&ours)),
        Vec::<&(String, String)>::new()
    );
}
