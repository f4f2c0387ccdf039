//! A mean of values that come in clusters, where only the clusters are independent.

use super::Sample;

/// One observation for each cluster, weighted so that their mean is that of all the values.
pub(crate) struct Clustered {
    pub observations: Sample,
    /// The bounds of an observation. A large cluster can lie outside those of a value.
    pub bounds: [f64; 2],
    /// The cluster-robust standard error, with the correction for few clusters that Inspect uses.
    pub se: Option<f64>,
}

impl Clustered {
    /// Each value is within `bounds`, and is weighted by its distance from `origin`.
    pub(crate) fn new(clusters: &[Vec<f64>], origin: f64, bounds: [f64; 2]) -> Option<Self> {
        let sizes = || clusters.iter().map(Vec::len);
        let usual = sizes().sum::<usize>() as f64 / clusters.len() as f64;
        let around = |centre: f64| {
            let distance = |values: &Vec<f64>| values.iter().map(|v| v - centre).sum::<f64>();
            Sample::new(clusters.iter().map(|values| centre + distance(values) / usual))
        };
        let observations = around(origin)?;
        let stretch = sizes().max()? as f64 / usual;
        let [low, high] = bounds.map(|end| origin + (end - origin) * stretch);
        // Rounding must not put an observation outside.
        let bounds = observations
            .values()
            .iter()
            .fold([low, high], |[low, high], value| [low.min(*value), high.max(*value)]);
        Some(Self { se: around(observations.mean())?.se(), observations, bounds })
    }
}
