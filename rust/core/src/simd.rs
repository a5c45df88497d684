//! The active SIMD level: the best that the CPU supports, unless `MOTIFSCAN_SIMD` caps it.

use std::sync::LazyLock;

pub use fearless_simd::Level;

use crate::error::{Error, Result};

const ENV_VARIABLE: &str = "MOTIFSCAN_SIMD";
/// The names of the levels, best first.
const LEVEL_NAMES: [&str; 4] = ["avx512", "avx2", "sse4.2", "baseline"];

/// The active level, or the environment variable's value if that is invalid. Read once.
static ACTIVE_LEVEL: LazyLock<std::result::Result<Level, String>> = LazyLock::new(|| {
    let value = std::env::var_os(ENV_VARIABLE).unwrap_or_default();
    let value = value.to_string_lossy();
    find_capped_level(&value).ok_or_else(|| value.into_owned())
});

/// Returns the active level, or the baseline if [`validate_level`] fails.
#[inline]
pub fn level() -> Level {
    ACTIVE_LEVEL.as_ref().map_or(Level::baseline(), |&level| level)
}

/// Returns an error if `MOTIFSCAN_SIMD` is neither empty nor the name of a level.
pub fn validate_level() -> Result<()> {
    ACTIVE_LEVEL.as_ref().map(drop).map_err(|value| {
        Error::Setting(format!(
            "{ENV_VARIABLE} is {value:?}; expected one of {}",
            LEVEL_NAMES.join(", ")
        ))
    })
}

/// Returns every level that this CPU supports, best first, ignoring the cap.
pub fn detect_levels() -> Vec<Level> {
    #[allow(clippy::disallowed_methods, reason = "the only CPU feature detection")]
    let best = Level::new();
    let mut levels = vec![best];
    #[cfg(target_arch = "x86_64")]
    {
        levels.extend(best.as_avx2().map(Level::Avx2));
        levels.extend(best.as_sse4_2().map(Level::Sse4_2));
    }
    levels.push(Level::baseline());
    levels.dedup_by_key(|level| rank_level(*level));
    levels
}

/// Returns the name of `level`. The baseline is SSE2 on x86-64 and NEON on ARM.
pub fn format_level(level: Level) -> &'static str {
    LEVEL_NAMES[rank_level(level)]
}

fn rank_level(level: Level) -> usize {
    match level {
        #[cfg(target_arch = "x86_64")]
        Level::Avx512(_) => 0,
        #[cfg(target_arch = "x86_64")]
        Level::Avx2(_) => 1,
        #[cfg(target_arch = "x86_64")]
        Level::Sse4_2(_) => 2,
        _ => 3,
    }
}

/// Finds the best supported level at or below the one named `cap`; an empty name sets no cap.
fn find_capped_level(cap: &str) -> Option<Level> {
    let cap = match cap {
        "" => 0,
        _ => LEVEL_NAMES.iter().position(|name| name.eq_ignore_ascii_case(cap))?,
    };
    detect_levels().into_iter().find(|&level| rank_level(level) >= cap)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn find_capped_level_returns_best_supported_level_within_cap() {
        for level in detect_levels() {
            assert_eq!(
                find_capped_level(format_level(level)).map(format_level),
                Some(format_level(level))
            );
        }
        let best = format_level(detect_levels()[0]);
        assert_eq!(find_capped_level("").map(format_level), Some(best));
        assert_eq!(find_capped_level("AVX512").map(format_level), Some(best));
        assert!(find_capped_level("avx").is_none());
    }
}
