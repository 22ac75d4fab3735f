//! The options that the `crashes` commands share: what to read, how to group it, and how to print.

use std::io::Write;
use std::path::PathBuf;

use anyhow::{Result, bail};
use clap::builder::{PossibleValuesParser, TypedValueParser};
use navel_crashes::{DateOrder, Feature, Fleet, Method, Reader, Settings, Weights};

use crate::commands::show;
use crate::view::Table;
use crate::{journal, terminal};

const SHOWN_PROBLEMS: usize = 50;
/// What lies beside the reports in `/var/crash` and in Windows' archive.
const NO_REPORTS: [&str; 8] = ["upload", "uploaded", "dmp", "mdmp", "hdmp", "cab", "xml", "etl"];

#[derive(clap::Args)]
pub struct Input {
    /// Crash reports and usage, or folders of them, in any known format [default: this machine's journal]
    #[arg(value_name = "FILE")]
    pub files: Vec<PathBuf>,
    /// How to read 01/02/2024, where the file doesn't show it
    #[arg(long, value_name = "ORDER", value_parser = one_of::<DateOrder>(&["day-first", "month-first"]))]
    date_order: Option<DateOrder>,
}

fn one_of<T>(names: &'static [&'static str]) -> impl TypedValueParser<Value = T>
where
    T: std::str::FromStr<Err: std::error::Error + Send + Sync + 'static> + Clone + Send + Sync + 'static,
{
    PossibleValuesParser::new(names).try_map(|name| name.parse())
}

impl Input {
    pub fn fleet(&self) -> Result<Fleet> {
        Ok(Fleet::new(self.read(!self.files.is_empty())?.events))
    }

    pub fn read(&self, names_by_place: bool) -> Result<Reader> {
        let mut reader = Reader::new(self.date_order, names_by_place);
        let journal = journal::open().filter(|_| self.files.is_empty());
        for path in journal.iter().flat_map(|journal| journal.files()).chain(self.files.iter().cloned()) {
            if !path.is_dir() {
                let before = reader.events.len() + reader.repeats + reader.problem_count;
                reader.read(&path)?;
                if journal.is_none() && before == reader.events.len() + reader.repeats + reader.problem_count
                {
                    terminal::warn(&format!("{} holds no reports", path.display()));
                }
                continue;
            }
            let is_wanted = |entry: &walkdir::DirEntry| {
                let is_hidden = entry.depth() > 0 && entry.file_name().as_encoded_bytes().starts_with(b".");
                !is_hidden
                    && entry.path().extension().is_none_or(|ending| NO_REPORTS.iter().all(|no| ending != *no))
            };
            for entry in walkdir::WalkDir::new(path).sort_by_file_name().into_iter().filter_entry(is_wanted) {
                let path = entry?.into_path();
                path.is_file().then(|| reader.read(&path)).transpose()?;
            }
        }
        reader.problems.iter().take(SHOWN_PROBLEMS).for_each(|problem| terminal::warn(&problem.to_string()));
        if let Some(more @ 1..) = reader.problem_count.checked_sub(SHOWN_PROBLEMS) {
            terminal::warn(&format!("and {more} more problems"));
        }
        if reader.events.is_empty() && !reader.problems.is_empty() {
            bail!("no report could be read");
        }
        if reader.events.is_empty() && self.files.is_empty() {
            terminal::note("this machine's journal is empty; name files or folders of crash reports");
        }
        Ok(reader)
    }
}

#[derive(clap::Args)]
pub struct Fields {
    /// How many groups to make by fields [default: the root of the number of crashes, at most 25]
    #[arg(short = 'k', long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    clusters: Option<u32>,
    /// The weight of a feature, as in user=0 or library=2 [default: 1 each]
    #[arg(long = "weight", value_name = "FEATURE=W", value_delimiter = ',', value_parser = weight)]
    weights: Vec<(Feature, f64)>,
}

fn weight(text: &str) -> Result<(Feature, f64), String> {
    let (name, weight) = text.split_once('=').ok_or("write it as FEATURE=WEIGHT")?;
    let names = || Feature::all().map(Feature::name).collect::<Vec<_>>().join(", ");
    let feature = name.replace('_', "-").parse().map_err(|_| format!("the features are {}", names()))?;
    let weight = weight.parse().ok().filter(|weight| (0.0..=1e6).contains(weight));
    Ok((feature, weight.ok_or("a weight is a number from 0 to a million")?))
}

impl Fields {
    pub fn settings(&self) -> Settings {
        Settings {
            clusters: self.clusters.map(|clusters| clusters as usize),
            weights: self
                .weights
                .iter()
                .fold(Weights::default(), |all, (feature, weight)| all.with(*feature, *weight)),
            ..Settings::default()
        }
    }
}

#[derive(clap::Args)]
pub struct Clustering {
    /// By stacks, or by fields with either algorithm [default: stack where there are stacks]
    #[arg(long, value_parser = one_of::<Method>(&["stack", "linkage", "kmeans"]))]
    method: Option<Method>,
    /// The mean similarity, up to 1, at which stacks merge [default: chosen from the data]
    #[arg(long, value_name = "S", value_parser = similarity, conflicts_with_all = ["clusters", "weights"])]
    threshold: Option<f32>,
    #[command(flatten)]
    fields: Fields,
    /// Which crashes k-means starts from
    #[arg(long, default_value_t = 0)]
    seed: u64,
}

fn similarity(text: &str) -> Result<f32, &'static str> {
    text.parse().ok().filter(|it| *it > 0.0 && *it <= 1.0).ok_or("it must be above 0, and at most 1")
}

impl Clustering {
    pub fn settings(&self) -> Result<Settings> {
        let is_for_fields = self.fields.clusters.is_some() || !self.fields.weights.is_empty();
        match self.method {
            Some(Method::Stack) if is_for_fields => {
                bail!("-k and --weight are for --method linkage or kmeans")
            }
            Some(Method::Linkage | Method::Kmeans) if self.threshold.is_some() => {
                bail!("--threshold is for --method stack")
            }
            _ => {}
        }
        let method = self.method.or(self.threshold.map(|_| Method::Stack));
        Ok(Settings { method, threshold: self.threshold, seed: self.seed, ..self.fields.settings() })
    }
}

#[derive(clap::Args)]
pub struct Output {
    /// Print JSON
    #[arg(long)]
    pub json: bool,
    /// How many rows of each table to print
    #[arg(long, value_name = "N", default_value_t = 20)]
    top: usize,
    /// Print every row
    #[arg(long, conflicts_with = "top")]
    all: bool,
}

impl Output {
    pub fn limit(&self) -> usize {
        if self.all { usize::MAX } else { self.top }
    }
}

/// Prints some sentences, and then the tables that have anything in them.
pub fn print(sentences: &[String], tables: &[Table]) -> Result<()> {
    let mut out = terminal::stdout();
    sentences.iter().try_for_each(|sentence| writeln!(out, "{}", terminal::safe(sentence)))?;
    for table in tables.iter().filter(|table| table.rows.len() + table.omitted > 0) {
        show::text::table(&mut out, table)?;
    }
    Ok(out.flush()?)
}
