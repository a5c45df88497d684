//! Prediction with an ensemble of decision trees.

use super::map_chunks;
use crate::error::{Error, Result};
use crate::parallel::Job;

/// A split or a leaf.
#[derive(Debug, Clone, Copy)]
pub struct Node {
    /// The index of the tested feature.
    pub feature: usize,
    /// The node indices for features `<= value` and `> value`; both 0 at a leaf.
    pub children: [usize; 2],
    /// The threshold of a split, or the vote of a leaf.
    pub value: f64,
}

/// Decision trees stored in one node array.
pub struct Forest {
    nodes: Vec<Node>,
    roots: Vec<usize>,
    feature_count: usize,
}

impl Forest {
    /// Creates a forest. Rejects trees whose traversal could go out of bounds or loop.
    pub fn new(nodes: Vec<Node>, roots: Vec<usize>, feature_count: usize) -> Result<Self> {
        let is_valid = |(i, node): (usize, &Node)| {
            let is_forward = node.children.iter().all(|child| (i + 1..nodes.len()).contains(child));
            node.children == [0, 0] || (is_forward && node.feature < feature_count)
        };
        let has_roots = !roots.is_empty() && roots.iter().all(|&root| root < nodes.len());
        if feature_count == 0 || !has_roots || !nodes.iter().enumerate().all(is_valid) {
            return Err(Error::Input(format!(
                "malformed trees: expected roots and later child nodes among the {} nodes, and \
                 feature indices below feature_count={feature_count}",
                nodes.len()
            )));
        }
        Ok(Self { nodes, roots, feature_count })
    }

    /// Returns the mean vote for each row of features.
    pub fn predict(&self, rows: &[f32], job: &Job) -> Result<Vec<f64>> {
        map_chunks(rows.len() / self.feature_count, 1024, job, |chunk| {
            let rows = &rows[chunk.start * self.feature_count..chunk.end * self.feature_count];
            let mut votes = vec![0.0; chunk.len()];
            for &root in &self.roots {
                for (vote, row) in votes.iter_mut().zip(rows.chunks(self.feature_count)) {
                    let mut node = &self.nodes[root];
                    while node.children[0] != 0 {
                        let is_above = f64::from(row[node.feature]) > node.value;
                        node = &self.nodes[node.children[usize::from(is_above)]];
                    }
                    *vote += node.value;
                }
            }
            Ok(votes.iter().map(|vote| vote / self.roots.len() as f64).collect())
        })
    }
}
