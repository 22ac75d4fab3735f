//! Debian's kernels, unpacked beside the other tools, and the initramfs that starts one.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use xshell::{Shell, cmd};

/// What a guest needs to reach the host's root.
const BOOT_MODULES: [&str; 4] = ["virtio_pci", "9pnet_virtio", "9p", "overlay"];
/// The modules that guests have. With no drivers for hardware, a link of type `vcan` is really missing.
const KEPT: [&str; 12] = [
    "arch/*",
    "crypto/*",
    "lib/*",
    "net/*",
    "fs/*",
    "drivers/virtio/*",
    "drivers/net/veth.*",
    "drivers/net/dummy.*",
    "drivers/net/*vlan.*",
    "drivers/net/vxlan/*",
    "drivers/net/tun.*",
    "drivers/net/ifb.*",
];
/// Left out so that an iptables extension is really missing too.
const LEFT_OUT: &str = "xt_cpu.*";

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Series {
    /// Has neither uprobe-multi nor kprobe-multi
    #[value(name = "6.1")]
    Old,
    /// Has both
    #[value(name = "6.12")]
    New,
}

pub struct Kernel {
    pub release: String,
    folder: PathBuf,
}

/// The options with which apt reads only Debian's security archive, and keeps its lists in `folder`. Kernel 6.12
/// is there, and a minimal system does not list it.
fn security_archive(sh: &Shell, folder: &Path) -> Result<Vec<String>> {
    let format = "$(REPO_URI) $(CODENAME)";
    let known = cmd!(sh, "apt-get indextargets --format {format} 'Label: Debian'").read()?;
    let (mirror, release) =
        known.lines().find_map(|line| line.split_once("/ ")).context("apt knows no mirror of Debian")?;
    sh.write_file(folder.join("sources.list"), format!("deb {mirror}-security {release}-security main\n"))?;
    sh.create_dir(folder.join("lists/partial"))?;
    let folder = folder.display();
    let options = vec![
        format!("-oDir::Etc::SourceList={folder}/sources.list"),
        format!("-oDir::Etc::SourceParts={folder}/lists/partial"),
        format!("-oDir::State::Lists={folder}/lists"),
        format!("-oDir::Cache={folder}"),
    ];
    cmd!(sh, "apt-get update -qq").args(&options).run()?;
    Ok(options)
}

impl Kernel {
    /// Unpacks the latest kernel of a series, unless that was done before. Nothing is installed.
    pub fn fetch(sh: &Shell, series: Series) -> Result<Self> {
        let latest = match series {
            Series::Old => "linux-image-amd64",
            Series::New => "linux-image-6.12-amd64",
        };
        let (scratch, mut options) = (sh.create_temp_dir()?, Vec::new());
        if cmd!(sh, "apt-cache depends {latest}").ignore_stderr().read().is_err() {
            options = security_archive(sh, scratch.path())?;
        }
        let options = &options;
        let needs = cmd!(sh, "apt-cache {options...} depends {latest}").env("LC_ALL", "C").read()?;
        let release = needs.lines().find_map(|line| line.trim().strip_prefix("Depends: linux-image-"));
        let release = release.with_context(|| format!("apt knows no {latest}: run `apt-get update`"))?;
        let kernels = sh.create_dir(crate::tools_folder()?.join("kernels"))?;
        let folder = kernels.join(release);
        if !folder.exists() {
            let draft = tempfile::tempdir_in(&kernels)?;
            let _inside = sh.push_dir(draft.path());
            cmd!(sh, "apt-get {options...} download -qq linux-image-{release}").run()?;
            let package = sh.read_dir(".")?.pop().context("apt downloaded nothing")?;
            cmd!(sh, "dpkg-deb --extract {package} root").run()?;
            let modules = format!("root/lib/modules/{release}/kernel");
            let unless_kept =
                KEPT.iter().flat_map(|kept| ["!".into(), "-path".into(), format!("{modules}/{kept}")]);
            cmd!(sh, "find {modules} -type f ( {unless_kept...} -o -name {LEFT_OUT} ) -delete")
                .quiet()
                .run()?;
            cmd!(sh, "/sbin/depmod --basedir root {release}").run()?;
            fs::rename(draft.path().join("root"), &folder)?;
        }
        Ok(Self { release: release.into(), folder })
    }

    pub fn image(&self) -> PathBuf {
        self.folder.join(format!("boot/vmlinuz-{}", self.release))
    }

    /// Writes an initramfs that runs the shell script `job`.
    pub fn write_initramfs(&self, sh: &Shell, job: &str, archive: &Path) -> Result<()> {
        let Self { release, folder } = self;
        let root = sh.create_temp_dir()?;
        let _inside = sh.push_dir(root.path());
        sh.write_file("init", include_str!("init.sh"))?;
        fs::set_permissions(root.path().join("init"), PermissionsExt::from_mode(0o755))?;
        sh.write_file("job", job)?;
        sh.write_file("kernel", folder.as_os_str().as_encoded_bytes())?;
        sh.copy_file("/bin/busybox", sh.create_dir("bin")?)?;
        let steps =
            cmd!(sh, "/sbin/modprobe -d {folder} -S {release} --show-depends -a {BOOT_MODULES...}").read()?;
        let mut modules = Vec::new();
        for module in steps.lines().filter_map(|line| line.strip_prefix("insmod ")).map(str::trim_end) {
            if !modules.contains(&module) {
                let name = Path::new(module).file_name().unwrap_or_default().display();
                sh.write_file(format!("modules/{:02}-{name}", modules.len()), fs::read(module)?)?;
                modules.push(module);
            }
        }
        let files = cmd!(sh, "find .").read()?;
        Ok(fs::write(archive, cmd!(sh, "busybox cpio -o -H newc").stdin(files).output()?.stdout)?)
    }
}
