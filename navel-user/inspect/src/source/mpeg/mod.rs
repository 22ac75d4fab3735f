//! The framing of the files that were given to an MPEG audio player.

mod frames;
mod id3;

use std::path::{Path, PathBuf};

use navel_scene::{Fact, Scene};

use super::arguments;
use crate::inputs::{head, opened, whole};

const MAX_FILES: usize = 32;
const MAX_BYTES: u64 = 64 << 20;
const SIGNATURES: [(&[u8], &str); 6] = [
    (b"RIFF", "WAV"),
    (b"FORM", "AIFF"),
    (b".snd", "AU"),
    (b"OggS", "Ogg"),
    (b"fLaC", "FLAC"),
    (b"MThd", "MIDI"),
];

pub(super) fn inspect(scene: &Scene) -> Option<Fact> {
    // Programs that link many decoders may well be given other formats.
    let is_player = scene.program.starts_with("mpg") || scene.program == "madplay";
    is_player.then_some(())?;
    let written = |path: &Path| {
        let mut opens =
            scene.calls.iter().filter(|call| call.paths.first().is_some_and(|given| given == path));
        opens.any(|call| call.args[2] as i32 & libc::O_CREAT != 0)
    };
    let named = arguments(scene).map(Path::new).filter(|path| !written(path));
    let read = opened(scene);
    let files = named.flat_map(|path| {
        // A playlist stands for the files in it that were played.
        let text =
            head(&scene.cwd.join(path), 1 << 16).map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
        let is_listed = |file: &&PathBuf| {
            text.iter()
                .flat_map(|text| text.lines())
                .any(|line| !line.trim().is_empty() && file.ends_with(line.trim().trim_start_matches("./")))
        };
        let listed: Vec<_> = read.iter().rev().filter(is_listed).cloned().collect();
        if listed.is_empty() { vec![path.to_owned()] } else { listed }
    });
    let mut contents = files
        .filter_map(|path| Some((path.display().to_string(), whole(&scene.cwd.join(&path), MAX_BYTES)?)));
    let found = contents
        .by_ref()
        .take(MAX_FILES)
        .find_map(|(name, bytes)| Some(examine(&name, &bytes)?.with("file", name)));
    found.or_else(|| standard_input(scene))
}

fn standard_input(scene: &Scene) -> Option<Fact> {
    let seen = Some(&scene.stdin).filter(|seen| !seen.is_empty())?;
    let redirected = whole(Path::new(&format!("/proc/{}/fd/0", scene.pid)), MAX_BYTES);
    if let Some(file) = redirected.filter(|file| file.starts_with(seen)) {
        return examine("standard input", &file);
    }
    // Of a pipe only the start is known, which may end within the tag.
    let holds = |fact: &Fact| match fact.name {
        "mpeg.frames-lost" => false,
        name => name == "mpeg.frames-broken" || !seen.starts_with(b"ID3"),
    };
    examine("standard input", seen).filter(holds)
}

fn examine(name: &str, bytes: &[u8]) -> Option<Fact> {
    (!bytes.is_empty()).then_some(())?;
    let fact = |kind, text: String| Some(Fact::new(kind, format!("{name}: {text}")));
    let tag = id3::length(bytes);
    let Some(audio) = frames::Stream::find(bytes, *tag.as_ref().unwrap_or(&0)) else {
        // A stream at a bit rate of its own has frames of no known length.
        (!frames::is_free_format(&bytes[*tag.as_ref().unwrap_or(&0)..])).then_some(())?;
        let format =
            SIGNATURES.iter().find(|(signature, _)| bytes.starts_with(signature)).map(|(_, format)| *format);
        let text = format.map_or("no MPEG audio frames are in it".into(), |format| {
            format!("its header says that it is {format}")
        });
        return fact("mpeg.no-frames", text).map(|fact| fact.with("format", format));
    };
    let before = &bytes[*tag.as_ref().unwrap_or(&0)..audio.start];
    let damage = tag.err().or_else(|| id3::has_remains(before).then_some("its header or its size is wrong"));
    if let Some(damage) = damage {
        return fact("mpeg.tag-unreadable", format!("the ID3v2 tag can't be read: {damage}"))
            .map(|fact| fact.with("audio_start", audio.start));
    }
    let is_wrapped = bytes.starts_with(b"RIFF");
    if !is_wrapped && before.iter().any(|byte| *byte != 0) {
        return fact(
            "mpeg.frames-broken",
            format!("the first whole frame is at byte {}, after other data", audio.start),
        );
    }
    match audio.first_break(bytes).filter(|_| !is_wrapped).or_else(|| audio.first_overrun(bytes)) {
        Some(at) => fact("mpeg.frames-broken", format!("the audio frames stop making sense at byte {at}")),
        None => fact("mpeg.frames-lost", audio.disagreement(bytes)?),
    }
}
