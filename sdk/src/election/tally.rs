//! What the reported positions prove.

use super::record::{DataExtent, LogPosition, PromotionRecord};
use super::verdict::Refusal;

/// How far one node's data goes.
#[derive(Clone)]
pub struct NodePosition<'a, P> {
    pub node: &'a str,
    pub extent: DataExtent<P>,
}

/// Whether the other position holds nothing of value beyond this one.
pub fn outranks<P: LogPosition>(point: &P, other: &P) -> bool {
    match point.partial_cmp(other) {
        Some(order) => order.is_ge(),
        None => point.timeline() > other.timeline(),
    }
}

/// The positions that count as evidence in an election, held against the last promotion.
pub struct Tally<'a, P> {
    positions: Vec<NodePosition<'a, P>>,
    last_promotion: Option<&'a PromotionRecord<P>>,
    /// Whether the last promotion provably acknowledged no commit, so that the timeline before it
    /// still counts.
    pub is_last_promotion_void: bool,
    /// The furthest position that the candidate has, or can fetch.
    pub best: P,
}

impl<'a, P: LogPosition> Tally<'a, P> {
    pub fn new(
        positions: &[NodePosition<'a, P>],
        last_promotion: Option<&'a PromotionRecord<P>>,
        forgetful: &[String],
        best: P,
    ) -> Self {
        let mut positions = positions.to_vec();
        positions.retain(|position| !forgetful.iter().any(|node| node == position.node));
        // A backup may hold less than its node once had, so its position proves nothing.
        if let Some(record) = last_promotion
            && record.is_restored
        {
            positions.retain(|position| position.node != record.node);
        }
        let mut tally = Self {
            positions,
            last_promotion,
            is_last_promotion_void: false,
            best,
        };
        tally.is_last_promotion_void =
            last_promotion.is_some_and(|record| tally.acknowledged_nothing(record));
        tally
    }

    pub fn has_reported(&self, node: &str) -> bool {
        self.positions.iter().any(|position| position.node == node)
    }

    /// The point beyond which the node has nothing, if that is known.
    pub fn upper_bound(&self, node: &str) -> Option<&P> {
        let position = self
            .positions
            .iter()
            .find(|position| position.node == node)?;
        match &position.extent {
            DataExtent::At(point) | DataExtent::AtMost(point) => Some(point),
            DataExtent::Unknown => None,
        }
    }

    /// Whether the node provably has nothing of value beyond the best position.
    pub fn covers(&self, node: &str) -> bool {
        self.upper_bound(node)
            .is_some_and(|point| outranks(&self.best, point) || self.has_diverged(point))
    }

    /// A node that has reported, and may have more than the best position.
    pub fn find_uncovered(&self) -> Option<&'a str> {
        let mut nodes = self.positions.iter().map(|position| position.node);
        nodes.find(|node| !self.covers(node))
    }

    /// Whether the next primary may go on from data at this point.
    pub fn is_usable(&self, point: &P) -> bool {
        let is_on_forked_timeline = self
            .last_promotion
            .is_some_and(|record| point.timeline() == record.fork.timeline());
        !self.has_diverged(point) || (self.is_last_promotion_void && is_on_forked_timeline)
    }

    pub fn refuse_until_heard(&self, node: &str, reason: String) -> Refusal {
        Refusal {
            reason,
            awaited_node: Some(node.into()),
            is_premature: !self.has_reported(node),
        }
    }

    fn has_diverged(&self, point: &P) -> bool {
        self.last_promotion
            .is_some_and(|record| record.leaves_behind(point))
    }

    fn acknowledged_nothing(&self, record: &PromotionRecord<P>) -> bool {
        if record.floor != record.fork || self.has_position_from(record.timeline) {
            return false;
        }
        if self.stayed_before(&record.node, record.timeline) {
            return true;
        }
        let Some(witnesses) = &record.witnesses else {
            return false;
        };
        let possible_followers = witnesses
            .iter()
            .filter(|witness| !self.stayed_before(witness, record.timeline));
        possible_followers.count() <= record.spare_witnesses
    }

    /// Whether some node can serve data of this timeline or a later one.
    fn has_position_from(&self, timeline: u32) -> bool {
        let mut points = self
            .positions
            .iter()
            .filter_map(|position| position.extent.exact());
        points.any(|point| point.timeline() >= timeline)
    }

    /// Whether the node provably never got to the timeline.
    fn stayed_before(&self, node: &str, timeline: u32) -> bool {
        self.upper_bound(node)
            .is_some_and(|point| point.timeline() < timeline)
    }
}
