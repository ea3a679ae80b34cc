//! Asks the real Pacemaker what it would do with a CIB.

use crate::support::*;

/// The cluster's status once the real scheduler has done what it can.
pub fn final_status(text: &str) -> String {
    let scratch = Scratch::new();
    let simulated = program(
        "crm_simulate",
        &["--simulate", "--xml-file", &scratch.file("cib.xml", text)],
    );
    let (_, status) = simulated
        .out
        .split_once("Revised Cluster Status")
        .expect(&simulated.out);
    status.into()
}

/// What the scheduler does from a cold start, and then after the changes, with single spaces.
fn transitions(cib: &str, changes: &[&str]) -> [String; 2] {
    let scratch = Scratch::new();
    let cold = scratch.file("cold.xml", cib);
    let warm = scratch.path("warm.xml");
    let first = program("crm_simulate", &["-S", "-x", &cold, "-O", &warm]).exits(0);
    let second = program("crm_simulate", &[&["-S", "-x", &warm], changes].concat()).exits(0);
    [first, second].map(|output| output.out.split_whitespace().collect::<Vec<_>>().join(" "))
}

pub fn cold_start(cib: &str) -> String {
    let [first, _] = transitions(cib, &[]);
    first
}

pub fn after_changes(cib: &str, changes: &[&str]) -> String {
    let [_, second] = transitions(cib, changes);
    second
}

/// What the scheduler does when the first node of a running cluster goes into standby.
pub fn after_standby(cib: &str) -> String {
    let scratch = Scratch::new();
    scratch.file("cold.xml", cib);
    let script = "crm_simulate -S -x cold.xml -O warm.xml >cold.log
        CIB_file=warm.xml crm_attribute --node n1 --name standby --update on
        crm_simulate -S -x warm.xml | tr -s ' '";
    shell(scratch.dir(), script).exits(0).out
}

pub fn crm_verify(cib: &str) -> String {
    program(
        "crm_verify",
        &["-V", "-x", &Scratch::new().file("cib.xml", cib)],
    )
    .err
}

pub fn a_stays_stopped(cib: &str) -> bool {
    !cold_start(cib).contains("a start on")
}

pub fn a_starts_before_promotion(cib: &str) -> bool {
    let actions = cold_start(cib);
    actions.find("a start on").unwrap() < actions.find("promote on").unwrap()
}

pub fn a_starts_on_the_standby(cib: &str) -> bool {
    let actions = cold_start(cib);
    actions.contains("promote on n2") && actions.contains("a start on n1")
}

pub fn nothing_is_promoted(cib: &str) -> bool {
    !cold_start(cib).contains("promote on")
}
