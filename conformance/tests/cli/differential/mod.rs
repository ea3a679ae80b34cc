//! The stand-ins and the real tools on a live node get the same calls, and must answer and act
//! alike.
//!
//! DIFFERENTIAL_CALLS and DIFFERENTIAL_SEED choose the generated calls.

mod answer;
mod calls;
mod live_node;
mod usage;

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use answer::{ASK_FUNCTION, Answer};
use calls::{AGENT_CALLS, EDGE_CASES, PLAIN_AGENT_CALLS, UNSUPPORTED};
use live_node::{LiveNode, ResourceMode};
use regex_lite::Regex;
use usage::options_used;

use crate::support::*;

const QUERY_CIB: &str = "cibadmin -Q --xpath '//nvpair|//rsc_location'";
const CALLS_PER_ACTION: usize = 100;
const MAX_DIFFERENCES: usize = 10;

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
        .any(|word| commands.iter().any(|command| word.starts_with(command)))
}

/// After each change, adds queries of what the CIB and the attribute daemon then hold.
fn with_queries_after_changes(calls: Vec<String>) -> Vec<String> {
    let name_pattern = Regex::new(r"(?:-n|--name)[ =](t-[a-z]+)").unwrap();
    let mut all = Vec::new();
    for call in calls {
        all.push(call.clone());
        if !changes_something(&call) {
            continue;
        }
        all.push(QUERY_CIB.into());
        if call.contains("attrd_updater")
            && let Some(captures) = name_pattern.captures(&call)
        {
            let name = &captures[1];
            all.push(format!(
                "env -u OCF_RESKEY_CRM_meta_on_node attrd_updater -Q -A -n {name}"
            ));
        }
    }
    all
}

/// An agent whose unknown actions make the calls in the scratch file of that name.
fn write_asking_agent(scratch: &Scratch) -> String {
    let dir = scratch.path("");
    scratch.variant(&format!(
        "{ASK_FUNCTION}\nunknown() {{ while read -r call; do ask \"$call\"; done <{dir}$action; }}"
    ))
}

/// `preparation` has the options and steps of `ocfkit run` that come before the calls.
fn ask_stand_ins(
    scratch: &Scratch,
    agent: &str,
    preparation: &[&str],
    calls: &[String],
) -> Vec<Answer> {
    let mut actions = Vec::new();
    for (number, chunk) in calls.chunks(CALLS_PER_ACTION).enumerate() {
        let action = format!("ask{number}");
        scratch.file(&action, &(chunk.join("\n") + "\n"));
        actions.push(action);
    }
    let mut args = vec![
        "run",
        agent,
        "-o",
        "pidfile=/run/pid",
        "--no-lines",
        "--timeout",
        "5min",
    ];
    args.extend(preparation);
    args.extend(actions.iter().map(String::as_str));
    let ran = ocfkit(&args);
    let answers: Vec<Answer> = ran.out.lines().filter_map(Answer::parse).collect();
    assert_eq!(answers.len(), calls.len(), "{}", ran.err);
    answers
}

/// Repeats a query until it gives what is expected, since a real change takes a moment to arrive.
fn ask_until(node: &mut LiveNode, call: &str, expected: &Answer, timeout: Duration) -> Answer {
    let deadline = Instant::now() + timeout;
    loop {
        let answer = node.ask(call);
        if answer == *expected || changes_something(call) || Instant::now() > deadline {
            return answer;
        }
    }
}

/// Shows how the answers to the last of `calls` differ, without the lines that both have.
fn describe_difference(calls: &[String], mut ours: Answer, mut real: Answer) -> String {
    let our_lines = ours.out.clone();
    ours.out.retain(|line| !real.out.contains(line));
    real.out.retain(|line| !our_lines.contains(line));
    let call = calls.last().unwrap();
    let last_change = calls.iter().rfind(|call| changes_something(call)).unwrap();
    format!("{call}\n  last change: {last_change}\n  ours: {ours:?}\n  real: {real:?}")
}

fn assert_same_answers(mode: ResourceMode, mut calls: Vec<String>) {
    let scratch = Scratch::new();
    let agent = write_asking_agent(&scratch);
    calls.insert(0, "crm_attribute -n stonith-enabled -v false".into());
    let calls = with_queries_after_changes(calls);
    let preparation = match mode {
        ResourceMode::Promotable => ["start", "promote"],
        ResourceMode::Plain => ["--plain", "start"],
    };
    let our_answers = ask_stand_ins(&scratch, &agent, &preparation, &calls);

    let mut node = LiveNode::boot(&scratch, &agent, mode);
    let mut differences = Vec::new();
    for (index, ours) in our_answers.into_iter().enumerate() {
        let timeout = Duration::from_secs(if differences.is_empty() { 20 } else { 2 });
        let real = ask_until(&mut node, &calls[index], &ours, timeout);
        if real == ours {
            continue;
        }
        if differences.len() == MAX_DIFFERENCES {
            break;
        }
        differences.push(describe_difference(&calls[..=index], ours, real));
    }
    node.shut_down();
    assert!(differences.is_empty(), "{}", differences.join("\n"));
    println!("{} calls gave the same", calls.len());
}

fn lines(text: &str) -> Vec<String> {
    text.lines().map(String::from).collect()
}

fn number_from_env(name: &str, default: u64) -> u64 {
    std::env::var(name).map_or(default, |text| text.parse().unwrap())
}

#[test]
fn a_clone_gets_the_answers_of_the_real_tools() {
    let seed = number_from_env("DIFFERENTIAL_SEED", 1);
    let count = number_from_env("DIFFERENTIAL_CALLS", 120) as usize;
    let calls = [
        lines(AGENT_CALLS),
        lines(EDGE_CASES),
        calls::generate(seed, count),
    ];
    assert_same_answers(ResourceMode::Promotable, calls.concat());
}

#[test]
fn a_plain_resource_gets_the_answers_of_the_real_tools() {
    assert_same_answers(ResourceMode::Plain, lines(PLAIN_AGENT_CALLS));
}

#[test]
fn the_documented_gaps_are_refused_as_unsupported() {
    let scratch = Scratch::new();
    let agent = write_asking_agent(&scratch);
    let options = ["--pacemaker", "2.1.5"];
    for answer in ask_stand_ins(&scratch, &agent, &options, &lines(UNSUPPORTED)) {
        assert!(
            answer.code == "3" && answer.err[0].contains("stand-in does not support"),
            "{answer:?}"
        );
    }
}

#[test]
fn every_option_that_the_installed_agents_use_is_among_the_calls() {
    let covered = options_used(&[AGENT_CALLS, PLAIN_AGENT_CALLS, UNSUPPORTED].join("\n"));
    let mut used = BTreeSet::new();
    for file in walkdir::WalkDir::new("/usr/lib/ocf").into_iter().flatten() {
        if let Ok(text) = std::fs::read_to_string(file.path())
            && (text.contains("crm") || text.contains("attrd"))
        {
            used.extend(options_used(&text));
        }
    }
    assert!(used.len() > 60, "{used:?}");
    let uncovered: Vec<_> = used.difference(&covered).collect();
    assert!(uncovered.is_empty(), "{uncovered:?}");
}
