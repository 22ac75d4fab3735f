//! A kernel that is locked down. Only a reboot undoes that, so its name sorts after every other test's.

use navel_tests::Scratch;

#[test]
#[ignore = "locks the kernel down until it is rebooted: cargo xtask vm"]
fn lockdown_is_named_and_a_failure_is_still_diagnosed() {
    assert!(std::env::var_os("NAVEL_GUEST").is_some(), "this is for a virtual machine only");
    let scratch = Scratch::new();
    let script = "
        mount -t securityfs securityfs /sys/kernel/security
        echo confidentiality >/sys/kernel/security/lockdown
        navel record --engine uprobe -o refused.navel -- true 2>refusal || true
        navel run --report report.json -- ip route add 10.9.0.0/24 via 192.0.2.1 || true";
    scratch.isolated(script).succeeds();
    let refusal = std::fs::read_to_string(scratch.path("refusal")).unwrap();
    assert!(refusal.contains("the kernel is locked down"), "{refusal}");
    assert_eq!(scratch.report("report.json").cause.as_deref(), Some("gateway-off-subnet"));
}
