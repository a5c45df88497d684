//! Uniformly random shuffles that preserve k-let counts.
//!
//! A shuffle is an Eulerian path in the graph whose vertices are (k-1)-mers. Wilson's algorithm
//! samples the last outgoing edge of each vertex, and the other edges are permuted at random
//! (Kandel et al. 1996).

use fastrand::Rng;
use fearless_simd::Level;

use crate::alphabet::{self, BASES, find_base_runs};
use crate::error::Result;
use crate::parallel::Job;
use crate::sequences::Sequences;

/// The maximum k-let length.
pub const MAX_K: usize = 8;

/// Creates the generator for stream `index` of `seed`, uncorrelated with adjacent streams.
pub fn create_rng(seed: u64, index: usize) -> Rng {
    Rng::with_seed(Rng::with_seed(seed).u64(..) ^ Rng::with_seed(!(index as u64)).u64(..))
}

/// Generates `copy_count` uppercase shuffles of each record. Non-ACGT bytes become N and keep their
/// positions; each run between them is shuffled separately.
pub fn shuffle_sequences(
    sequences: &Sequences,
    k: usize,
    copy_count: usize,
    seed: u64,
    job: &Job,
) -> Result<Sequences> {
    const CHUNK_SIZE: usize = 1024;
    let total_count = sequences.len() * copy_count;
    let chunks = job.map(total_count.div_ceil(CHUNK_SIZE), |chunk| {
        let (mut graph, mut bases) = (Graph::new(k), Vec::new());
        for index in chunk * CHUNK_SIZE..total_count.min((chunk + 1) * CHUNK_SIZE) {
            let (start, mut rng) = (bases.len(), create_rng(seed, index));
            bases.extend(sequences.get(index / copy_count));
            let codes = &mut bases[start..];
            alphabet::encode(Level::baseline(), codes, false);
            for run in find_base_runs(codes).collect::<Vec<_>>() {
                graph.shuffle_run(&mut codes[run], &mut rng);
            }
        }
        bases.iter_mut().for_each(|code| *code = *BASES.get(usize::from(*code)).unwrap_or(&b'N'));
        Ok(bases)
    })?;
    let mut shuffled = Sequences::default();
    for (chunk, bases) in chunks.into_iter().enumerate() {
        let mut rest = &bases[..];
        for index in chunk * CHUNK_SIZE..total_count.min((chunk + 1) * CHUNK_SIZE) {
            let record;
            (record, rest) = rest.split_at(sequences.get(index / copy_count).len());
            shuffled.push(record);
        }
    }
    Ok(shuffled)
}

#[derive(Clone, Default)]
struct Vertex {
    /// The base code of each outgoing edge.
    edges: Vec<u8>,
    last_edge: usize,
    in_tree: bool,
}

struct Graph {
    k: usize,
    vertices: Vec<Vertex>,
    visited: Vec<usize>,
}

impl Graph {
    fn new(k: usize) -> Self {
        Self { k, vertices: vec![Vertex::default(); 1 << (2 * (k - 1))], visited: Vec::new() }
    }

    fn shuffle_run(&mut self, codes: &mut [u8], rng: &mut Rng) {
        if self.k == 1 || codes.len() <= self.k {
            return if self.k == 1 {
                rng.shuffle(codes)
            };
        }
        let mask = self.vertices.len() - 1;
        let next_vertex = |vertex: usize, code: u8| (vertex << 2 | usize::from(code)) & mask;
        let (prefix, rest) = codes.split_at_mut(self.k - 1);
        let first = prefix.iter().fold(0, |vertex, &code| next_vertex(vertex, code));
        let mut end = first;
        for &code in rest.iter() {
            if self.vertices[end].edges.is_empty() {
                self.visited.push(end);
            }
            self.vertices[end].edges.push(code);
            end = next_vertex(end, code);
        }
        self.vertices[end].in_tree = true;
        for &origin in &self.visited {
            let mut current = origin;
            while !self.vertices[current].in_tree {
                let vertex = &mut self.vertices[current];
                vertex.last_edge = rng.usize(..vertex.edges.len());
                current = next_vertex(current, vertex.edges[vertex.last_edge]);
            }
            // Following the last edge chosen at each vertex erases the loops of the random walk.
            current = origin;
            while !std::mem::replace(&mut self.vertices[current].in_tree, true) {
                current = next_vertex(
                    current,
                    self.vertices[current].edges[self.vertices[current].last_edge],
                );
            }
        }
        // Edges are popped from the back, so the last edge goes to the front.
        for current in self.visited.drain(..) {
            let Vertex { edges, last_edge, in_tree } = &mut self.vertices[current];
            if current != end {
                edges.swap(0, *last_edge);
            }
            rng.shuffle(&mut edges[usize::from(current != end)..]);
            *in_tree = false;
        }
        self.vertices[end].in_tree = false;
        let mut current = first;
        for code in rest {
            *code = self.vertices[current].edges.pop().expect("the walk ends with its edges");
            current = next_vertex(current, *code);
        }
    }
}
