//! The mounting inspector: what lies behind a refused `mount`, by the bytes on the device and the kernel's log.

use std::fs::{self, File};
use std::io::{Seek, SeekFrom};
use std::os::unix::fs::{FileExt, FileTypeExt};
use std::path::{Path, PathBuf};

use navel_scene::{Call, Fact, KernelEvent, Scene, Sysno};

use crate::namespace::in_files;
use crate::{inputs, spelling};

/// File systems that cannot be mounted without `/sbin/mount.TYPE`, and Debian's package for it.
const HELPERS: [(&str, &str); 7] = [
    ("nfs", "nfs-common"),
    ("nfs4", "nfs-common"),
    ("cifs", "cifs-utils"),
    ("smb3", "cifs-utils"),
    ("glusterfs", "glusterfs-client"),
    ("ceph", "ceph-common"),
    ("davfs", "davfs2"),
];

const EXT_MAGIC: &[u8] = b"\x53\xef";
/// Where ext keeps its first spare superblock: the block's number, and the size of a block.
const EXT_SPARES: [(u64, u64); 3] = [(8193, 1024), (16_384, 2048), (32_768, 4096)];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Content {
    FileSystem(&'static str),
    /// Something that holds file systems, or none.
    Container(&'static str),
    Partitions,
}

/// A boot sector ends as a partition table does, so that comes last.
const SIGNATURES: [(u64, &[u8], Content); 17] = [
    (0x438, EXT_MAGIC, Content::FileSystem("ext4")),
    (0, b"XFSB", Content::FileSystem("xfs")),
    (0x10040, b"_BHRfS_M", Content::FileSystem("btrfs")),
    (0, b"hsqs", Content::FileSystem("squashfs")),
    (0x400, b"\xe2\xe1\xf5\xe0", Content::FileSystem("erofs")),
    (0x8001, b"CD001", Content::FileSystem("iso9660")),
    (3, b"NTFS    ", Content::FileSystem("ntfs")),
    (3, b"EXFAT   ", Content::FileSystem("exfat")),
    (0x36, b"FAT1", Content::FileSystem("vfat")),
    (0x52, b"FAT32", Content::FileSystem("vfat")),
    (0, b"LUKS\xba\xbe", Content::Container("an encrypted LUKS volume")),
    (0x218, b"LVM2 001", Content::Container("an LVM physical volume")),
    (0xff6, b"SWAPSPACE2", Content::Container("swap space")),
    (0, b"QFI\xfb", Content::Container("a QEMU disk image")),
    (0, b"\x1f\x8b\x08", Content::Container("compressed data")),
    (0x200, b"EFI PART", Content::Partitions),
    (0x1fe, b"\x55\xaa", Content::Partitions),
];

pub fn inspect(scene: &Scene) -> Vec<Fact> {
    let mounts = |call: &&Call| matches!(call.number, Sysno::mount | Sysno::fsopen | Sysno::fsconfig);
    let Some(call) = scene.calls.iter().rfind(mounts).filter(|_| scene.outcome.failed()) else {
        return Vec::new();
    };
    if !matches!(call.errno(), Some(libc::EINVAL | libc::ENODEV | libc::EBADMSG | libc::EUCLEAN | libc::EIO))
    {
        return Vec::new();
    }
    // Without a type, `mount` tries them all in turn.
    let mut tried: Vec<_> = scene.calls.iter().filter_map(requested_type).collect();
    tried.dedup();
    let log: Vec<_> = (scene.kernel.iter())
        .filter_map(|event| if let KernelEvent::Log { text, .. } = event { Some(text.trim()) } else { None })
        .collect();
    let known = fs::read_to_string("/proc/filesystems").unwrap_or_default();
    let refusal = Refusal { scene, call, tried, log, known: known.split_whitespace().collect() };
    in_files(scene, || refusal.explain()).ok().flatten().into_iter().collect()
}

fn requested_type(call: &Call) -> Option<&str> {
    match call.number {
        Sysno::mount => call.paths.get(2)?.to_str(),
        Sysno::fsopen => call.paths.first()?.to_str(),
        _ => None,
    }
}

struct Refusal<'a> {
    scene: &'a Scene,
    call: &'a Call,
    tried: Vec<&'a str>,
    log: Vec<&'a str>,
    /// The types that the kernel has now.
    known: Vec<&'a str>,
}

impl Refusal<'_> {
    fn explain(&self) -> Option<Fact> {
        let kind = *self.tried.last()?;
        let helper = Path::new("/sbin").join(format!("mount.{kind}"));
        if let Some((_, package)) = HELPERS.iter().find(|(needs, _)| *needs == kind && !helper.exists()) {
            let text = format!("{kind} is mounted by {}, which does not exist", helper.display());
            return Some(Fact::new("mount.no-helper", text).with("type", kind).with("package", package));
        }
        if let Some(line) = self.logged(&[
            "unknown parameter",
            "bad value",
            "unexpected value",
            "unrecognized mount option",
            "unknown mount option",
        ]) {
            let fact = Fact::new("mount.option-refused", format!("the kernel said: {line}"));
            return Some(fact.with("option", line.split(['\'', '"']).nth(1)).with("type", kind));
        }
        let device = Device::named_by(self.scene, self.call);
        let content = device.as_ref().and_then(Device::content);
        if self.call.errno() == Some(libc::ENODEV)
            && content.is_none_or(|content| matches!(content, Content::FileSystem(actual) if actual == kind))
        {
            let fact = Fact::new("mount.no-driver", format!("the kernel has no file system named {kind}"))
                .with("type", kind);
            return Some(fact.with("similar", spelling::nearest(kind, &self.known)));
        }
        let device = device?;
        Some(self.judge(&device, content)?.with("device", &device.path).with("type", kind))
    }

    fn judge(&self, device: &Device, content: Option<Content>) -> Option<Fact> {
        let fact = |name, predicate: &str| Fact::new(name, format!("{} {predicate}", device.path.display()));
        // The signatures are looked for at the start of the device.
        if self.scene.argv.iter().any(|word| word.to_string_lossy().contains("offset")) {
            return None;
        }
        let actual = match content {
            Some(Content::FileSystem(actual)) => actual,
            Some(Content::Partitions) => {
                return Some(fact("mount.partition-table", "starts with a partition table"));
            }
            Some(Content::Container(what)) => {
                return Some(fact("mount.container", &format!("holds {what}")).with("content", what));
            }
            None => {
                return Some(
                    match EXT_SPARES.iter().find(|(block, size)| device.has(block * size + 0x38, EXT_MAGIC)) {
                        Some((block, _)) => fact(
                            "mount.superblock-lost",
                            &format!("has no superblock, but a spare one of ext4 in block {block}"),
                        )
                        .with("spare", block),
                        None => fact("mount.no-signature", "has the signature of no common file system"),
                    },
                );
            }
        };
        // The driver of ext4 mounts its forebears too, but theirs do not mount it.
        let outgrown = actual == "ext4" && self.logged(&["feature incompatibilities"]).is_some();
        if outgrown || !self.tried.iter().any(|kind| *kind == actual || kind.starts_with(&actual[..3])) {
            return Some(fact("mount.other-type", &format!("holds {actual}")).with("actual", actual));
        }
        if let Some(needed) = device.declared_size(actual).filter(|needed| *needed > device.size) {
            let predicate = format!("has {} bytes, where its superblock calls for {needed}", device.size);
            return Some(fact("mount.shorter-than-superblock", &predicate));
        }
        if let Some(line) = self.logged(&["unsupported optional features", "unknown incompatible features"]) {
            return Some(Fact::new("mount.newer-features", format!("the kernel said: {line}")));
        }
        let damage = self.logged(&["checksum", "corrupt", "invalid", "bad geometry", "crc"])?;
        Some(
            fact("mount.superblock-damaged", &format!("holds {actual}, and the kernel said: {damage}"))
                .with("actual", actual),
        )
    }

    fn logged(&self, phrases: &[&str]) -> Option<&str> {
        self.log
            .iter()
            .copied()
            .find(|line| phrases.iter().any(|phrase| line.to_lowercase().contains(phrase)))
    }
}

/// A block device or an image.
struct Device {
    path: PathBuf,
    file: File,
    size: u64,
}

impl Device {
    /// The loop device of an image is gone by now, so the command line comes first.
    fn named_by(scene: &Scene, call: &Call) -> Option<Self> {
        let words = scene.argv.iter().skip(1).map(Path::new);
        words.chain(call.paths.first().map(PathBuf::as_path)).find_map(|word| {
            let path = scene.cwd.join(word);
            let kind = fs::metadata(&path).ok()?.file_type();
            let mut file =
                (kind.is_file() || kind.is_block_device()).then(|| inputs::open_at_once(&path))??;
            let size = file.seek(SeekFrom::End(0)).ok().filter(|size| *size > 0)?;
            Some(Self { path, file, size })
        })
    }

    fn content(&self) -> Option<Content> {
        SIGNATURES.iter().find(|(offset, magic, _)| self.has(*offset, magic)).map(|(.., content)| *content)
    }

    fn has(&self, offset: u64, magic: &[u8]) -> bool {
        self.bytes::<16>(offset).is_some_and(|bytes| bytes.starts_with(magic))
    }

    /// The size in bytes that the superblock gives the file system.
    fn declared_size(&self, kind: &str) -> Option<u64> {
        let little = |offset| self.bytes(offset).map(u32::from_le_bytes);
        match kind {
            "ext4" => u64::from(little(0x404)?).checked_shl(little(0x418).filter(|shift| *shift <= 6)? + 10),
            "xfs" => {
                u64::from_be_bytes(self.bytes(8)?).checked_mul(u32::from_be_bytes(self.bytes(4)?).into())
            }
            "squashfs" => self.bytes(0x28).map(u64::from_le_bytes),
            _ => None,
        }
    }

    fn bytes<const N: usize>(&self, offset: u64) -> Option<[u8; N]> {
        let mut bytes = [0; N];
        self.file.read_exact_at(&mut bytes, offset).ok().map(|()| bytes)
    }
}
