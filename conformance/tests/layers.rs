//! The shape of the source: imports run down the layers, and never in a circle.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use proc_macro2::{TokenStream, TokenTree};
use syn::{Item, UseTree, Visibility};

/// From the top. Features share a layer, and may not import each other.
const LAYERS: [&str; 7] = [
    "main cli",
    "lib api catalogue suite helpers",
    "check verify scenario compat scaffold",
    "report",
    "cluster driver",
    "sandbox",
    "cib metadata finding ocf xml toml_file document files text",
];
const FEATURES: usize = 2;

type Module = Vec<String>;

#[derive(Default)]
struct File {
    /// Each name that `use` brings in, with its path as written.
    names: BTreeMap<String, Vec<String>>,
    /// Every path that it depends on, as written. Passing a name on with `pub use` is no dependency.
    paths: Vec<Vec<String>>,
    is_unsafe: bool,
}

fn flatten(tree: &UseTree, mut path: Vec<String>, found: &mut Vec<(String, Vec<String>)>) {
    let mut leaf = |name: String, last: String| {
        path.extend((last != "self").then_some(last));
        found.push((
            if name == "self" {
                path[path.len() - 1].clone()
            } else {
                name
            },
            path.clone(),
        ));
    };
    match tree {
        UseTree::Name(it) => leaf(it.ident.to_string(), it.ident.to_string()),
        UseTree::Rename(it) => leaf(it.rename.to_string(), it.ident.to_string()),
        UseTree::Glob(_) => leaf("*".into(), "self".into()),
        UseTree::Path(it) => flatten(&it.tree, [path, vec![it.ident.to_string()]].concat(), found),
        UseTree::Group(group) => group
            .items
            .iter()
            .for_each(|tree| flatten(tree, path.clone(), found)),
    }
}

/// Paths in code, macros included.
fn scan(tokens: TokenStream, file: &mut File) {
    let mut tokens = tokens.into_iter();
    let mut path = Vec::new();
    let mut colons = 0;
    while let Some(token) = tokens.next() {
        match token {
            TokenTree::Punct(punct) if punct.as_char() == ':' => colons += 1,
            TokenTree::Ident(word) if colons == 2 => {
                (path, colons) = ([path, vec![word.to_string()]].concat(), 0)
            }
            other => {
                file.paths
                    .extend(Some(std::mem::take(&mut path)).filter(|path| path.len() > 1));
                colons = 0;
                match other {
                    TokenTree::Ident(word) if word == "use" => {
                        drop(tokens.find(|it| it.to_string() == ";"))
                    }
                    TokenTree::Ident(word) if word == "unsafe" => file.is_unsafe = true,
                    TokenTree::Ident(word) => path.push(word.to_string()),
                    TokenTree::Group(group) => scan(group.stream(), file),
                    _ => {}
                }
            }
        }
    }
    file.paths.extend(Some(path).filter(|path| path.len() > 1));
}

fn read(text: &str) -> File {
    let text = text.split("#[cfg(test)]\nmod tests").next().unwrap();
    let mut file = File::default();
    for item in syn::parse_file(text).unwrap().items {
        let Item::Use(item) = item else { continue };
        let mut found = Vec::new();
        flatten(&item.tree, Vec::new(), &mut found);
        let is_private = matches!(item.vis, Visibility::Inherited);
        file.paths.extend(
            found
                .iter()
                .filter(|_| is_private)
                .map(|(_, path)| path.clone()),
        );
        file.names.extend(found);
    }
    scan(text.parse().unwrap(), &mut file);
    file
}

struct Source(BTreeMap<Module, File>);

impl Source {
    fn of(files: impl IntoIterator<Item = (String, String)>) -> Self {
        let module = |path: &str| {
            let parts = path
                .trim_end_matches(".rs")
                .split('/')
                .filter(|part| !matches!(*part, "mod" | "lib"));
            parts.map(String::from).collect()
        };
        Self(
            files
                .into_iter()
                .map(|(path, text)| (module(&path), read(&text)))
                .collect(),
        )
    }

    fn of_checker() -> Self {
        let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
        let paths = walkdir::WalkDir::new(&root)
            .into_iter()
            .map(|entry| entry.unwrap().into_path());
        Self::of(
            paths
                .filter(|path| path.extension().is_some_and(|it| it == "rs"))
                .map(|path| {
                    (
                        path.strip_prefix(&root).unwrap().to_str().unwrap().into(),
                        std::fs::read_to_string(&path).unwrap(),
                    )
                }),
        )
    }

    /// The file that defines what the path names, through any re-exports; `from` itself for other crates.
    fn resolve(&self, from: &Module, path: &[String]) -> Module {
        let Some((first, rest)) = path.split_first() else {
            return from.clone();
        };
        let child = [from.clone(), vec![first.clone()]].concat();
        match first.as_str() {
            "crate" => self.resolve(&Vec::new(), rest),
            "self" => self.resolve(from, rest),
            "super" => self.resolve(&from[..from.len() - 1].to_vec(), rest),
            _ if self.0.contains_key(&child) => self.resolve(&child, rest),
            _ => match self.0[from]
                .names
                .get(first)
                .filter(|origin| origin[0] != *first)
            {
                Some(origin) => self.resolve(from, &[origin, rest].concat()),
                None => from.clone(),
            },
        }
    }

    fn imports(&self, from: &Module) -> BTreeSet<Module> {
        let file = &self.0[from];
        let passed_on = file
            .names
            .values()
            .filter(|_| from.last().is_some_and(|name| name == "prelude"));
        let paths = file.paths.iter().chain(passed_on);
        paths
            .map(|path| self.resolve(from, path))
            .filter(|to| to != from)
            .collect()
    }

    /// The files that are on a circle, or import one that is.
    fn tangled(&self) -> Vec<String> {
        let mut left: BTreeMap<&Module, _> = self
            .0
            .keys()
            .map(|module| (module, self.imports(module)))
            .collect();
        while let Some(free) = left
            .keys()
            .find(|it| left[*it].iter().all(|to| !left.contains_key(to)))
            .copied()
        {
            left.remove(free);
        }
        left.keys().map(|module| module.join("::")).collect()
    }

    fn upward(&self) -> Vec<String> {
        let top = |module: &Module| module.first().map_or("lib".into(), String::clone);
        let layer = |module: &Module| {
            let found = LAYERS
                .iter()
                .position(|layer| layer.split(' ').any(|name| name == top(module)));
            found.unwrap_or_else(|| panic!("{module:?} is in no layer"))
        };
        let edges = self
            .0
            .keys()
            .flat_map(|from| self.imports(from).into_iter().map(move |to| (from, to)));
        let is_wrong = |(from, to): &(&Module, Module)| {
            layer(to) < layer(from)
                || ([layer(from), layer(to)] == [FEATURES; 2] && top(from) != top(to))
        };
        edges
            .filter(is_wrong)
            .map(|(from, to)| format!("{} -> {}", from.join("::"), to.join("::")))
            .collect()
    }
}

#[test]
fn imports_run_down_the_layers() {
    assert_eq!(Source::of_checker().upward(), [""; 0]);
}

#[test]
fn no_file_imports_itself_through_others() {
    assert_eq!(Source::of_checker().tangled(), [""; 0]);
}

#[test]
fn a_rule_sees_the_engine_only_through_the_prelude() {
    let source = Source::of_checker();
    let rules = source
        .0
        .keys()
        .filter(|module| module.len() == 4 && module[..2] == ["check", "rules"]);
    for rule in rules {
        let seen = source.imports(rule);
        assert!(
            seen.iter().any(|to| *to == ["check", "prelude"]),
            "{rule:?}"
        );
        let is_open = |to: &Module| {
            !matches!(&*to[0], "check" | "driver") || matches!(&*to[1], "prelude" | "rules")
        };
        assert!(seen.iter().all(is_open), "{rule:?} imports {seen:?}");
    }
}

#[test]
fn only_the_sandbox_is_unsafe() {
    let source = Source::of_checker();
    let tops: BTreeSet<&str> = source
        .0
        .iter()
        .filter(|(_, file)| file.is_unsafe)
        .map(|(it, _)| &*it[0])
        .collect();
    assert_eq!(tops, ["sandbox"].into());
}

#[test]
fn breaches_are_found_through_re_exports_and_macros() {
    let files = [
        ("lib.rs", ""),
        ("check/mod.rs", "pub use a::A; pub use b::{B as Bee};"),
        ("check/a.rs", "use super::Bee;"),
        (
            "check/b.rs",
            "fn f() { println!(\"{}\", crate::check::A::new()); }",
        ),
        (
            "verify.rs",
            "use crate::check::{self}; const X: u8 = check::A::X;",
        ),
        ("text.rs", "use crate::report::*;"),
        ("report.rs", ""),
    ];
    let source = Source::of(files.map(|(path, text)| (path.into(), text.into())));
    assert_eq!(source.tangled(), ["check::a", "check::b", "verify"]);
    assert_eq!(
        source.upward(),
        ["text -> report", "verify -> check", "verify -> check::a"]
    );
}
