//! Summaries of figures. Each is NaN if there are no figures or one is NaN, and so meets no target.

/// The middle value, or the mean of the middle two.
pub fn median(values: &[f64]) -> f64 {
    if values.is_empty() || values.iter().any(|value| value.is_nan()) {
        return f64::NAN;
    }
    let mut sorted = values.to_vec();
    sorted.sort_by(f64::total_cmp);
    sorted[(sorted.len() - 1) / 2].midpoint(sorted[sorted.len() / 2])
}

/// The mean that suits ratios.
pub fn geometric_mean(values: &[f64]) -> f64 {
    (values.iter().map(|value| value.ln()).sum::<f64>() / values.len() as f64).exp()
}

/// The largest value.
pub fn max(values: &[f64]) -> f64 {
    let larger = |a: f64, b: f64| if a.is_nan() || a > b { a } else { b };
    values.iter().copied().reduce(larger).unwrap_or(f64::NAN)
}

/// The smallest value.
pub fn min(values: &[f64]) -> f64 {
    -max(&values.iter().map(|value| -value).collect::<Vec<_>>())
}

#[cfg(test)]
mod tests {
    use super::*;

    const ALL: [fn(&[f64]) -> f64; 4] = [median, geometric_mean, max, min];

    #[test]
    fn summaries_of_known_figures() {
        let of = |values: &[f64]| ALL.map(|summary| format!("{:.3}", summary(values)));
        assert_eq!(of(&[8.0, 1.0, 27.0]), ["8.000", "6.000", "27.000", "1.000"]);
        assert_eq!(of(&[4.0, 1.0]), ["2.500", "2.000", "4.000", "1.000"]);
    }

    #[test]
    fn a_missing_figure_is_not_hidden() {
        for values in [&[][..], &[f64::NAN, 1.0, 2.0], &[1.0, 2.0, f64::NAN]] {
            assert!(ALL.iter().all(|summary| summary(values).is_nan()), "{values:?}");
        }
    }
}
