//! Self-contained HTML pages: their layout, tables, search, and flame graph.

mod flame;

use anyhow::Context;
use minijinja::{Environment, UndefinedBehavior};
use serde::Serialize;

pub use flame::FlameGraph;

const PARTS: [(&str, &str); 6] = [
    ("layout.html", include_str!("layout.html")),
    ("flame.html", include_str!("flame.html")),
    ("table.html", include_str!("table.html")),
    ("style.css", include_str!("style.css")),
    ("search.js", include_str!("search.js")),
    ("flame.js", include_str!("flame.js")),
];

/// Renders a template that extends `layout.html` and fills its blocks `title` and `content`.
///
/// Every value is escaped. `{% include "flame.html" %}` draws the [`FlameGraph`] named `flame`.
pub fn render(template: &str, context: impl Serialize) -> anyhow::Result<String> {
    let mut environment = Environment::new();
    environment.set_undefined_behavior(UndefinedBehavior::SemiStrict);
    environment.set_trim_blocks(true);
    environment.set_lstrip_blocks(true);
    for (name, source) in PARTS {
        environment.add_template(name, source)?;
    }
    // The name's ending is what turns escaping on.
    environment.render_named_str("page.html", template, context).context("can't make the page")
}
