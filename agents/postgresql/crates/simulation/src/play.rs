//! Playing one history to its end, and judging whether the cluster has recovered.

use std::cell::RefCell;

use crate::history::FaultHistory;
use crate::names::node_name;
use crate::oracle::{ARCHIVE, Oracle, PROMOTION};
use crate::pacemaker::Pacemaker;
use crate::world::World;

/// How long after the last fault the cluster must be whole again.
const RECOVERY: u64 = 240_000;

/// Returns the oracle that has watched it.
pub fn play(history: &FaultHistory, is_traced: bool) -> Oracle {
    let world = RefCell::new(World::new(history, is_traced));
    let mut pacemaker = Pacemaker::new(&world);
    let mut was_owed = false;
    let mut was_spared = false;
    loop {
        pacemaker.tick();
        let world = &mut *world.borrow_mut();
        let remaining = remaining_nodes(world);
        let primary = world.primary();
        let is_owed = world
            .oracle
            .is_promotion_owed(&world.machines, &remaining, &world.policy);
        let is_last_primary_gone = world
            .oracle
            .last_primary
            .is_some_and(|last| !remaining.contains(&last));
        was_owed |= is_owed && is_last_primary_gone;
        was_spared |= is_owed
            && primary.is_none()
            && was_owed
            && world.oracle.missing_holders(&remaining) > 0;

        let is_whole = primary.is_some_and(|primary| is_whole(world, primary, &remaining));
        let time_to_recover = if is_owed { RECOVERY } else { RECOVERY / 4 };
        let is_over = world.now > world.calm_at + time_to_recover;
        if is_over && !is_whole && is_owed {
            let detail = format!("nodes {remaining:?} are left, and the primary is {primary:?}");
            world.oracle.fail(PROMOTION, detail);
        }

        let is_settled = is_whole && world.now > world.calm_at;
        let hole = match primary {
            Some(primary) if is_settled => world.hole_in_archive(primary),
            _ => None,
        };
        if let Some(file) = &hole
            && is_over
            && is_owed
        {
            world.oracle.fail(ARCHIVE, format!("it lacks {}", file.0));
        }

        if is_over || (is_settled && hole.is_none()) || world.oracle.violation.is_some() {
            let tally = &mut world.oracle.tally;
            tally.owed += u64::from(was_owed);
            tally.spared += u64::from(was_spared && history.policy.is_sync);
            tally.refusals += u64::from(primary.is_none());
            return std::mem::take(&mut world.oracle);
        }
    }
}

/// The nodes that are neither away nor full for good.
fn remaining_nodes(world: &World) -> Vec<usize> {
    let comes_back = |node: &usize| {
        let machine = &world.machines[*node];
        machine.away_until.max(machine.full_until) < u64::MAX
    };
    (0..world.machines.len()).filter(comes_back).collect()
}

/// Whether all remaining nodes follow this primary, and it takes writes as far as the policy lets
/// it.
fn is_whole(world: &World, primary: usize, remaining: &[usize]) -> bool {
    let policy = &world.policy;
    let synchronous = remaining
        .iter()
        .filter(|node| **node != primary && !policy.never_sync.contains(&node_name(**node)));
    let must_wait =
        policy.is_sync && !policy.falls_back && synchronous.count() < policy.sync_standbys;
    let takes_writes = world.oracle.acknowledged_at + 3000 > world.now || must_wait;
    remaining.contains(&primary)
        && world.followers(primary).len() + 1 == remaining.len()
        && takes_writes
}
