//! An evaluation as one page, with its plots and trees in SVG.

use std::path::Path;

use minijinja::context;
use navel_learn::{Drawing, Evaluation, Model};
use serde::Serialize;

use crate::page;
use crate::view::figures::shortened;

/// The trees drawn for each label.
const TREES: usize = 3;
const LONGEST_QUESTION: usize = 110;

/// A tree drawn as an outline, a node to a line, which leaves room for long names.
#[derive(Serialize)]
struct Outline {
    weight: f64,
    lines: Vec<Line>,
}

#[derive(Serialize)]
struct Line {
    depth: usize,
    /// The line of the question that this answers.
    parent: usize,
    answer: &'static str,
    question: Option<String>,
    chance: Option<f64>,
}

pub fn render(folder: &Path, evaluation: &Evaluation, model: &Model) -> anyhow::Result<String> {
    let outline = |(weight, tree): &(f64, Drawing)| {
        let mut lines = Vec::new();
        add_lines(tree, 0, 0, "", &mut lines);
        Outline { weight: *weight, lines }
    };
    let forest = |label| {
        let trees = model.trees(label);
        context! { label, size => trees.len(), trees => trees.iter().take(TREES).map(outline).collect::<Vec<_>>() }
    };
    let forests: Vec<_> = model.labels().map(forest).collect();
    page::render(
        include_str!("evaluation.html"),
        context! { folder => folder.display().to_string(), evaluation, forests },
    )
}

fn add_lines(node: &Drawing, depth: usize, parent: usize, answer: &'static str, lines: &mut Vec<Line>) {
    let line = Line { depth, parent, answer, question: None, chance: None };
    match node {
        Drawing::Leaf { chance } => lines.push(Line { chance: Some(*chance), ..line }),
        Drawing::Split { question, yes, no } => {
            let here = lines.len();
            let question = shortened(&question.to_string(), LONGEST_QUESTION).into_owned();
            lines.push(Line { question: Some(question), ..line });
            add_lines(yes, depth + 1, here, "yes", lines);
            add_lines(no, depth + 1, here, "no", lines);
        }
    }
}
