//! Which files of one crate import which others.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use proc_macro2::{TokenStream, TokenTree};
use syn::{Item, UseTree, Visibility};
use walkdir::WalkDir;

/// As in `["crate", "check", "Rule"]`. The crate's root is empty.
type ItemPath = Vec<String>;

#[derive(Default)]
struct SourceFile {
    /// Each name that `use` brings in, with its path as written.
    names: BTreeMap<String, ItemPath>,
    /// Every path that it depends on, as written. Passing a name on with `pub use` is no
    /// dependency.
    paths: Vec<ItemPath>,
    has_unsafe: bool,
}

impl SourceFile {
    fn parse(text: &str) -> Self {
        let without_tests = text.split("#[cfg(test)]\nmod tests").next().unwrap();
        let mut file = Self::default();
        for item in syn::parse_file(without_tests).unwrap().items {
            if let Item::Use(item) = item {
                file.add_use(&item.tree, Vec::new(), &item.vis);
            }
        }
        file.add_paths_in_code(without_tests.parse().unwrap());
        file
    }

    fn add_use(&mut self, tree: &UseTree, mut path: ItemPath, visibility: &Visibility) {
        let mut alias = None;
        match tree {
            UseTree::Path(inner) => {
                path.push(inner.ident.to_string());
                return self.add_use(&inner.tree, path, visibility);
            }
            UseTree::Group(group) => {
                for inner in &group.items {
                    self.add_use(inner, path.clone(), visibility);
                }
                return;
            }
            UseTree::Name(name) => path.push(name.ident.to_string()),
            UseTree::Rename(rename) => {
                path.push(rename.ident.to_string());
                alias = Some(rename.rename.to_string());
            }
            UseTree::Glob(_) => alias = Some("*".into()),
        }
        path.pop_if(|last| last == "self");
        if matches!(visibility, Visibility::Inherited) {
            self.paths.push(path.clone());
        }
        let name = alias.unwrap_or_else(|| path.last().unwrap().clone());
        self.names.insert(name, path);
    }

    /// It reads tokens, so that it sees into macros.
    fn add_paths_in_code(&mut self, tokens: TokenStream) {
        let mut tokens = tokens.into_iter();
        let mut path = Vec::new();
        let mut colons = 0;
        while let Some(token) = tokens.next() {
            if matches!(&token, TokenTree::Punct(mark) if mark.as_char() == ':') {
                colons += 1;
                continue;
            }
            if colons != 2 || !matches!(token, TokenTree::Ident(_)) {
                self.add_path(std::mem::take(&mut path));
            }
            colons = 0;
            match token {
                TokenTree::Ident(word) if word == "use" => {
                    tokens.find(|token| token.to_string() == ";");
                }
                TokenTree::Ident(word) if word == "unsafe" => self.has_unsafe = true,
                TokenTree::Ident(word) => path.push(word.to_string()),
                TokenTree::Group(group) => self.add_paths_in_code(group.stream()),
                _ => {}
            }
        }
        self.add_path(path);
    }

    fn add_path(&mut self, path: ItemPath) {
        if path.len() > 1 {
            self.paths.push(path);
        }
    }
}

/// The files of a crate, by their module.
pub struct CrateSource(BTreeMap<ItemPath, SourceFile>);

impl CrateSource {
    pub fn read(src: &Path) -> Self {
        let mut files = Vec::new();
        for entry in WalkDir::new(src) {
            let path = entry.unwrap().into_path();
            // A package with both has its code in the library.
            let is_thin_main = path == src.join("main.rs") && src.join("lib.rs").exists();
            if path.extension().is_some_and(|extension| extension == "rs") && !is_thin_main {
                let relative = path.strip_prefix(src).unwrap().to_str().unwrap();
                files.push((relative.into(), std::fs::read_to_string(&path).unwrap()));
            }
        }
        Self::parse(files)
    }

    /// Takes each file's path and text.
    pub fn parse(files: impl IntoIterator<Item = (String, String)>) -> Self {
        let mut modules = BTreeMap::new();
        for (path, text) in files {
            let mut module: ItemPath = path
                .trim_end_matches(".rs")
                .split('/')
                .map(String::from)
                .collect();
            module.pop_if(|last| ["mod", "lib", "main"].contains(&last.as_str()));
            modules.insert(module, SourceFile::parse(&text));
        }
        Self(modules)
    }

    pub fn has_unsafe(&self) -> bool {
        self.0.values().any(|file| file.has_unsafe)
    }

    /// The file that defines what the path names, through any re-exports. For other crates, that is
    /// `from` itself.
    fn resolve(&self, from: &[String], path: &[String]) -> ItemPath {
        let Some((first, rest)) = path.split_first() else {
            return from.to_vec();
        };
        let child = [from, std::slice::from_ref(first)].concat();
        match first.as_str() {
            "crate" => self.resolve(&[], rest),
            "self" => self.resolve(from, rest),
            "super" => self.resolve(&from[..from.len() - 1], rest),
            _ if self.0.contains_key(&child) => self.resolve(&child, rest),
            _ => match self.0[from].names.get(first) {
                Some(origin) if origin[0] != *first => self.resolve(from, &[origin, rest].concat()),
                _ => from.to_vec(),
            },
        }
    }

    fn imports(&self, module: &ItemPath) -> BTreeSet<ItemPath> {
        let paths = &self.0[module].paths;
        let mut imports: BTreeSet<_> = paths
            .iter()
            .map(|path| self.resolve(module, path))
            .collect();
        imports.remove(module);
        imports
    }

    /// The modules along one circle, with the first again at the end.
    pub fn find_circle(&self) -> Option<Vec<String>> {
        let mut left: BTreeMap<_, _> = self
            .0
            .keys()
            .map(|module| (module.clone(), self.imports(module)))
            .collect();
        // What imports nothing that is left cannot be on a circle.
        loop {
            let modules: BTreeSet<ItemPath> = left.keys().cloned().collect();
            left.retain(|_, imports| !imports.is_disjoint(&modules));
            if left.len() == modules.len() {
                break;
            }
        }
        let mut walk = vec![left.keys().next()?];
        loop {
            let imports = &left[*walk.last()?];
            let next = imports.iter().find(|module| left.contains_key(*module))?;
            let first_visit = walk.iter().position(|module| *module == next);
            walk.push(next);
            if let Some(start) = first_visit {
                return Some(
                    walk[start..]
                        .iter()
                        .map(|module| module.join("::"))
                        .collect(),
                );
            }
        }
    }
}
