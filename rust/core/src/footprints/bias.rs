//! The sequence preference of a nuclease.

/// A cut's odds depend on this many bases on each side.
pub const BIAS_RADIUS: usize = 10;
/// The 20 dinucleotides around a cut are grouped into 4 hexamers that overlap by one base.
const HEXAMER_COUNT: usize = 4;
const UNKNOWN_HEXAMER: usize = 1 << 12;

/// A first-order model of the bases around a cut, for each strand.
pub struct Bias {
    /// For each hexamer, its odds at each of the 4 offsets, on each strand.
    odds: Vec<[[f32; 2]; HEXAMER_COUNT]>,
}

impl Bias {
    /// Builds the tables from log-odds indexed by strand, offset and dinucleotide.
    pub fn from_weights(weights: &[f64]) -> Self {
        let compute_odds = |hexamer: usize, part: usize, strand: usize| {
            let first_row = 2 * BIAS_RADIUS * strand + 5 * part;
            let get_weight =
                |i: usize| weights[16 * (first_row + i) + (hexamer >> (8 - 2 * i) & 15)];
            (0..5).map(get_weight).sum::<f64>().exp() as f32
        };
        let build_row = |hexamer| {
            std::array::from_fn(|part| [0, 1].map(|strand| compute_odds(hexamer, part, strand)))
        };
        let neutral = [[1.0; 2]; HEXAMER_COUNT];
        Self { odds: (0..UNKNOWN_HEXAMER).map(build_row).chain([neutral]).collect() }
    }

    /// Writes the odds of a cut at each of `codes`, averaged over both strands.
    ///
    /// A hexamer that has an unknown base or extends past an end is neutral.
    pub(super) fn predict(&self, codes: &[u8], hexamers: &mut Vec<u16>, odds: &mut Vec<f32>) {
        // `hexamers[i]` starts `BIAS_RADIUS` bases before position `i`.
        hexamers.clear();
        hexamers.resize(BIAS_RADIUS - 5, UNKNOWN_HEXAMER as u16);
        let (mut hexamer, mut run_length) = (0, 0);
        hexamers.extend(codes.iter().map(|&code| {
            hexamer = (hexamer << 2 | u16::from(code & 3)) & 0xfff;
            run_length = if code < 4 { run_length + 1 } else { 0 };
            if run_length >= 6 { hexamer } else { UNKNOWN_HEXAMER as u16 }
        }));
        hexamers.resize(codes.len() + 15, UNKNOWN_HEXAMER as u16);
        odds.clear();
        odds.extend(hexamers.array_windows::<16>().map(|window| {
            let [a, b, c, d] = [0, 1, 2, 3].map(|i| self.odds[usize::from(window[5 * i])][i]);
            0.5 * (a[0] * b[0] * c[0] * d[0] + a[1] * b[1] * c[1] * d[1])
        }));
    }
}
