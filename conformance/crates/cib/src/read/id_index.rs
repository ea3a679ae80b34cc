//! Finds the resources that a pattern may match, without trying it on each.

use std::collections::BTreeSet;

use regex_syntax::ParserBuilder;
use regex_syntax::hir::{Hir, HirKind, Repetition};

use crate::{Cib, ResourceIndex};

/// This much of a text tells it apart well enough.
const INDEXED_BYTES: usize = 32;

/// A suffix array of the ids of all top-level resources.
pub struct IdIndex {
    /// Sorted, so that the suffixes which begin with some text lie together.
    suffixes: Vec<Suffix>,
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Suffix {
    text: Vec<u8>,
    resource: ResourceIndex,
}

/// Ranges of the suffix array.
type Matches<'a> = Vec<&'a [Suffix]>;

impl IdIndex {
    pub fn new(cib: &Cib) -> Self {
        let mut suffixes = Vec::new();
        for resource in cib
            .resource_indices()
            .filter(|&index| cib.is_top_level(index))
        {
            let id = cib.id(resource).as_bytes();
            for start in 0..id.len() {
                let text = truncate(&id[start..]).to_vec();
                suffixes.push(Suffix { text, resource });
            }
        }
        suffixes.sort_unstable();
        Self { suffixes }
    }

    /// The resources whose id holds the rarest text that the pattern demands, if it demands any.
    pub fn candidates(&self, pattern: &str) -> Option<BTreeSet<ResourceIndex>> {
        let mut parser = ParserBuilder::new().unicode(false).utf8(false).build();
        let parsed = parser.parse(pattern).ok()?;
        let suffixes = self.narrow(&parsed)?.into_iter().flatten();
        Some(suffixes.map(|suffix| suffix.resource).collect())
    }

    /// `None` if the pattern demands no text, and so may match any id.
    fn narrow(&self, pattern: &Hir) -> Option<Matches<'_>> {
        match pattern.kind() {
            HirKind::Literal(literal) => Some(vec![self.starting_with(truncate(&literal.0))]),
            HirKind::Capture(group) => self.narrow(&group.sub),
            HirKind::Repetition(Repetition { min: 1.., sub, .. }) => self.narrow(sub),
            HirKind::Concat(parts) => parts
                .iter()
                .filter_map(|part| self.narrow(part))
                .min_by_key(count_suffixes),
            HirKind::Alternation(alternatives) => {
                let mut matches = Vec::new();
                for alternative in alternatives {
                    matches.extend(self.narrow(alternative)?);
                }
                Some(matches)
            }
            _ => None,
        }
    }

    fn starting_with(&self, text: &[u8]) -> &[Suffix] {
        let start = self
            .suffixes
            .partition_point(|suffix| suffix.text.as_slice() < text);
        let rest = &self.suffixes[start..];
        let length = rest.partition_point(|suffix| suffix.text.starts_with(text));
        &rest[..length]
    }
}

fn truncate(text: &[u8]) -> &[u8] {
    &text[..text.len().min(INDEXED_BYTES)]
}

fn count_suffixes(matches: &Matches) -> usize {
    matches.iter().map(|range| range.len()).sum()
}
