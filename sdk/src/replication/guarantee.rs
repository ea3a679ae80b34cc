//! Which replicas hold the acknowledged writes, and how that may change. All here is pure.

use std::collections::BTreeSet;

use super::{Record, Synchrony};

/// Each acknowledged write beyond the record's floor is on `required` of the witnesses.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Guarantee {
    /// The peers that may confirm writes. No other may follow the primary.
    pub witnesses: BTreeSet<String>,
    /// At 0 the guarantee has lapsed, and only the primary is sure to have every write.
    pub required: usize,
}

/// What the primary knows of its peers.
#[derive(Default)]
pub struct Replicas {
    /// Those that run, or may. One is left out only once it has been stopped or fenced.
    pub present: BTreeSet<String>,
    /// How many of them are receiving.
    pub receiving: usize,
    /// Whether too few have been receiving for longer than a failover or a restart takes.
    pub is_shortage_lasting: bool,
}

impl Guarantee {
    /// `None` if replication is asynchronous.
    pub fn from_record(record: &Record) -> Option<Self> {
        let mut witnesses: BTreeSet<String> = record.witnesses.clone()?.into_iter().collect();
        let has_lapsed = witnesses.remove(&record.node);
        let required = if has_lapsed {
            0
        } else {
            record.spare_witnesses + 1
        };
        Some(Self {
            witnesses,
            required,
        })
    }

    pub fn put_in(&self, record: &mut Record) {
        let mut witnesses = self.witnesses.clone();
        if self.required == 0 {
            witnesses.insert(record.node.clone());
        }
        record.witnesses = Some(witnesses.into_iter().collect());
        record.spare_witnesses = self.required.saturating_sub(1);
    }

    /// The guarantee that fits the replicas as they are now.
    pub fn next(&self, synchrony: Synchrony, replicas: &Replicas) -> Self {
        let required = match synchrony {
            Synchrony::Asynchronous => 0,
            Synchrony::Always(wanted) => wanted,
            Synchrony::WhilePossible(wanted) if replicas.is_shortage_lasting => {
                wanted.min(replicas.receiving)
            }
            Synchrony::WhilePossible(wanted) => {
                let may_return = self.required.min(replicas.present.len());
                wanted.min(replicas.receiving.max(may_return))
            }
        };
        Self {
            witnesses: replicas.present.clone(),
            required,
        }
    }

    /// Whether a peer that went by the old record could lose a write in an election.
    pub fn is_weaker_than(&self, old: &Self) -> bool {
        self.required < old.required || self.drops_witness_of(old)
    }

    /// Whether it says something that is true only of writes from now on.
    pub fn needs_new_floor(&self, old: &Self) -> bool {
        self.required != old.required || self.drops_witness_of(old)
    }

    fn drops_witness_of(&self, old: &Self) -> bool {
        !self.witnesses.is_superset(&old.witnesses)
    }

    /// The same without anything that is weaker than the old one.
    pub fn no_weaker_than(mut self, old: &Self) -> Self {
        self.witnesses.extend(old.witnesses.iter().cloned());
        self.required = self.required.max(old.required);
        self
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn guarantee(witnesses: &[&str], required: usize) -> Guarantee {
        Guarantee {
            witnesses: witnesses.iter().map(|&name| name.into()).collect(),
            required,
        }
    }

    fn replicas(present: &[&str], receiving: usize, is_shortage_lasting: bool) -> Replicas {
        Replicas {
            present: guarantee(present, 0).witnesses,
            receiving,
            is_shortage_lasting,
        }
    }

    #[test]
    fn it_falls_back_only_for_replicas_that_are_gone_or_silent_for_long() {
        let old = guarantee(&["b", "c"], 2);
        let required = |replicas| old.next(Synchrony::WhilePossible(2), &replicas).required;
        assert_eq!(required(replicas(&["b", "c"], 0, false)), 2);
        assert_eq!(required(replicas(&["b", "c"], 1, true)), 1);
        assert_eq!(required(replicas(&["b"], 0, false)), 1);
        assert_eq!(required(replicas(&[], 0, false)), 0);
        assert_eq!(
            old.next(Synchrony::Always(2), &replicas(&[], 0, true))
                .required,
            2
        );
    }

    #[test]
    fn it_returns_only_with_a_replica_that_receives() {
        let lapsed = guarantee(&[], 0);
        let next = |replicas| lapsed.next(Synchrony::WhilePossible(1), &replicas);
        assert_eq!(next(replicas(&["b"], 0, false)), guarantee(&["b"], 0));
        assert_eq!(
            next(replicas(&["b", "c"], 2, false)),
            guarantee(&["b", "c"], 1)
        );
    }

    #[test]
    fn the_record_holds_it() {
        for required in 0..3 {
            let mut record = Record {
                node: "a".into(),
                ..Record::default()
            };
            guarantee(&["b", "c"], required).put_in(&mut record);
            assert_eq!(record.has_lapsed(), required == 0);
            assert_eq!(
                Guarantee::from_record(&record),
                Some(guarantee(&["b", "c"], required))
            );
        }
    }
}
