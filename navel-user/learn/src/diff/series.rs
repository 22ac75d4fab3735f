//! Each feature's amounts over the good and the bad samples, and the load that each sample was under.

use std::ops::Range;

use navel_profile::{Feature, Kind, Kinds, Profile};
use rustc_hash::{FxHashMap, FxHashSet};

use super::signs::Alarm;
use super::windows::durations;

pub(super) struct Sides<'a> {
    /// The good ones, then the bad ones.
    pub samples: Vec<Sample>,
    good: usize,
    pub kinds: Kinds,
    /// Whether bad runs fail where no good one does.
    pub start_to_fail: bool,
    /// Whether only bad runs meet some error that is more than a miss.
    pub start_to_err: bool,
    /// By identity.
    pub series: Vec<Series<'a>>,
}

/// A run, or a window of time.
pub(super) struct Sample {
    pub seconds: f64,
    /// Its work, against that of a typical sample.
    pub load: f64,
}

pub(super) struct Series<'a> {
    pub example: (&'a Profile, &'a Feature),
    /// For the samples that have the feature, in order.
    pub amounts: Vec<Amount>,
    pub exact: bool,
}

#[derive(Clone, Copy, Default)]
pub(super) struct Amount {
    pub sample: usize,
    pub count: f64,
    pub nanos: f64,
}

impl Series<'_> {
    pub fn counts(&self) -> impl Iterator<Item = f64> + Clone {
        self.amounts.iter().map(|amount| amount.count)
    }

    /// The good amounts and the bad ones.
    pub fn by_side(&self, sides: &Sides) -> [&[Amount]; 2] {
        self.amounts.split_at(self.amounts.partition_point(|amount| amount.sample < sides.good)).into()
    }

    /// An amount for every sample.
    pub fn filled(&self, sides: &Sides) -> Vec<Amount> {
        let mut all = vec![Amount::default(); sides.samples.len()];
        self.amounts.iter().for_each(|amount| all[amount.sample] = *amount);
        all
    }

    /// Sums the amounts that a sample has in several of its processes.
    fn settle(&mut self) {
        self.amounts.sort_by_key(|amount| amount.sample);
        self.amounts.dedup_by(|later, kept| {
            let is_same = later.sample == kept.sample;
            if is_same {
                (kept.count, kept.nanos) = (kept.count + later.count, kept.nanos + later.nanos);
            }
            is_same
        });
    }
}

impl<'a> Sides<'a> {
    pub fn new(good: &'a [Profile], bad: &'a [Profile], kinds: Kinds) -> Self {
        let observed = |profile: &Profile| profile.header.subject().map(|it| it.observed).unwrap_or_default();
        let kinds = good.iter().chain(bad).map(observed).fold(kinds, Kinds::intersection);
        let good_samples = good.iter().map(|profile| durations(profile).len()).sum();
        let seconds = good.iter().chain(bad).flat_map(durations).map(|nanos| nanos.max(1) as f64 / 1e9);
        let samples: Vec<Sample> = seconds.map(|seconds| Sample { seconds, load: 1.0 }).collect();

        let mut by_id: FxHashMap<u64, Series> = FxHashMap::default();
        let mut first = 0;
        for profile in good.iter().chain(bad) {
            let windows = durations(profile).len();
            for feature in profile.features.iter().filter(|it| it.count > 0 && is_comparable(it, kinds)) {
                let blank =
                    || Series { example: (profile, feature), amounts: Vec::with_capacity(1), exact: true };
                let series = by_id.entry(feature.id).or_insert_with(blank);
                let sample = first + if windows > 1 { feature.segment as usize } else { 0 };
                series.amounts.push(Amount {
                    sample,
                    count: feature.count as f64,
                    nanos: feature.nanos as f64,
                });
                series.exact &= feature.exact;
            }
            first += windows;
        }
        // A run in which a function was retired may have had a tree or a path without showing it.
        let retired: FxHashSet<u64> = good.iter().chain(bad).flat_map(retired).collect();
        let certain = |series: &Series| {
            let (profile, feature) = series.example;
            !matches!(feature.kind, Kind::Ctp | Kind::Pp)
                || series.exact && !profile.functions_in(feature).any(|it| retired.contains(&it.fingerprint))
        };
        let mut series: Vec<Series> = by_id.into_values().filter(certain).collect();
        series.sort_unstable_by_key(|series| series.example.1.id);
        series.iter_mut().for_each(Series::settle);
        let is_new = |series: &&Series| series.amounts[0].sample >= good_samples;
        let start_to_err =
            series.iter().filter(is_new).any(|it| Alarm::of(it.example.1) == Some(Alarm::Error));
        let fail = |side: &[Profile]| side.iter().any(|profile| profile.header.outcome.failed());
        let start_to_fail = fail(bad) && !fail(good);
        let mut sides = Self { samples, good: good_samples, kinds, start_to_fail, start_to_err, series };
        sides.estimate_loads();
        sides
    }

    /// A sample's load is the median ratio of its counts to the typical ones, which the few
    /// features that a fault changes do not move. What runs only a few times does not follow load.
    fn estimate_loads(&mut self) {
        let mut ratios = vec![Vec::new(); self.samples.len()];
        for series in self.series.iter().filter(|series| series.amounts.len() == self.samples.len()) {
            let typical = (series.counts().map(f64::ln).sum::<f64>() / self.samples.len() as f64).exp();
            // A busy service's exact functions are its timers, so its system calls count even if sampled.
            let kind = series.example.1.kind;
            if typical >= 4.0 && (kind == Kind::Syscall || kind == Kind::Fc && series.exact) {
                ratios
                    .iter_mut()
                    .zip(series.counts())
                    .for_each(|(ratios, count)| ratios.push(count / typical));
            }
        }
        // Of only two, either could be the one that changed.
        for (sample, mut ratios) in self.samples.iter_mut().zip(ratios).filter(|(_, ratios)| ratios.len() > 2)
        {
            ratios.sort_by(f64::total_cmp);
            sample.load = (ratios[ratios.len() / 2] * ratios[(ratios.len() - 1) / 2]).sqrt();
        }
    }

    /// The positions of the good and of the bad samples.
    pub fn ranges(&self) -> [Range<usize>; 2] {
        [0..self.good, self.good..self.samples.len()]
    }

    pub fn sizes(&self) -> [usize; 2] {
        self.ranges().map(|side| side.len())
    }

    /// The bad samples' mean load over the good ones'.
    pub fn load(&self) -> f64 {
        let [good, bad] = self.ranges().map(|side| mean(self.samples[side].iter().map(|sample| sample.load)));
        bad / good
    }
}

/// The fingerprints of the functions that were not counted throughout.
fn retired(profile: &Profile) -> impl Iterator<Item = u64> {
    let inexact = profile.features.iter().filter(|feature| feature.kind == Kind::Fc && !feature.exact);
    inexact.filter_map(|feature| Some(profile.functions[feature.function? as usize].fingerprint))
}

/// A good run has no failure site, so all that a bad one did last would look new: only its stack is kept.
/// And a call tree without calls only repeats its function's count.
fn is_comparable(feature: &Feature, kinds: Kinds) -> bool {
    kinds.contains(feature.kind)
        && match feature.kind {
            Kind::Site => feature.template.starts_with("in "),
            Kind::Ctp => !kinds.contains(Kind::Fc) || feature.template.contains(' '),
            _ => true,
        }
}

/// Zero if there are none.
pub(super) fn mean(values: impl Iterator<Item = f64>) -> f64 {
    let (sum, count) = values.fold((0.0, 0), |(sum, count), value| (sum + value, count + 1));
    sum / f64::from(count.max(1))
}
