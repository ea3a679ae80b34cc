//! The shape of the source: crates depend only on lower layers, and no file imports itself through
//! others.

mod imports;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::process::Command;

use imports::CrateSource;
use serde_json::Value;

/// The checker's crates, from the top.
const LAYERS: [&[&str]; 7] = [
    &["ocfkit"],
    &["suite", "catalogue"],
    &[
        "rules", "engine", "verify", "scenario", "compat", "scaffold",
    ],
    &["report"],
    &["cluster", "driver", "settings", "mocks", "stand-ins"],
    &["sandbox", "discovery"],
    &["cib", "findings", "ocf", "script", "source"],
];
const FEATURES: usize = 2;

struct Package {
    name: String,
    dir: PathBuf,
    /// Those in the workspace.
    dependencies: Vec<String>,
}

impl Package {
    fn is_of_checker(&self) -> bool {
        self.dir.starts_with(env!("CARGO_MANIFEST_DIR"))
    }

    fn source(&self) -> CrateSource {
        CrateSource::read(&self.dir.join("src"))
    }
}

fn workspace() -> Vec<Package> {
    let output = Command::new(env!("CARGO"))
        .args(["metadata", "--no-deps", "--format-version", "1"])
        .output()
        .unwrap();
    let metadata: Value = serde_json::from_slice(&output.stdout).unwrap();
    let short_name = |package: &Value| {
        package["name"]
            .as_str()
            .unwrap()
            .trim_start_matches("ocfkit-")
            .to_owned()
    };
    let mut packages = Vec::new();
    for package in metadata["packages"].as_array().unwrap() {
        let manifest = Path::new(package["manifest_path"].as_str().unwrap());
        let dependencies = package["dependencies"].as_array().unwrap().iter();
        let local = dependencies.filter(|dependency| dependency["path"].is_string());
        packages.push(Package {
            name: short_name(package),
            dir: manifest.parent().unwrap().into(),
            dependencies: local.map(short_name).collect(),
        });
    }
    assert!(packages.len() > LAYERS.concat().len());
    packages
}

fn layer_of(name: &str) -> Option<usize> {
    LAYERS.iter().position(|layer| layer.contains(&name))
}

#[test]
fn the_checkers_crates_depend_only_on_lower_layers_and_never_on_the_sdk() {
    for package in workspace().into_iter().filter(Package::is_of_checker) {
        let name = &package.name;
        let layer = layer_of(name).unwrap_or_else(|| panic!("{name} is in no layer"));
        for dependency in &package.dependencies {
            let other_layer = layer_of(dependency).unwrap_or_else(|| {
                panic!("{name} depends on {dependency}, which is no part of the checker")
            });
            assert!(
                other_layer >= layer,
                "{name} depends on {dependency}, which is above it"
            );
            let are_features = layer == FEATURES && other_layer == FEATURES;
            let is_one_feature = name == "rules" && dependency == "engine";
            assert!(
                !are_features || is_one_feature,
                "the feature {name} depends on the feature {dependency}"
            );
        }
    }
}

#[test]
fn no_file_imports_itself_through_others() {
    let mut circles = Vec::new();
    for package in workspace() {
        // A package of examples has no modules.
        if !package.dir.join("src").is_dir() {
            continue;
        }
        if let Some(circle) = package.source().find_circle() {
            circles.push(format!("{}: {}", package.name, circle.join(" -> ")));
        }
    }
    assert_eq!(circles, [""; 0]);
}

#[test]
fn of_the_checker_only_the_sandbox_is_unsafe() {
    let names: BTreeSet<String> = workspace()
        .into_iter()
        .filter(|package| package.is_of_checker() && package.source().has_unsafe())
        .map(|package| package.name)
        .collect();
    assert_eq!(names, ["sandbox".to_owned()].into());
}

#[test]
fn a_circle_is_found_through_re_exports_and_macros() {
    let files = [
        ("lib.rs", ""),
        ("check/mod.rs", "pub use a::A; pub use b::{B as Bee};"),
        ("check/a.rs", "use super::Bee;"),
        (
            "check/b.rs",
            r#"fn f() { println!("{}", crate::check::A::new()); }"#,
        ),
        (
            "verify.rs",
            "use crate::check::{self}; const X: u8 = check::A::X;",
        ),
    ];
    let source = CrateSource::parse(files.map(|(path, text)| (path.into(), text.into())));
    assert_eq!(
        source.find_circle().unwrap(),
        ["check::a", "check::b", "check::a"]
    );
}
