//! Cuts around motif sites, and each motif's aggregate profile.

use super::signal::{RADIUS, Signal, Track};
use crate::error::Result;
use crate::parallel::Job;

/// The bases by which a site's core exceeds the motif on each side.
const CORE_MARGIN: usize = 2;
const FLANK_WIDTH: usize = 30;
const PROFILE_WIDTH: usize = 2 * RADIUS + 1;
/// Sites per task. It is fixed, so that the sums do not depend on the thread count.
const CHUNK_SIZE: usize = 1 << 16;

/// A motif site: window index, start offset, end offset, and `2 * motif + is_minus_strand`.
pub type Site = [u32; 4];

/// The result of [`measure_sites`].
#[derive(Default)]
pub struct SiteSums {
    /// For each site: the cuts within [`RADIUS`] of its center, those in its core, those in its
    /// core and flanks, and the core's fraction of the bias of core and flanks.
    pub sites: Vec<[f32; 4]>,
    /// For each motif: the observed and the expected cuts by offset, in the motif's orientation.
    pub profiles: Vec<[[f64; PROFILE_WIDTH]; 2]>,
}

/// Measures `sites`, which must be grouped by window.
pub fn measure_sites(
    signal: &Signal,
    sites: &[Site],
    motif_count: usize,
    job: &Job,
) -> Result<SiteSums> {
    let mut sums = SiteSums {
        sites: Vec::with_capacity(sites.len()),
        profiles: vec![[[0.0; PROFILE_WIDTH]; 2]; motif_count],
    };
    let chunks: Vec<_> = sites.chunks(CHUNK_SIZE).collect();
    for batch in chunks.chunks(2 * job.thread_count()) {
        let measure = |i: usize| Ok(measure_chunk(signal, batch[i], motif_count));
        for (values, profiles) in job.map(batch.len(), measure)? {
            sums.sites.extend(values);
            for (total, [plus, minus]) in sums.profiles.iter_mut().zip(profiles.as_chunks().0) {
                for (kind, total) in total.iter_mut().enumerate() {
                    let strands = plus[kind].iter().zip(minus[kind].iter().rev());
                    total
                        .iter_mut()
                        .zip(strands)
                        .for_each(|(sum, (a, b))| *sum += f64::from(a + b));
                }
            }
        }
    }
    Ok(sums)
}

type Profile = [[f32; PROFILE_WIDTH]; 2];

/// Returns the sites' values, and a plus-strand profile for each motif and strand.
fn measure_chunk(
    signal: &Signal,
    sites: &[Site],
    motif_count: usize,
) -> (Vec<[f32; 4]>, Vec<Profile>) {
    let mut values = Vec::with_capacity(sites.len());
    let mut profiles = vec![[[0.0; PROFILE_WIDTH]; 2]; 2 * motif_count];
    let mut track = Track::default();
    for run in sites.chunk_by(|a, b| a[0] == b[0]) {
        signal.load_track(run[0][0] as usize, &mut track);
        for site in run {
            let [_, start, end, row] = site.map(|value| value as usize);
            let center = (start + end) / 2;
            let [cut_count, _] = track.sum(track.extend(center..center + 1, RADIUS));
            let [core_count, core_odds] = track.sum(track.extend(start..end, CORE_MARGIN));
            let [count, odds] = track.sum(track.extend(start..end, CORE_MARGIN + FLANK_WIDTH));
            values.push([cut_count, core_count, count, core_odds / odds].map(|value| value as f32));
            // On the minus strand, the mirror image of an even width's center is one base earlier.
            let origin = (start + end - row % 2) / 2;
            let range = track.extend(origin..origin + 1, RADIUS);
            let [count, odds] = track.sum(range.clone());
            if range.len() == PROFILE_WIDTH && count > 0.0 {
                let [observed, expected] = &mut profiles[row];
                add_scaled(observed, &track.observed[range.clone()], 1.0);
                add_scaled(expected, &track.odds[range], (count / odds) as f32);
            }
        }
    }
    (values, profiles)
}

fn add_scaled(sums: &mut [f32; PROFILE_WIDTH], values: &[f32], scale: f32) {
    sums.iter_mut().zip(values).for_each(|(sum, value)| *sum += scale * value);
}
