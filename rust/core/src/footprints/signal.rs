//! Observed and expected cuts at each base of a window.

use std::ops::Range;

use super::{Bias, Cuts};
use crate::alphabet::encode;
use crate::sequences::Sequences;
use crate::simd;

/// The radius of a site's neighborhood, and of the local scaling of the bias.
pub const RADIUS: usize = 50;

/// One sample's cuts, with its library's shifts and bias.
pub struct Signal<'a> {
    /// The bases of the windows.
    pub windows: &'a Sequences,
    /// The sample's fragment ends.
    pub cuts: &'a Cuts,
    /// What is added to a fragment's start and to its half-open end to give its cuts.
    pub shifts: [i32; 2],
    /// The library's bias.
    pub bias: &'a Bias,
}

/// The per-base values of one window, in reusable buffers.
#[derive(Default)]
pub(super) struct Track {
    pub observed: Vec<f32>,
    pub odds: Vec<f32>,
    /// Prefix sums of `observed` and `odds`.
    sums: Vec<[f64; 2]>,
    codes: Vec<u8>,
    hexamers: Vec<u16>,
}

impl Track {
    /// Returns the part of `range`, extended by `margin` on each side, that lies in the window.
    pub fn extend(&self, range: Range<usize>, margin: usize) -> Range<usize> {
        range.start.saturating_sub(margin)..self.odds.len().min(range.end + margin)
    }

    /// Returns the cut count and the summed odds in `range`.
    pub fn sum(&self, range: Range<usize>) -> [f64; 2] {
        [0, 1].map(|i| self.sums[range.end][i] - self.sums[range.start][i])
    }
}

impl Signal<'_> {
    pub(super) fn load_track(&self, window: usize, track: &mut Track) {
        self.windows.get(window).clone_into(&mut track.codes);
        encode(simd::level(), &mut track.codes, false);
        self.bias.predict(&track.codes, &mut track.hexamers, &mut track.odds);
        track.observed.clear();
        track.observed.resize(track.odds.len(), 0.0);
        for offset in self.cuts.iter(window, self.shifts).filter(|&i| i < track.odds.len()) {
            track.observed[offset] += 1.0;
        }
        let mut total = [0.0; 2];
        track.sums.clear();
        track.sums.push(total);
        track.sums.extend(track.observed.iter().zip(&track.odds).map(|(&count, &odds)| {
            total = [total[0] + f64::from(count), total[1] + f64::from(odds)];
            total
        }));
    }

    /// Returns the observed and expected cuts at each offset in `range` of a window.
    ///
    /// The expected cuts are the bias, scaled to the observed cuts within [`RADIUS`].
    pub fn compute_values(&self, window: usize, range: Range<usize>) -> Vec<[f32; 2]> {
        let mut track = Track::default();
        self.load_track(window, &mut track);
        let compute_value = |offset: usize| {
            let [count, odds] = track.sum(track.extend(offset..offset + 1, RADIUS));
            [track.observed[offset], track.odds[offset] * (count / odds) as f32]
        };
        range.map(compute_value).collect()
    }

    /// Returns the mean log2 ratio of a cut's odds to the mean odds within [`RADIUS`], for the
    /// cuts in one range of every `step`-th window.
    pub fn compute_bits_per_cut(&self, ranges: &[Range<usize>], step: usize) -> f64 {
        let (mut track, mut bits, mut count) = (Track::default(), 0.0, 0.0);
        for (window, range) in ranges.iter().enumerate().step_by(step) {
            self.load_track(window, &mut track);
            for offset in self.cuts.iter(window, self.shifts).filter(|i| range.contains(i)) {
                let neighborhood = track.extend(offset..offset + 1, RADIUS);
                let mean_odds = track.sum(neighborhood.clone())[1] / neighborhood.len() as f64;
                bits += (f64::from(track.odds[offset]) / mean_odds).log2();
                count += 1.0;
            }
        }
        bits / count
    }
}
