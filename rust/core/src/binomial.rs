//! Binomial tails in log space, for probabilities that underflow `f64`.

use libm::lgamma;

/// Computes ln P(X >= successes) for X ~ Binomial(`trials`, `probability`). `successes` may be
/// fractional: this is the regularized incomplete beta I(probability; successes, trials - successes
/// + 1).
pub fn ln_upper_tail(successes: f64, trials: f64, probability: f64) -> f64 {
    let (a, b) = (successes, trials - successes + 1.0);
    if a <= 0.0 || probability >= 1.0 {
        0.0
    } else if probability < (a + 1.0) / (a + b + 2.0) {
        ln_beta_tail(a, b, probability)
    } else {
        (-ln_beta_tail(b, a, 1.0 - probability).exp()).ln_1p()
    }
}

/// Returns two signed squared normal deviates whose upper tails enclose the binomial tail. They are
/// much cheaper to compute than the tail.
pub fn bound_deviates(successes: f64, trials: f64, probability: f64) -> (f64, f64) {
    let log_term = |observed: f64, rate: f64| {
        if observed > 0.0 { observed * (observed / trials / rate).ln() } else { 0.0 }
    };
    let deviate = |k: f64| {
        (2.0 * (log_term(k, probability) + log_term(trials - k, 1.0 - probability)))
            .copysign(k - trials * probability)
    };
    let lower_bound = if successes < 1.0 { f64::MIN } else { deviate(successes.floor() - 1.0) };
    (lower_bound, deviate(successes.ceil()))
}

/// Computes ln I(x; a, b) below the mean, where the continued fraction (DLMF 8.17.22) converges
/// quickly.
fn ln_beta_tail(a: f64, b: f64, x: f64) -> f64 {
    // Lentz's method: the ratios of consecutive numerators and of consecutive denominators.
    let (mut fraction, mut numerator_ratio, mut denominator_ratio) = (1.0, 1.0, 0.0);
    for j in 1..1_000_000 {
        let m = f64::from(j / 2);
        let factor = if j % 2 == 0 { m * (b - m) } else { -(a + m) * (a + b + m) };
        let term = factor * x / ((a + f64::from(j) - 1.0) * (a + f64::from(j)));
        (numerator_ratio, denominator_ratio) =
            (1.0 + term / numerator_ratio, 1.0 / (1.0 + term * denominator_ratio));
        fraction *= numerator_ratio * denominator_ratio;
        if (numerator_ratio * denominator_ratio - 1.0).abs() < 1e-11 {
            break;
        }
    }
    let ln_beta = lgamma(a) + lgamma(b) - lgamma(a + b);
    a * x.ln() + b * (-x).ln_1p() - ln_beta - (a * fraction).ln()
}

#[cfg(test)]
mod tests {
    #[test]
    fn bound_deviates_encloses_exact_tail() {
        let mut rng = fastrand::Rng::with_seed(1);
        let tail = |squared: f64| libm::erfc((squared.abs() / 2.0).sqrt().copysign(squared)) / 2.0;
        for _ in 0..20_000 {
            let (trials, probability) = (f64::from(rng.u32(1..300)), 0.001 + 0.998 * rng.f64());
            let successes = (4.0 * trials * rng.f64()).round() / 4.0;
            let exact = super::ln_upper_tail(successes, trials, probability).exp();
            let (lower_bound, upper_bound) = super::bound_deviates(successes, trials, probability);
            assert!(tail(upper_bound) <= exact * (1.0 + 1e-9) + 1e-300);
            assert!(exact <= tail(lower_bound) * (1.0 + 1e-9) + 1e-300);
        }
    }
}
