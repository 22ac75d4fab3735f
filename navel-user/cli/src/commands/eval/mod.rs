//! `navel eval`.

mod html;
mod text;

use std::io::Write;
use std::path::PathBuf;
use std::process::ExitCode;

use navel_learn::Plan;

use super::train::Lesson;
use crate::{output, progress, terminal};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    lesson: Lesson,
    /// The number of folds. Runs from one base input (`record --group`) stay in one fold
    #[arg(long, value_name = "N", default_value_t = 10, value_parser = clap::value_parser!(u32).range(2..))]
    folds: u32,
    /// Only cross-validate: leave no cause out, draw no learning curve, shuffle no labels
    #[arg(long)]
    quick: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
    /// Also write a page with plots and the trees
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
}

impl Args {
    pub fn execute(self) -> anyhow::Result<ExitCode> {
        let (data, options) = self.lesson.load()?;
        let plan = Plan { folds: self.folds as usize, thorough: !self.quick };
        let evaluation = progress::shown("Evaluating", |progress| {
            navel_learn::evaluate(&data, &options, &plan, progress)
        })?;
        for class in evaluation.classes.iter().filter(|class| class.groups < 2) {
            let label = &class.label;
            terminal::warn(&format!(
                "{label:?} comes from one input only, so no fold can both learn and test it"
            ));
        }
        if let Some(path) = &self.html {
            let model = navel_learn::train(&data, &options)?;
            let page = html::render(&self.lesson.folder, &evaluation, &model)?;
            output::write(path, page.as_bytes())?;
        }
        if self.json {
            terminal::json(&evaluation)?;
        } else {
            let mut out = terminal::stdout();
            text::print(&mut out, &evaluation)?;
            out.flush()?;
        }
        Ok(ExitCode::SUCCESS)
    }
}
