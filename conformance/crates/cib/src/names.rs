//! Finding the resources that a pattern may match, without trying it on each.

use std::collections::BTreeSet;

use regex_syntax::hir::{Hir, HirKind, Repetition};

use crate::Cib;

/// So much of a text tells it apart well enough.
const INDEXED_BYTES: usize = 32;

/// Every ending of every top-level id, sorted, with its resource.
#[derive(Default)]
pub struct Names(Vec<(Vec<u8>, usize)>);

type Matches<'a> = Vec<&'a [(Vec<u8>, usize)]>;

fn indexed(text: &[u8]) -> &[u8] {
    &text[..text.len().min(INDEXED_BYTES)]
}

impl Names {
    pub fn of(cib: &Cib) -> Self {
        let mut endings = Vec::new();
        for (index, resource) in cib
            .resources
            .iter()
            .enumerate()
            .filter(|(_, it)| it.parent.is_none())
        {
            let id = resource.id.as_bytes();
            endings.extend((0..id.len()).map(|from| (indexed(&id[from..]).to_vec(), index)));
        }
        endings.sort_unstable();
        Self(endings)
    }

    /// The resources whose id holds the rarest text that the pattern demands, if it demands any.
    pub fn candidates(&self, pattern: &str) -> Option<BTreeSet<usize>> {
        let parsed = regex_syntax::ParserBuilder::new()
            .unicode(false)
            .utf8(false)
            .build()
            .parse(pattern)
            .ok()?;
        Some(
            self.narrow(&parsed)?
                .into_iter()
                .flatten()
                .map(|(_, resource)| *resource)
                .collect(),
        )
    }

    fn narrow(&self, pattern: &Hir) -> Option<Matches<'_>> {
        let size = |found: &Matches| found.iter().map(|part| part.len()).sum::<usize>();
        match pattern.kind() {
            HirKind::Literal(literal) => {
                let text = indexed(&literal.0);
                let from = &self.0[self.0.partition_point(|(ending, _)| **ending < *text)..];
                Some(vec![
                    &from[..from.partition_point(|(ending, _)| ending.starts_with(text))],
                ])
            }
            HirKind::Capture(group) => self.narrow(&group.sub),
            HirKind::Repetition(Repetition { min: 1.., sub, .. }) => self.narrow(sub),
            HirKind::Concat(parts) => parts
                .iter()
                .filter_map(|part| self.narrow(part))
                .min_by_key(size),
            HirKind::Alternation(ways) => Some(
                ways.iter()
                    .map(|way| self.narrow(way))
                    .collect::<Option<Vec<_>>>()?
                    .concat(),
            ),
            _ => None,
        }
    }
}
