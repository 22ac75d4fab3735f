//! What is found about a fleet, as the sentences and tables that both the terminal and the page show.

use jiff::Timestamp;
use navel_crashes::{
    Comparison, Faults, Feature, Fleet, Group, Grouping, Method, Sensitivity, Shared, Suspect, Tally, Verdict,
};

use crate::view::Align::{Left, Right};
use crate::view::figures::{number, percent, plural};
use crate::view::{Row, Table};

const LISTED: usize = 4;

fn count(value: usize) -> String {
    number(value as u64)
}

pub fn minute(time: Timestamp) -> String {
    time.strftime("%Y-%m-%d %H:%M").to_string()
}

/// The first few of `all` items, and how many more there are.
fn some(items: impl Iterator<Item = impl Into<String>>, all: usize) -> String {
    let listed = items.take(LISTED).map(Into::into).collect::<Vec<String>>().join(", ");
    if all > LISTED { format!("{listed} and {} more", count(all - LISTED)) } else { listed }
}

pub fn headline(fleet: &Fleet, grouping: &Grouping) -> String {
    let method = match grouping.method {
        Method::Stack => format!("stack, at a similarity of {:.2}", grouping.threshold.unwrap_or_default()),
        Method::Linkage => "average linkage of their fields".into(),
        Method::Kmeans => "k-means on their fields".into(),
    };
    match fleet.crashes.len() {
        0 => "There are no crashes.".into(),
        crashes => format!(
            "{} in {}, by {method}.",
            plural(crashes, "crash"),
            plural(grouping.groups.len(), "group")
        ),
    }
}

pub fn groups(fleet: &Fleet, grouping: &Grouping, limit: usize) -> Table {
    let row = |group: &Group| {
        let qualified = |text: String, shared: &Shared| match shared.share {
            1.0 => text,
            share => format!("{text} ({:.0}%)", (share * 100.0).floor()),
        };
        let (frames, fields): (Vec<_>, Vec<_>) =
            group.shared.iter().partition(|shared| shared.what == "frame");
        let frames = frames.iter().take(LISTED).map(|it| qualified(it.value.clone(), it)).collect::<Vec<_>>();
        let fields =
            fields.iter().map(|it| qualified(format!("{} {}", it.what, it.value), it)).collect::<Vec<_>>();
        let spread = [plural(group.chains, "chain"), plural(group.machines, "machine")];
        let seen = group.first_seen.zip(group.last_seen).map(|(first, last)| {
            let spread = spread[..1 + usize::from(group.machines > 0)].join(" on ");
            let until = if last > first { format!(" to {}", minute(last)) } else { String::new() };
            format!("{}{until} UTC, in {spread}", minute(first))
        });
        let details = [
            ("frames", frames.join(" < ")),
            ("fields", fields.join(", ")),
            ("seen", seen.unwrap_or_default()),
            ("versions", some(group.versions.iter(), group.versions.len())),
            ("reports", some(group.members.iter().map(|it| fleet.crashes[*it].name()), group.members.len())),
        ];
        let details = details
            .iter()
            .filter(|(_, text)| !text.is_empty())
            .map(|(name, text)| format!("  {name:<9}{text}"));
        Row {
            cells: vec![group.id.clone(), count(group.members.len())],
            lines: [group.title.clone()].into_iter().chain(details).collect(),
        }
    };
    Table::new("Groups", &[("id", Left), ("crashes", Right)], "what they share").fill(
        &grouping.groups,
        limit,
        row,
    )
}

fn interval(Comparison { interval: [low, high], .. }: &Comparison) -> String {
    if *high < 1000.0 { format!("{low:.2} to {high:.2}") } else { format!("{low:.2} or more") }
}

pub fn ratio(comparison: &Comparison) -> String {
    format!("{:.1} times (95% interval: {})", comparison.ratio, interval(comparison))
}

pub fn accusation(suspects: &[Suspect]) -> String {
    match suspects.first() {
        None => {
            "No version can be judged: that takes hours of use of one program with two versions of a library."
                .into()
        }
        Some(worst) if worst.verdict == Verdict::Demon => {
            format!(
                "Programs crash {} as often with {} as with its other versions.",
                ratio(&worst.comparison),
                worst.library
            )
        }
        Some(_) => format!(
            "None of {} goes with more crashes than chance explains.",
            plural(suspects.len(), "library version")
        ),
    }
}

pub fn suspects(suspects: &[Suspect], limit: usize) -> Table {
    let columns =
        ["chains", "expected", "ratio", "95% interval", "corrected p", "machines"].map(|name| (name, Right));
    let row = |suspect: &Suspect| {
        let Comparison { observed, expected, ratio, machines, .. } = suspect.comparison;
        let cells = vec![
            format!("{:?}", suspect.verdict).to_lowercase(),
            count(observed as usize),
            format!("{expected:.1}"),
            format!("{ratio:.2}"),
            interval(&suspect.comparison),
            if suspect.corrected_p < 1e-4 { "<0.0001".into() } else { format!("{:.4}", suspect.corrected_p) },
            count(machines),
        ];
        let company =
            suspect.loaded_with.as_ref().map_or_else(String::new, |demon| format!(", loaded with {demon}"));
        Row { cells, lines: vec![format!("{}{company}", suspect.library)] }
    };
    // Angels are last in rank, and of more interest than what is unproven.
    let (unproven, proven): (Vec<_>, Vec<_>) =
        suspects.iter().partition(|it| it.verdict == Verdict::Unproven);
    let table = Table::new("Angels and demons", &[&[("verdict", Left)], &columns[..]].concat(), "library");
    table.fill(proven.into_iter().chain(unproven), limit, row)
}

pub fn faults(faults: &[Faults], limit: usize) -> [Table; 2] {
    let (faulting, blameless): (Vec<_>, Vec<_>) = faults.iter().partition(|library| library.crashes > 0);
    let row = |library: &Faults| Row {
        cells: vec![count(library.crashes), count(library.programs)],
        lines: vec![
            format!("{} {}", library.name, some(library.versions.iter().copied(), library.versions.len()))
                .trim_end()
                .into(),
        ],
    };
    let table = |title| Table::new(title, &[("crashes", Right), ("programs", Right)], "library");
    [
        table("Libraries that crashed").fill(faulting, limit, row),
        table("Most used libraries that never crashed").fill(blameless, limit, row),
    ]
}

pub fn usage(fleet: &Fleet, limit: usize) -> [Table; 2] {
    let columns = ["crashes", "hangs", "of failures", "hours", "of use", "ratio"].map(|name| (name, Right));
    let row = |tally: Tally| {
        let used = match tally.ratio() {
            Some(ratio) => [format!("{:.1}", tally.hours), percent(tally.usage_share), format!("{ratio:.2}")],
            None => ["-"; 3].map(String::from),
        };
        let failed = [count(tally.crashes), count(tally.hangs), percent(tally.crash_share)];
        Row { cells: [failed, used].concat(), lines: vec![tally.name] }
    };
    // One category says nothing that the total doesn't.
    let categories = Some(fleet.by_category()).filter(|categories| categories.len() > 1).unwrap_or_default();
    [
        Table::new("Crashes against usage, by program", &columns, "program").fill(
            fleet.by_program(),
            limit,
            row,
        ),
        Table::new("Crashes against usage, by category", &columns, "category").fill(categories, limit, row),
    ]
}

/// How much data there is, and how much it would take.
pub fn sample(fleet: &Fleet) -> Vec<String> {
    let (chains, need) = (fleet.chains.members.len(), fleet.need());
    let held = format!(
        "{} in {}, with {:.1} to a chain.",
        plural(fleet.crashes.len(), "crash"),
        plural(chains, "chain"),
        fleet.chains.mean_length()
    );
    let needed = format!(
        "To judge every pair of a program ({}) and a library ({}) takes about {} chains, or {} crashes. {}",
        number(need.programs),
        number(need.libraries),
        number(need.chains),
        number(need.crashes),
        match chains as f64 / need.chains as f64 {
            1.0.. => "There are enough.".into(),
            share => format!("These are {} of that.", percent(share)),
        },
    );
    [held].into_iter().chain((need.crashes > 0).then_some(needed)).collect()
}

pub fn sensitivity(rows: &[Sensitivity]) -> Table {
    let row = |row: &Sensitivity| Row {
        cells: vec![format!("{:.3}", row.agreement), row.whole_chains.map_or("-".into(), percent)],
        lines: vec![row.doubled.map_or("none", Feature::name).into()],
    };
    Table::new("Sensitivity", &[("agreement", Right), ("chains kept whole", Right)], "weight doubled").fill(
        rows,
        usize::MAX,
        row,
    )
}
