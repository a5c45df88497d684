//! Number formatting. Each `write_*` function writes at the start of a slot and returns the length.

/// A buffer that fits the longest formatted number.
pub type Slot = [u8; 32];

fn write_str(text: &str, slot: &mut Slot) -> usize {
    slot[..text.len()].copy_from_slice(text.as_bytes());
    text.len()
}

/// Writes a signed integer.
#[inline(always)]
pub fn write_signed(value: i64, slot: &mut Slot) -> usize {
    match u64::try_from(value) {
        Ok(value) => write_unsigned(value, slot),
        Err(_) => write_str(itoa::Buffer::new().format(value), slot),
    }
}

#[inline(always)]
pub fn write_unsigned(value: u64, slot: &mut Slot) -> usize {
    if value >= 100_000_000 * 100_000_000 {
        return write_str(itoa::Buffer::new().format(value), slot);
    }
    let (high, low) = (value / 100_000_000, value % 100_000_000);
    let first = encode_eight_digits(if high == 0 { low } else { high });
    let zeros = (first.trailing_zeros() as usize / 8).min(7);
    slot[..8].copy_from_slice(&((first | ASCII_ZEROS) >> (8 * zeros)).to_le_bytes());
    if high == 0 {
        return 8 - zeros;
    }
    slot[8 - zeros..][..8].copy_from_slice(&(encode_eight_digits(low) | ASCII_ZEROS).to_le_bytes());
    16 - zeros
}

const ASCII_ZEROS: u64 = u64::from_le_bytes([b'0'; 8]);

/// The integers below 10,000, with one digit per byte and the first digit in the lowest byte.
static FOUR_DIGITS: [u32; 10_000] = {
    let (mut table, mut i) = ([0; _], 0);
    while i < table.len() {
        let digits = [(i / 1000) as u8, (i / 100 % 10) as u8, (i / 10 % 10) as u8, (i % 10) as u8];
        table[i] = u32::from_le_bytes(digits);
        i += 1;
    }
    table
};

#[inline(always)]
fn encode_eight_digits(value: u64) -> u64 {
    let [high, low] = [value / 10_000, value % 10_000].map(|half| FOUR_DIGITS[half as usize]);
    u64::from(high) | u64::from(low) << 32
}

pub fn write_boolean(value: i64, slot: &mut Slot) -> usize {
    write_str(if value == 0 { "false" } else { "true" }, slot)
}

/// Writes the shortest representation that round-trips.
#[inline(always)]
pub fn write_float(value: impl zmij::Float, slot: &mut Slot) -> usize {
    write_str(zmij::Buffer::new().format(value), slot)
}

/// Writes the same text as [`write_float`], faster for typical scores of 1 to 100 bits.
#[inline(always)]
pub fn write_f32(value: f32, slot: &mut Slot) -> usize {
    if !(1.0..100.0).contains(&value) {
        return write_float(value, slot);
    }
    // The value is `mantissa / 2^shift`.
    let (mantissa, shift) =
        (value.to_bits() & 0x7f_ffff | 0x80_0000, 150 - (value.to_bits() >> 23));
    // In these units, at most one integer round-trips to `value`. In tenths of them, the nearest
    // integer always does.
    let (units, tenths) = if value < 16.0 { (1_000_000, 1) } else { (100_000, 10) };
    let scaled = u64::from(mantissa) * units;
    let (short, long) = (shift_rounded(scaled, shift), shift_rounded(10 * scaled, shift));
    let round_trips = 2 * (short << shift).abs_diff(scaled) < units;
    let scaled_value =
        tenths * std::hint::select_unpredictable(round_trips, 10 * short, long) as u32;
    let (integer, fraction) = (scaled_value as usize / 10_000_000, scaled_value % 10_000_000);
    let point = 1 + usize::from(integer >= 10);
    let integer_digits = (FOUR_DIGITS[integer] | ASCII_ZEROS as u32) >> 16;
    // The first of these eight digits is always 0 and is replaced by the decimal point.
    let fraction = encode_eight_digits(fraction.into());
    let decimals = (fraction | ASCII_ZEROS) & !0xff | u64::from(b'.');
    let text = (u128::from(decimals) << 16 | u128::from(integer_digits)) >> (8 * (2 - point));
    slot[..16].copy_from_slice(&text.to_le_bytes());
    point + 8 - (fraction.leading_zeros() as usize / 8).min(6)
}

/// Rounds `value / 2^shift` to the nearest integer, ties to even.
#[inline(always)]
fn shift_rounded(value: u64, shift: u32) -> u64 {
    (value + (1 << (shift - 1)) - 1 + (value >> shift & 1)) >> shift
}

/// Writes the BED score of `pvalue`: -100 log10(p), from 0 to 1000.
#[inline(always)]
pub fn write_bed_score(pvalue: f64, slot: &mut Slot) -> usize {
    write_unsigned((-100.0 * pvalue.log10() + 0.5).min(1000.0) as u64, slot)
}

/// The powers of ten that an `f64` represents exactly.
const POWERS_OF_TEN: [f64; 23] = {
    let (mut powers, mut i) = ([1.0; 23], 1);
    while i < powers.len() {
        powers[i] = 10.0 * powers[i - 1];
        i += 1;
    }
    powers
};

/// Writes the smallest three-digit number that parses to at least `value`, such as 9.54e-5.
///
/// A p-value is accurate to about 1%. Rounded up and used as a threshold, it includes its own hit.
#[inline(always)]
pub fn write_probability(value: f64, slot: &mut Slot) -> usize {
    if !(f64::MIN_POSITIVE..1.0).contains(&value) {
        return write_float(value, slot);
    }
    let (digits, exponent) = round_up(value);
    let (digits, exponent) = if digits == 1000 { (100, exponent - 1) } else { (digits, exponent) };
    let [_, a, b, c] = (FOUR_DIGITS[digits as usize] | ASCII_ZEROS as u32).to_le_bytes();
    match exponent {
        0 => write_str("1.0", slot),
        1..=3 => {
            slot[..4].copy_from_slice(b"0.00");
            slot[exponent + 1..][..3].copy_from_slice(&[a, b, c]);
            exponent + 4
        }
        4..=9 => {
            slot[..7].copy_from_slice(&[a, b'.', b, c, b'e', b'-', b'0' + exponent as u8]);
            7
        }
        _ => {
            let mut buffer = itoa::Buffer::new();
            let exponent = buffer.format(exponent).as_bytes();
            slot[..6].copy_from_slice(&[a, b'.', b, c, b'e', b'-']);
            slot[6..][..exponent.len()].copy_from_slice(exponent);
            6 + exponent.len()
        }
    }
}

/// Returns digits in 100..=1000 and an exponent that represent `digits / 100 / 10^exponent`.
#[inline(always)]
fn round_up(value: f64) -> (u32, usize) {
    // The value is at least 2^-binary_exponent, and 78,913 / 2^18 approximates log10(2).
    let binary_exponent = 1023 - (value.to_bits() >> 52) as usize;
    let exponent = ((binary_exponent * 78_913) >> 18) + 1;
    let Some(&scale) = POWERS_OF_TEN.get(exponent + 2) else { return round_up_slow(value) };
    let exponent = exponent - usize::from(value * scale >= 1000.0);
    let scale = POWERS_OF_TEN[exponent + 2];
    // Adding 2^52 leaves the nearest integer in the low mantissa bits.
    let digits = (value * scale + (1u64 << 52) as f64).to_bits() as u32;
    // Both operands are exact, so their quotient equals the parsed value of the text.
    (digits + u32::from(f64::from(digits) / scale < value), exponent)
}

#[cold]
fn round_up_slow(value: f64) -> (u32, usize) {
    let nearest = format!("{value:.2e}");
    let (digits, exponent) = nearest.split_once("e-").expect("the value is far below 1");
    let digits: u32 = digits.replace('.', "").parse().expect("formatted as digits");
    let is_below = nearest.parse().is_ok_and(|nearest: f64| nearest < value);
    (digits + u32::from(is_below), exponent.parse().expect("formatted as digits"))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn format_with(write: impl FnOnce(&mut Slot) -> usize) -> String {
        let mut slot = Slot::default();
        let length = write(&mut slot);
        String::from_utf8(slot[..length].to_vec()).unwrap()
    }

    #[test]
    fn write_probability_keeps_three_digits() {
        let actual =
            [1.0, 0.9991, 0.5, 0.01231, 0.001, 1e-4, 9.991e-5, 0.25f64.powi(8), 3e-200, 0.0]
                .map(|value| format_with(|slot| write_probability(value, slot)));
        let expected = "1.0 1.0 0.500 0.0124 0.00100 1.00e-4 1.00e-4 1.53e-5 3.00e-200 0.0";
        assert_eq!(actual.join(" "), expected);
    }

    #[test]
    fn write_probability_rounds_up_to_next_three_digit_value() {
        let round_trip =
            |value| format_with(|slot| write_probability(value, slot)).parse::<f64>().unwrap();
        for exponent in (3..40).chain([300]) {
            for digits in 100..1000 {
                let [exact, next] = [digits, digits + 1]
                    .map(|digits| format!("{digits}e-{exponent}").parse::<f64>().unwrap());
                let values = [exact.next_down(), exact, exact.next_up()];
                assert_eq!(values.map(round_trip), [exact, exact, next]);
            }
        }
    }

    #[test]
    fn write_f32_matches_write_float() {
        let (mut actual, mut expected) = (Slot::default(), Slot::default());
        let scores = (0.99f32.to_bits()..101f32.to_bits()).step_by(101).map(f32::from_bits);
        for value in scores.chain((-1000..8000).map(|i| i as f32 / 64.0)) {
            let (n, m) = (write_f32(value, &mut actual), write_float(value, &mut expected));
            assert_eq!(actual[..n], expected[..m], "{value}");
        }
    }

    #[test]
    fn write_signed_matches_to_string_at_every_length() {
        let powers = (0..19).map(|exponent| 10i64.pow(exponent));
        let values = powers.flat_map(|power| [power - 1, power, -power, power / 7 * 6]);
        for value in values.chain([i64::MIN, i64::MAX]) {
            assert_eq!(format_with(|slot| write_signed(value, slot)), value.to_string());
        }
    }
}
