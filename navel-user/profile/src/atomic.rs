//! Writing a file whole or not at all.

use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::os::unix::fs::{OpenOptionsExt, PermissionsExt};
use std::path::Path;

use nix::libc::O_NOFOLLOW;

const DESCRIPTORS: [&str; 4] = ["/dev/stdout", "/dev/stderr", "/dev/fd", "/proc/self/fd"];

/// Replaces `path` with what `fill` writes, or leaves it as it was. No one gains a right that the old file denied.
///
/// A device, a pipe or an open descriptor such as `/dev/stdout` is written to in place.
/// A link is replaced, not followed, so that root can't be led to overwrite something else.
pub fn write_atomically(
    path: &Path,
    fill: impl FnOnce(&mut BufWriter<&File>) -> io::Result<()>,
) -> io::Result<()> {
    let write = |file: &File| {
        let mut writer = BufWriter::new(file);
        fill(&mut writer)?;
        writer.flush()
    };
    if DESCRIPTORS.iter().any(|name| path.starts_with(name)) {
        return write(&File::options().append(true).open(path)?);
    }
    let mode = match path.symlink_metadata() {
        Ok(old) if old.is_file() => old.permissions().mode() & 0o666,
        Ok(old) if !old.is_symlink() => return write(&open_special(path)?),
        _ => 0o666,
    };
    let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
    // The library's error would name the draft, which the user has never heard of.
    let draft = tempfile::Builder::new().permissions(PermissionsExt::from_mode(mode)).tempfile_in(folder);
    let draft = draft.map_err(|error| folder.metadata().err().unwrap_or(error))?;
    write(draft.as_file())?;
    draft.as_file().sync_data()?;
    draft.persist(path)?;
    Ok(())
}

/// Opens a device or a pipe, and not a link or a file that someone has just put in its place.
fn open_special(path: &Path) -> io::Result<File> {
    let file = File::options().append(true).custom_flags(O_NOFOLLOW).open(path)?;
    if file.metadata()?.is_file() { Err(io::Error::other("it has just been replaced")) } else { Ok(file) }
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    #[test]
    fn a_private_file_stays_private() {
        let file = tempfile::NamedTempFile::new().unwrap();
        write_atomically(file.path(), |out| out.write_all(b"new")).unwrap();
        assert_eq!(fs::read(file.path()).unwrap(), b"new");
        assert_eq!(file.path().metadata().unwrap().permissions().mode() & 0o777, 0o600);
    }

    #[test]
    fn what_took_the_place_of_a_pipe_is_not_written_to() {
        let folder = tempfile::tempdir().unwrap();
        let [file, link] = ["file", "link"].map(|name| folder.path().join(name));
        fs::write(&file, "").unwrap();
        std::os::unix::fs::symlink("/dev/null", &link).unwrap();
        assert!(open_special(&file).is_err() && open_special(&link).is_err());
        assert!(open_special(Path::new("/dev/null")).is_ok());
    }
}
