//! Which functions the suite called, in lcov's format.

use std::collections::BTreeMap;
use std::fmt::Write;

use rustc_hash::FxHashMap;

use crate::capture::focus::is_foreign_source;
use crate::report::Coverage;
use crate::sources::{Build, Sources};

/// `calls` are by the number of a build and the address of a function.
///
/// A binary without debug information stands for its own source, with its functions on line 1.
pub fn measure(
    sources: &Sources,
    builds: &[Build],
    calls: &FxHashMap<(u32, u64), u64>,
) -> (Coverage, String) {
    let mut files: BTreeMap<String, BTreeMap<(u32, &str), u64>> = BTreeMap::new();
    for object in &sources.objects {
        let build = builds.iter().position(|build| *build == object.build).unwrap_or(usize::MAX) as u32;
        let is_own = |file: &&String| !is_foreign_source(file);
        let has_lines = object.files.iter().any(|file| is_own(&file));
        for function in &object.functions {
            let in_source = function
                .place
                .and_then(|(file, line)| Some((object.files.get(file).filter(is_own)?.clone(), line)));
            let in_binary = || (!has_lines).then(|| (object.path.to_string_lossy().into(), 1));
            let Some((file, line)) = in_source.or_else(in_binary) else { continue };
            let count = calls.get(&(build, function.address)).copied().unwrap_or(0);
            *files.entry(file).or_default().entry((line.max(1), &function.name)).or_default() += count;
        }
    }
    let (mut coverage, mut lcov) = (Coverage::default(), String::new());
    for (file, functions) in files {
        let mut lines: BTreeMap<u32, u64> = BTreeMap::new();
        _ = writeln!(lcov, "SF:{}", file.replace(char::is_control, " "));
        for ((line, name), count) in &functions {
            // lcov ends a name at its first comma.
            let name = name.replace(',', ";").replace(char::is_control, " ");
            _ = writeln!(lcov, "FN:{line},{name}\nFNDA:{count},{name}");
            *lines.entry(*line).or_default() += count;
        }
        let called = functions.values().filter(|count| **count > 0).count();
        _ = writeln!(lcov, "FNF:{}\nFNH:{called}", functions.len());
        // Its tools skip a file that has no lines, so each function's first one stands for it.
        lines.iter().for_each(|(line, count)| _ = writeln!(lcov, "DA:{line},{count}"));
        let hit = lines.values().filter(|count| **count > 0).count();
        _ = writeln!(lcov, "LF:{}\nLH:{hit}\nend_of_record", lines.len());
        coverage =
            Coverage { functions: coverage.functions + functions.len(), called: coverage.called + called };
    }
    (coverage, lcov)
}
