//! Which code of a test is probed: the project's own, and the few calls with which a failure is reported.

use std::path::Path;
use std::sync::LazyLock;

use navel_binary::{Binary, Function, Role, symbol_key};
use navel_trace::Focus;

pub const FOCUS: Focus = Focus { program, file, function };

/// The system's programs that scripts are made of.
const TOOLS: &str = "awk base64 basename bash busybox cat chmod cmake cmp cp ctest cut dash date dd diff dirname \
    echo env expr false find gawk grep head id ln ls make mawk md5sum mkdir mktemp mv nice nohup od printf readlink \
    rm sed seq setsid sh sha1sum sha256sum sleep sort stat stdbuf tail tee test [ timeout touch tr true uname uniq \
    wc xargs yes zsh";
const SYSTEM_FOLDERS: [&str; 7] = ["/bin", "/sbin", "/lib", "/lib64", "/usr/bin", "/usr/sbin", "/usr/lib"];
const RUNTIME_LIBRARIES: &str =
    "libm. libm- libstdc++ libc++ libstd- libtest- libgtest libgmock libasan libubsan libtsan";
/// The namespaces of the standard libraries and of test frameworks.
const FOREIGN: &str = "core alloc std test __rustc hashbrown gimli addr2line miniz_oxide adler2 rustc_demangle getopts \
    panic_unwind std_detect __gnu_cxx __cxxabiv1 __asan __sanitizer testing Catch doctest";
/// How the system's libraries are asked to say something, or to give up.
const SPEAKERS: &str = "abort exit __assert_fail __stack_chk_fail printf fprintf vfprintf __printf_chk \
    __fprintf_chk __vfprintf_chk puts fputs fwrite perror _Unwind_RaiseException";
/// What compilers add to every program.
const SCAFFOLDING: &str = "_start _init _fini frame_dummy register_tm_clones deregister_tm_clones \
    __do_global_dtors_aux rust_eh_personality";

fn lists(words: &str, word: &str) -> bool {
    words.split_whitespace().any(|listed| listed == word)
}

fn is_systems(path: &Path) -> bool {
    SYSTEM_FOLDERS.iter().any(|folder| path.starts_with(folder)) || path.starts_with("/usr/lib64")
}

pub fn is_python(executable: &Path) -> bool {
    executable.file_name().is_some_and(|name| name.to_string_lossy().starts_with("python"))
}

fn program(executable: &Path) -> bool {
    !(is_systems(executable)
        && executable.file_name().is_some_and(|name| lists(TOOLS, &name.to_string_lossy())))
}

fn is_unwinder(file: &str) -> bool {
    file.starts_with("libgcc_s")
}

/// Whether only the [`SPEAKERS`] of the file with this name are probed.
pub fn only_speaks(file: &str) -> bool {
    is_unwinder(file) || ["libc.", "libc-", "ld-"].iter().any(|prefix| file.starts_with(prefix))
}

pub fn is_own(binary: &Binary) -> bool {
    binary.analysis.role == Role::Program && !is_unwinder(&binary.name())
}

/// The system's libraries count only in one of its own programs, which must then be what is tested.
fn file(binary: &Binary, executable: &Binary) -> bool {
    let (name, path) = (binary.name(), &binary.path);
    let within = |folder: &str| path.iter().any(|part| part == folder);
    let is_runtime = RUNTIME_LIBRARIES.split(' ').any(|prefix| name.starts_with(prefix))
        || binary.analysis.runtime.as_deref() == Some("Python")
        || within("lib-dynload");
    let tests_system = is_systems(&executable.path) && !is_python(&executable.path);
    match binary.analysis.role {
        Role::Program if is_unwinder(&name) => true,
        Role::Program => !is_runtime && (!is_systems(path) || tests_system || within("dist-packages")),
        _ => !is_python(&executable.path),
    }
}

pub fn function(binary: &Binary, function: &Function) -> bool {
    static KEYS: LazyLock<Vec<u64>> = LazyLock::new(|| SPEAKERS.split_whitespace().map(symbol_key).collect());
    if !is_own(binary) {
        return function.exports.iter().any(|key| KEYS.contains(key));
    }
    let name = function.name();
    starts_panic(&name) || !is_foreign(&name) && function.address() != binary.file.entry
}

/// Whether it is how Rust code begins to panic.
pub fn starts_panic(name: &str) -> bool {
    let fails = ["_failed", "_fail"].iter().any(|ending| name.ends_with(ending));
    name.starts_with("core::panicking::")
        || name.starts_with("std::panicking::begin_panic")
        || name.starts_with("core::") && fails
}

/// Whether a source file is the system's or a dependency's.
pub fn is_foreign_source(file: &str) -> bool {
    ["/usr/include/", "/usr/lib/", "/include/python3", "/rustc/", "/.cargo/registry/"]
        .iter()
        .any(|folder| file.contains(folder))
}

/// Whether a function belongs to a standard library or a test framework. A project's impl for a standard type does not.
pub fn is_foreign(name: &str) -> bool {
    let in_foreign_namespace = |path: &str| {
        let before = path.split_once("::").map_or("", |(before, _)| before);
        let namespace = before.rsplit(|c: char| !c.is_alphanumeric() && c != '_').next().unwrap_or_default();
        // `<[u8]>::len` is a primitive's, and `f(std::string)` is in no namespace.
        (lists(FOREIGN, namespace) || before.ends_with('>') && namespace.is_empty() && name.starts_with('<'))
            && (name.starts_with('<') || namespace == before)
    };
    let of_trait = name.strip_prefix('<').and_then(|name| name.split_once(" as ")).map(|(_, rest)| rest);
    lists(SCAFFOLDING, name) || in_foreign_namespace(name) && of_trait.is_none_or(in_foreign_namespace)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tells_a_projects_functions_from_the_standard_librarys() {
        for name in [
            "core::ptr::drop_in_place<json::Value>",
            "<u8 as core::fmt::Debug>::fmt",
            "std::vector<int>::size()",
            "<[u8]>::len",
        ] {
            assert!(is_foreign(name), "{name}");
        }
        for name in [
            "parse(std::string const&)",
            "<json::Value as core::fmt::Display>::fmt",
            "<alloc::vec::Vec<T> as json::Write>::write",
            "main",
        ] {
            assert!(!is_foreign(name), "{name}");
        }
    }
}
