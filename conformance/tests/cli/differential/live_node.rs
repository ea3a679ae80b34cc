//! A shell on a node of a real cluster that is set up like the stand-ins' one.

use std::fs::File;
use std::io::{BufRead, BufReader, Lines, Write};
use std::process::{Child, ChildStdin, ChildStdout, Command, Stdio};

use super::answer::{ASK_FUNCTION, Answer};
use crate::support::*;

#[derive(Clone, Copy)]
pub enum ResourceMode {
    Plain,
    Promotable,
}

pub struct LiveNode<'a> {
    scratch: &'a Scratch,
    ocfkit: Child,
    input: ChildStdin,
    output: Lines<BufReader<ChildStdout>>,
}

impl<'a> LiveNode<'a> {
    pub fn boot(scratch: &'a Scratch, agent: &str, mode: ResourceMode) -> Self {
        let file = scratch.file("story.toml", &scenario(agent, mode));
        let mut ocfkit = Command::new(OCFKIT)
            .args(["scenario", &file, "--shell", "n1"])
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(File::create(scratch.path("stderr")).unwrap())
            .spawn()
            .unwrap();
        let mut input = ocfkit.stdin.take().unwrap();
        let output = BufReader::new(ocfkit.stdout.take().unwrap()).lines();
        let variables = "LC_ALL=C OCF_RESOURCE_INSTANCE=test OCF_RESKEY_CRM_meta_on_node=n1";
        writeln!(input, "export {variables}\n{ASK_FUNCTION}").unwrap();
        Self {
            scratch,
            ocfkit,
            input,
            output,
        }
    }

    pub fn ask(&mut self, call: &str) -> Answer {
        writeln!(self.input, "ask {}", shlex::try_quote(call).unwrap()).unwrap();
        self.output
            .find_map(|line| Answer::parse(&line.unwrap()))
            .unwrap_or_else(|| panic!("the cluster has ended: {}", self.scratch.read("stderr")))
    }

    pub fn shut_down(mut self) {
        drop(self.input);
        // ocfkit cannot end while its report waits in the pipe.
        self.output.for_each(drop);
        self.ocfkit.wait().unwrap();
    }
}

/// Runs the resource on n1, and removes what the stand-ins' cluster does not have.
fn scenario(agent: &str, mode: ResourceMode) -> String {
    let (clone_table, top_id, role, monitor_role) = match mode {
        ResourceMode::Plain => ("", "test", "running", ""),
        ResourceMode::Promotable => (
            "promotable = {}",
            "test-clone",
            "promoted",
            ", role = 'Promoted'",
        ),
    };
    format!(
        "version = 1\nnodes = 2\n[[resource]]\nid = 'test'\nagent = '{agent}'\nparameters.pidfile = '/run/pid'\n{clone_table}
        operations = [{{ name = 'monitor', interval = '10s'{monitor_role} }}]
        [[location]]\nrsc = '{top_id}'\nnode = 'n2'\nscore = '-INFINITY'
        [[step]]\nexpect.{role}.test = 'n1'
        [[step]]\nrun = '''crm_attribute -n stonith-enabled -v false
            crm_resource -r power --meta -p target-role -v Stopped'''
        expect.running.power = 0
        [[step]]\nrun = '''for part in '//primitive[@id=\"power\"]' '//cluster_property_set[nvpair/@name=\"dc-deadtime\"]'
            do cibadmin --delete --xpath \"$part\"; done
            crm_attribute -n cluster-name -v ocfkit'''"
    )
}
