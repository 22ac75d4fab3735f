//! Wrapping each of the real runners.

use std::fs;

use navel_tests::{Run, Scratch, fixture};

use super::{Report, build_judge, orders};

fn suite_file(name: &str) -> String {
    fixture("suite").join(name).to_str().unwrap().into()
}

/// Runs `runner` alone and wrapped, and asserts that it ends alike and prints the same, times aside.
#[track_caller]
fn wrap(scratch: &Scratch, setting: &str, runner: &str) -> Report {
    let [alone, wrapped] = ["", "navel suite -o out --"].map(|navel| {
        let Run { outcome, stdout, .. } = scratch.sh(&format!("{setting} {navel} {runner} || exit"));
        let mut lines: Vec<String> = stdout
            .lines()
            .map(|line| line.replace(|c: char| c.is_ascii_digit() || " =".contains(c), ""))
            .collect();
        lines.sort();
        (outcome, lines)
    });
    assert_eq!(alone, wrapped);
    Report::read(scratch, "out")
}

/// Makes the job in `out` look as if it had been stopped after eight tests, and runs it again. Returns what the runner says.
#[track_caller]
fn resume(scratch: &Scratch, setting: &str, runner: &str) -> Run {
    scratch.sh("sed -i 10,\\$d out/tests.jsonl").succeeds();
    let run =
        scratch.sh(&format!("{setting} navel suite -o out -- {runner}")).complains("resuming after 8 tests");
    assert!(run.outcome.failed());
    let journal = scratch.read("out/tests.jsonl");
    assert!(!journal.contains("\"attempt\":1"), "a test ran twice\n{run}");
    run
}

fn rust_shop() -> Scratch {
    let scratch = Scratch::new();
    scratch.write(
        "Cargo.toml",
        "[package]\nname = \"shop\"\nedition = \"2021\"\n[lib]\ndoctest = false\n[workspace]\n",
    );
    scratch.write("src/lib.rs", fs::read(suite_file("shop.rs")).unwrap());
    scratch
}

const CARGO: &str = "CARGO_TARGET_DIR=target CARGO_NET_OFFLINE=true RUST_BACKTRACE=0";

#[test]
fn cargo_test() {
    let scratch = rust_shop();
    let report = wrap(&scratch, CARGO, "cargo test -- --test-threads 4");
    report.finds_the_faults(0);
    assert!(report.test("two::refund").output.contains("right: -4"));
    let counts = scratch.show(&format!("out/{}", report.test("two::plain").profile), &[]);
    assert_eq!((counts.count("fc", "shop::two::plain"), counts.count("fc", "shop::price")), (1, 1));

    resume(&scratch, CARGO, "cargo test -- --test-threads 4");
    Report::read(&scratch, "out").finds_the_faults(0);

    scratch
        .sh(&format!("{CARGO} CRASH=1 navel suite -o out -- cargo test -q"))
        .exits(101)
        .complains("did not get to");
    Report::read(&scratch, "out").finds_the_faults(1);
}

#[test]
fn cargo_nextest() {
    let (scratch, setting, runner) =
        (rust_shop(), format!("{CARGO} CRASH=1"), "cargo nextest run --no-fail-fast");
    wrap(&scratch, &setting, runner).finds_the_faults(1);
    resume(&scratch, &setting, runner).complains("16 tests run");
    Report::read(&scratch, "out").finds_the_faults(1);
}

#[test]
fn ctest() {
    let scratch = Scratch::new();
    build_judge(&scratch, &[]);
    let tests =
        orders().into_iter().map(|(name, arguments)| format!("add_test({name} ./judge {arguments})\n"));
    scratch.write("CTestTestfile.cmake", tests.collect::<String>());
    let report = wrap(&scratch, "", "ctest -j 2");
    report.finds_the_faults(2);
    assert!(report.group("bulk", 6).message.contains("got == wanted"));

    assert!(resume(&scratch, "", "ctest -j 2").stdout.contains("out of 16"));
    Report::read(&scratch, "out").finds_the_faults(2);

    // The verdict is CTest's, and not the exit status.
    scratch.write(
        "CTestTestfile.cmake",
        "add_test(expected false)\nset_tests_properties(expected PROPERTIES WILL_FAIL ON)",
    );
    let report: Report = scratch
        .navel(&["suite", "-o", "out", "--json", "--", "ctest"])
        .succeeds()
        .complains("100% tests passed")
        .json();
    assert!(report.test("expected").passed);

    let skips = r#"
        add_test(by_status sh -c "exit 77")
        add_test(by_output echo no display)
        add_test(unbuilt ./absent)
        set_tests_properties(by_status by_output PROPERTIES SKIP_RETURN_CODE 77 SKIP_REGULAR_EXPRESSION display)
    "#;
    scratch.write("CTestTestfile.cmake", skips);
    scratch.navel(&["suite", "-o", "out", "--", "ctest"]).exits(8).complains("in none of the tests below");
    let report = Report::read(&scratch, "out");
    assert_eq!([&report.test("by_status").status, &report.test("by_output").status], ["skipped"; 2]);
}

#[test]
fn automake() {
    let scratch = Scratch::new();
    build_judge(&scratch, &[]);
    for (name, arguments) in orders() {
        scratch.write(&format!("{name}.sh"), format!("./judge {arguments}"));
    }
    let names: Vec<String> = orders().into_iter().map(|(name, _)| name + ".sh").collect();
    scratch.write("Makefile.am", format!("LOG_COMPILER = sh\nTESTS = {}\n", names.join(" ")));
    scratch.write(
        "configure.ac",
        "AC_INIT(shop, 1)\nAM_INIT_AUTOMAKE(foreign)\nAC_CONFIG_FILES(Makefile)\nAC_OUTPUT\n",
    );
    scratch.sh("autoreconf -i && ./configure").succeeds();
    let report = wrap(&scratch, "", "make -s -j 2 check");
    report.finds_the_faults(2);
    assert!(report.group("bulk", 6).message.contains("got == wanted"));

    scratch.write("plain1.sh", "exit 77");
    scratch.sh("navel suite -o out -- make check TESTS='plain1.sh bulk1.sh' XFAIL_TESTS=bulk1.sh").succeeds();
    let report = Report::read(&scratch, "out");
    assert_eq!([&report.test("plain").status, &report.test("bulk").status], ["skipped", "passed"]);
}

#[test]
fn googletest() {
    let scratch = Scratch::new();
    scratch.compile_as("shop.o", "gcc", "suite/shop.c", &["-c"]);
    scratch.compile("g++", "suite/shop_test.cc", &["shop.o", "-lgtest_main", "-lgtest"]);
    let report = wrap(&scratch, "", "./shop_test");
    report.finds_the_faults(1);
    assert!(report.group("bulk", 6).message.contains("; Which is: "), "{report:#?}");

    assert!(resume(&scratch, "", "./shop_test").stdout.contains("Running 16 tests"));
    Report::read(&scratch, "out").finds_the_faults(1);
}

const PYTEST: &str = "/usr/bin/python3 -m pytest -p no:cacheprovider";

fn python_shop() -> Scratch {
    let scratch = Scratch::new();
    let (module, library) = (suite_file("module.c"), suite_file("shop.c"));
    scratch
        .sh(&format!("gcc -shared -fPIC $(/usr/bin/python3-config --includes) {module} {library} -o shop.so"))
        .succeeds();
    scratch
}

#[test]
fn pytest() {
    let (scratch, runner) = (python_shop(), PYTEST);
    scratch.write("test_shop.py", fs::read(suite_file("test_shop.py")).unwrap());
    let report = wrap(&scratch, "", runner);
    report.finds_the_faults(1);
    assert_eq!(
        report.test("refund[1]").output.lines().find(|line| line.starts_with('E')),
        Some("E       AssertionError: assert 2 == (-2 * 1)")
    );

    resume(&scratch, "", runner);
    Report::read(&scratch, "out").finds_the_faults(1);
}

#[test]
fn a_name_that_python_lacks_is_no_native_fault() {
    let scratch = python_shop();
    let tests = "
import pytest, shop

@pytest.mark.parametrize('n', range(1, 7))
class Tests:
    def test_plain(self, n): assert shop.price(f'{n}x7', 0) == 7 * n
    def test_refund(self, n): assert shop.price(f'2x-{n}', 0) == -2 * n
    def test_misspelt(self, n): assert shop.price(f'2x-{n}', 0) and shop.prize
";
    scratch.write("test_names.py", tests);
    scratch.sh(&format!("navel suite -o out -- {PYTEST}")).exits(1);
    let report = Report::read(&scratch, "out");
    let misspelt = report.group("misspelt", 6);
    assert!(misspelt.message.starts_with("AttributeError") && misspelt.suspects.is_empty(), "{misspelt:?}");
    assert_eq!(report.group("refund", 6).suspects[0], "parse_number");
}

#[test]
fn a_test_that_ends_on_its_budget_holds_up_no_other() {
    let scratch = python_shop();
    let tests = "
import pytest, shop, time

@pytest.mark.parametrize('turn', range(3))
def test_busy(turn):
    for _ in range(10_010):
        shop.price('1x1', 0)
    time.sleep(0.2)
";
    scratch.write("test_busy.py", tests);
    scratch
        .sh(&format!("navel suite -o out --timeout 30s -- {PYTEST}"))
        .succeeds()
        .complains("3 tests: 3 passed");
}

#[test]
fn a_pytest_that_cannot_see_the_plugin_runs_as_it_would_alone() {
    let scratch = Scratch::new();
    scratch.write("test_one.py", "def test_one(): pass");
    scratch
        .sh(&format!("navel suite -o out -- env PYTHONPATH=. {PYTEST}"))
        .succeeds()
        .complains("ran unseen");
    let by_name = format!("PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 navel suite -o out -- {PYTEST}");
    scratch.sh(&by_name).succeeds().complains("1 test: 1 passed");
}

#[test]
fn a_runner_without_tests_keeps_its_status() {
    let scratch = Scratch::new();
    scratch.sh("echo false | navel suite -o out --commands -").exits(1);
    let run = scratch.navel(&["suite", "-o", "out", "--", "sh", "-c", "echo hello; exit 7"]).exits(7);
    assert_eq!(Report::read(&scratch, "out").groups.len(), 1, "a failed build must not cost the baseline");
    assert_eq!(run.complains("started no test").stdout, "hello\n");
    scratch.navel(&["suite", "-o", "out", "--", "no-such-runner"]).exits(127).complains("command not found");
}
