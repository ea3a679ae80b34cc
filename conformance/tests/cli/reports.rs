//! The formats of a report, from a real run. The crate `ocfkit-report` has snapshots of each.

use crate::support::*;

/// Its stop prints what would be markup in HTML, XML, Markdown or a terminal.
const HOSTILE_STOP: &str = r#"stop() { printf '<script>alert(1)</script> ]]> \033[2J \001\n```\n# heading\n'; fail 1 '<img src=x> | [a](b)'; }"#;

#[test]
fn one_run_gives_every_format_and_agent_output_stays_text() {
    let scratch = Scratch::new();
    let agent = scratch.variant(HOSTILE_STOP);
    let report_options = ["r.json", "r.xml", "r.sarif", "r.md", "r.html"]
        .map(|name| format!("--report={}", scratch.path(name)));
    let mut args = vec![
        "check",
        &agent,
        "--only",
        "stop-when-stopped,migration,unknown-action",
    ];
    args.extend(PIDFILE);
    args.extend(report_options.iter().map(String::as_str));
    ocfkit(&args).exits(1).never_says("\x1b");

    shell(
        scratch.dir(),
        "xmllint --xpath 'concat(//testsuite/@failures, count(//skipped), //failure)' r.xml",
    )
    .exits(0)
    .says(&format!("11{agent}:3: stop()"))
    .says("expected: 0 (success)")
    .says("<script>alert(1)</script> ]]>");

    let page = scratch.read("r.html");
    assert!(page.contains("&lt;script&gt;"));
    for markup in ["<script", "<img", "://"] {
        assert!(!page.contains(markup), "{markup}");
    }

    for line in scratch.read("r.md").lines() {
        let is_agent_output = ["<script", "```", "heading"]
            .iter()
            .any(|part| line.contains(part));
        let is_code_block = line.starts_with("      ");
        assert!(!is_agent_output || is_code_block, "{line}");
    }

    let sarif: serde_json::Value = serde_json::from_str(&scratch.read("r.sarif")).unwrap();
    let alert = &sarif["runs"][0]["results"][0];
    assert_eq!(alert["ruleId"], "stop-when-stopped");
    assert_eq!(alert["level"], "error");

    shell(
        scratch.dir(),
        "/usr/bin/python3 -m jsonschema -i r.json $REPO/docs/report.schema.json",
    )
    .exits(0);
}

#[test]
fn sarif_gives_each_alert_a_line_and_makes_none_of_a_waived_finding() {
    let scratch = Scratch::new();
    scratch.agent("agent", "echo '<resource-agent'");
    let alerts = || {
        let sarif = shell(scratch.dir(), "$OCFKIT lint ./agent --format sarif").json();
        sarif["runs"][0]["results"].as_array().unwrap().clone()
    };
    let found = alerts();
    assert_eq!(
        found[0]["locations"][0]["physicalLocation"]["region"]["startLine"],
        1
    );
    let rule = &found[0]["ruleId"];
    scratch.file(
        "ocfkit.toml",
        &format!("version = 1\n[[waiver]]\nrule = {rule}\nreason = 'known'\n"),
    );
    assert_eq!(alerts().len(), found.len() - 1);
}

#[test]
fn the_published_schema_is_current() {
    let generated = ocfkit(&["generate", "schema"]).out;
    let published = std::fs::read_to_string(repo("docs/report.schema.json")).unwrap();
    assert_eq!(generated, published, "run scripts/update-docs");
}
