//! Agents in a checkout of upstream's resource-agents, which run without being built.

use crate::support::*;

/// Upstream's layout, made of what Debian has installed. Its library is a template again, as it is
/// upstream.
const MAKE_UPSTREAM_TREE: &str = "mkdir -p upstream/heartbeat; cd upstream/heartbeat
    cp /usr/lib/ocf/lib/heartbeat/ocf[-.]* /usr/lib/ocf/resource.d/heartbeat/symlink .
    sed 's|/usr/sbin|@sbindir@|' ocf-shellfuncs >ocf-shellfuncs.in; rm ocf-shellfuncs; cd ../..";

#[test]
fn a_template_runs_unbuilt_with_its_trees_library() {
    let scratch = Scratch::new();
    shell(scratch.dir(), MAKE_UPSTREAM_TREE).exits(0);
    let template = std::fs::read_to_string("/usr/lib/ocf/resource.d/heartbeat/Dummy").unwrap();
    let template = template
        .replacen("/bin/sh", "@BASH_SHELL@", 1)
        .replace("dummy_stop() {", "dummy_stop() {\n  misspelt; tree_only");
    scratch.file("upstream/heartbeat/Mine.in", &template);
    scratch.executable("upstream/heartbeat/Mine", "#!/bin/sh\necho stale");
    let line_index = template.lines().position(|line| line.contains("misspelt"));
    let line = line_index.unwrap() + 1;
    let prelude = "cd upstream
        echo 'tree_only() { echo from the tree; }' >>heartbeat/ocf-returncodes
        export TMPDIR=$PWD/../tmp
        mkdir -p $TMPDIR";
    let ocfkit_in_tree =
        |command: &str| shell(scratch.dir(), &format!("{prelude}; $OCFKIT {command}"));
    ocfkit_in_tree("check heartbeat/Mine.in --quick")
        .says(&format!("at heartbeat/Mine.in:{line}:3"))
        .says("from the tree")
        .says(&format!("library {}", scratch.path("upstream/heartbeat")))
        .never_says("ocfkit-tree");
    ocfkit_in_tree("check heartbeat/Mine.in --quick --ocf-root /usr/lib/ocf")
        .says("library /usr/lib/ocf/lib/heartbeat")
        .says("tree_only: command not found");
    ocfkit_in_tree("run heartbeat/Mine start").says("stale");
    ocfkit_in_tree("lint heartbeat").says("2 checked");
    std::fs::remove_file(scratch.path("upstream/heartbeat/Mine")).unwrap();
    ocfkit_in_tree("run heartbeat/Mine stop").says("from the tree");
    assert_eq!(shell(scratch.dir(), "ls tmp").out, "");
}

/// The contents of each fenced block of a language in a Markdown text.
fn code_blocks<'a>(markdown: &'a str, language: &str) -> Vec<&'a str> {
    let opening = format!("```{language}\n");
    markdown
        .split(&opening)
        .skip(1)
        .map(|rest| rest.split("```").next().unwrap())
        .collect()
}

#[test]
fn the_guide_leads_from_a_clone_to_a_saved_test() {
    let scratch = Scratch::new();
    let commit = "git -C upstream -c user.name=test -c user.email=test@localhost commit -qm tree";
    shell(
        scratch.dir(),
        &format!("{MAKE_UPSTREAM_TREE}; git init -q upstream; git -C upstream add .; {commit}"),
    )
    .exits(0);
    let guide = std::fs::read_to_string(repo("docs/scripts.md")).unwrap();
    let commands = code_blocks(&guide, "sh");
    let outputs = code_blocks(&guide, "text");
    let exit_codes = [1, 1, 0, 0];
    assert_eq!(commands.len(), exit_codes.len());
    assert_eq!(outputs.len(), exit_codes.len());
    let redirect = format!(
        "export GIT_ALLOW_PROTOCOL=file GIT_CONFIG_COUNT=1 GIT_CONFIG_KEY_0=url.{}.insteadOf \
         GIT_CONFIG_VALUE_0=https://github.com/ClusterLabs/resource-agents PATH=${{OCFKIT%/*}}:$PATH",
        scratch.path("upstream")
    );
    for (index, (commands, output)) in commands.iter().zip(outputs).enumerate() {
        let enter = if index > 0 { "cd resource-agents" } else { "" };
        let mut ran = shell(scratch.dir(), &format!("{redirect}\n{enter}\n{commands}"))
            .exits(exit_codes[index]);
        for line in output.lines() {
            ran = ran.says(line);
        }
    }
}
