//! Inspect's ways of making one score of a sample's epochs.

use crate::runs::Range;

#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Reducer {
    Mean,
    Median,
    Mode,
    Majority,
    Max,
    Min,
    AtLeast(usize),
    PassAt(usize),
    PassAll(usize),
}

impl Reducer {
    pub(super) const KNOWN: &str =
        "mean, median, mode, majority, max, min, at_least_K, pass_at_K or pass_k_K";

    /// By the name that a log gives it.
    pub(super) fn of(name: &str) -> Option<Self> {
        let name = name.strip_prefix("inspect_ai/").unwrap_or(name);
        let counted = name.rsplit_once('_').and_then(|(name, k)| Some((name, k.parse().ok()?)));
        Some(match (name, counted) {
            ("mean", _) => Self::Mean,
            ("median", _) => Self::Median,
            ("mode", _) => Self::Mode,
            ("majority", _) => Self::Majority,
            ("max", _) => Self::Max,
            ("min", _) => Self::Min,
            (_, Some(("at_least", k @ 1..))) => Self::AtLeast(k),
            (_, Some(("pass_at", k @ 1..))) => Self::PassAt(k),
            (_, Some(("pass_k", k @ 1..))) => Self::PassAll(k),
            _ => return None,
        })
    }

    /// Whether it gives a lone epoch its own score.
    pub(super) fn keeps_one_epoch(self) -> bool {
        !matches!(self, Self::AtLeast(_) | Self::PassAt(_) | Self::PassAll(_))
    }

    /// The score of epochs in their order. There is none if it would change with the unscored
    /// epochs as failures: the least of one pass and a crash is no pass.
    pub(super) fn reduce(self, epochs: &[Option<f64>], range: Range, failure: f64) -> Option<f64> {
        let scored: Vec<f64> = epochs.iter().flatten().copied().collect();
        let filled: Vec<f64> = epochs.iter().map(|score| score.unwrap_or(failure)).collect();
        self.of_scores(&scored, range)
            .filter(|score| self.of_scores(&filled, range) == Some(*score))
    }

    fn of_scores(self, scores: &[f64], range: Range) -> Option<f64> {
        let mut sorted = scores.to_vec();
        sorted.sort_by(f64::total_cmp);
        let (least, most, count) = (*sorted.first()?, *sorted.last()?, sorted.len());
        let passes = scores.iter().filter(|score| range.is_top(**score)).count();
        let times = |score: f64| {
            sorted.partition_point(|it| *it <= score) - sorted.partition_point(|it| *it < score)
        };
        // Of values that are equally common, Inspect takes the first.
        let mode = || scores.iter().copied().rev().max_by_key(|score| times(*score));
        // The chance that k epochs, drawn without replacement, are all among `some`.
        let all_among = |some: usize, k: usize| {
            let share = |drawn: usize| some.saturating_sub(drawn) as f64 / (count - drawn) as f64;
            (k <= count).then(|| (0..k).map(share).product::<f64>())
        };
        let scaled = |chance: f64| range.low() + chance * range.span();
        match self {
            Self::Mean => Some(sorted.iter().sum::<f64>() / count as f64),
            Self::Median => Some(sorted[(count - 1) / 2].midpoint(sorted[count / 2])),
            Self::Mode => mode(),
            Self::Majority => mode().filter(|score| 2 * times(*score) > count),
            Self::Max => Some(most),
            Self::Min => Some(least),
            Self::AtLeast(k) => Some(scaled(f64::from(passes >= k))),
            Self::PassAt(k) => all_among(count - passes, k).map(|none| scaled(1.0 - none)),
            Self::PassAll(k) => all_among(passes, k).map(scaled),
        }
    }
}
