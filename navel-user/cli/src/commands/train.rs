//! `navel train`.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::bail;
use navel_learn::{DataSet, Model, Options};
use navel_profile::Kinds;

use crate::terminal::{self, BOLD, safe};
use crate::view::Wording;
use crate::view::figures::number;
use crate::{output, progress};

/// With fewer runs of a cause than this, accidents of the input pass for evidence.
const FEW_RUNS: usize = 5;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    lesson: Lesson,
    /// Where to write the model
    #[arg(short, long, value_name = "MODEL")]
    output: PathBuf,
    /// Leave out the features that are alike under every label in these counts, from `navel hub count` or Spark
    #[arg(long, value_name = "FILE|DIR")]
    counts: Option<PathBuf>,
    /// The pack whose counts to use, if there are several
    #[arg(long, value_name = "NAME", requires = "counts")]
    pack: Option<String>,
}

/// What to learn from.
#[derive(clap::Args)]
pub struct Lesson {
    /// A folder of profiles, labelled by `record --label`
    #[arg(value_name = "DIR")]
    pub folder: PathBuf,
    /// Learn from these kinds only: fc, ctp, pp, exit, syscall, kernel, site, message, fact
    #[arg(long, value_name = "LIST", default_value = "all")]
    kinds: Kinds,
    /// Use only features that survive another build and another kernel
    #[arg(long)]
    portable: bool,
}

impl Lesson {
    pub fn load(&self) -> anyhow::Result<(DataSet, Options)> {
        let data = progress::shown("Reading profiles", |progress| DataSet::load(&self.folder, progress))?;
        Ok((data, Options { kinds: self.kinds, portable: self.portable }))
    }
}

impl Args {
    pub fn execute(self) -> anyhow::Result<ExitCode> {
        let (mut data, options) = self.lesson.load()?;
        let ruled_out = self.counts.map(|counts| consult(&mut data, &counts, self.pack)).transpose()?;
        let model = progress::timed("Growing trees", || navel_learn::train(&data, &options))?;
        output::write(&self.output, model.to_json().as_bytes())?;
        for label in model.labels().filter(|label| data.runs_of(label) < FEW_RUNS) {
            terminal::warn(&format!(
                "{label:?} has fewer than {FEW_RUNS} runs: record more, on varied input"
            ));
        }

        let mut out = terminal::stdout();
        let (runs, features) = (number(data.len() as u64), number(data.features() as u64));
        let counted =
            ruled_out.map(|count| format!(" The counts rule out {} of them.", number(count as u64)));
        writeln!(out, "Trained on {runs} runs with {features} features.{}\n", counted.unwrap_or_default())?;
        let width = model.labels().map(|label| safe(label).chars().count()).max().unwrap_or(0);
        let mut wording = Wording::default();
        for label in model.labels() {
            let (runs, sign) = (data.runs_of(label), first_sign(&model, label, &mut wording));
            writeln!(out, "  {BOLD}{:width$}{BOLD:#} {runs:>5} runs  {sign}", safe(label))?;
        }
        writeln!(out, "\n`navel eval` measures its accuracy, and `navel diagnose --model` uses it.")?;
        wording.footnote(&mut out)?;
        out.flush()?;
        Ok(ExitCode::SUCCESS)
    }
}

fn consult(data: &mut DataSet, counts: &Path, pack: Option<String>) -> anyhow::Result<usize> {
    let censuses = navel_store::read_counts(counts)?;
    let packs = Vec::from_iter(censuses.keys().map(String::as_str));
    match (pack.as_deref(), &packs[..]) {
        (_, []) => bail!("{} holds no counts", counts.display()),
        (None, &[pack]) => Ok(data.consult(&censuses[pack])),
        (Some(pack), _) if packs.contains(&pack) => Ok(data.consult(&censuses[pack])),
        _ => bail!("--pack must name one of the packs that were counted: {}", packs.join(", ")),
    }
}

/// The answers that lead to the best leaf of the label's weightiest tree.
fn first_sign(model: &Model, label: &str, wording: &mut Wording) -> String {
    let trees = model.trees(label);
    let answers = trees.first().map(|(_, tree)| tree.best_path().1).unwrap_or_default();
    match answers.iter().map(|answer| wording.of(answer)).collect::<Vec<_>>().join(" and ") {
        nothing if nothing.is_empty() => "nothing tells it from the others".into(),
        answers => answers,
    }
}
