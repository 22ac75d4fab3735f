//! Who may do what, and the limits.

use navel_tests::{Hub, Scratch};
use navel_uplink::{Client, Remote, Upload};
use reqwest::Method;
use reqwest::blocking::RequestBuilder;
use serde_json::{Value, json};

use super::{failure, from};

fn status(request: RequestBuilder) -> u16 {
    request.send().unwrap().status().as_u16()
}

fn upload(hub: &Hub) -> RequestBuilder {
    hub.request(Method::POST, "/v1/profiles?machine=a").body(failure("ls", "1").to_bytes())
}

fn with_tokens(scratch: &Scratch, args: &[&str]) -> Hub {
    scratch.sh("navel hub token fleet --tokens t.toml >upload; navel hub token ops --maintain --tokens t.toml >maintain").succeeds();
    Hub::start(
        scratch,
        scratch.command("navel"),
        &[&["--store", "store", "--tokens", "t.toml"], args].concat(),
    )
}

#[test]
fn every_described_route_exists_and_takes_the_right_that_it_says() {
    let scratch = Scratch::new();
    let hub = with_tokens(&scratch, &[]);
    let tokens = ["navel_guess".into(), scratch.read("upload"), scratch.read("maintain")];
    assert!(tokens.iter().all(|token| !scratch.read("t.toml").contains(token.trim())));
    let description: Value = hub.request(Method::GET, "/openapi.json").send().unwrap().json().unwrap();
    let mut routes =
        vec![(Method::GET, "/".to_owned(), "maintain"), (Method::GET, "/crashes".into(), "maintain")];
    for (path, methods) in description["paths"].as_object().unwrap() {
        let parts: Vec<_> =
            path.split('/').map(|part| if part.starts_with('{') { "0" } else { part }).collect();
        for (method, operation) in methods.as_object().unwrap() {
            let right = operation["security"][0].as_object().map_or("none", |it| it.keys().next().unwrap());
            routes.push((method.to_uppercase().parse().unwrap(), parts.join("/"), right));
        }
    }
    assert!(routes.len() > 15);
    for (method, path, right) in routes {
        let refusals = tokens.each_ref().map(|token| {
            let response = hub.request(method.clone(), &path).bearer_auth(token.trim()).send().unwrap();
            let status = response.status().as_u16();
            assert!(
                status != 405 && status < 500 && !response.text().unwrap().contains("such path"),
                "{path}"
            );
            Some(status).filter(|status| [401, 403].contains(status))
        });
        let expected = match right {
            "maintain" => [Some(401), Some(403), None],
            "upload" => [Some(401), None, None],
            _ => [None; 3],
        };
        assert_eq!(refusals, expected, "{method} {path}");
    }
}

#[test]
fn without_tokens_only_this_machine_uploads_and_only_the_owner_maintains() {
    let scratch = Scratch::new();
    let hub = Hub::serve(&scratch);
    assert_eq!(status(upload(&hub)), 200);
    assert_eq!(status(hub.request(Method::GET, "/v1/groups")), 401);
    assert_eq!(status(hub.request(Method::GET, "/").basic_auth("me", Some(&hub.token))), 200);
    for (name, value) in [
        ("host", "rebound.test"),
        ("x-forwarded-for", "192.0.2.1"),
        ("origin", "http://127.0.0.1:1"),
        ("sec-fetch-site", "same-site"),
    ] {
        assert_eq!(status(upload(&hub).header(name, value)), 403, "{name}");
    }
    let modes = scratch.sh("stat -c %a store $XDG_DATA_HOME/navel/hub/maintainer.token").succeeds().stdout;
    assert_eq!(modes, "700\n600\n");
}

#[test]
fn refuses_to_start_where_it_would_be_unsafe() {
    let scratch = Scratch::new();
    let serve = |args: &str| scratch.isolated(&format!("timeout 60 navel hub serve {args}")).exits(1);
    serve("--listen 0.0.0.0:0").complains("takes --tokens");
    scratch.sh("navel hub token fleet --tokens t.toml").succeeds();
    serve("--listen 0.0.0.0:0 --tokens t.toml").complains("takes --tls-cert");
    serve("--store .").complains("holds other files");
    let _first = Hub::serve(&scratch);
    serve("--store store").complains("another hub is using this store");
}

#[test]
fn tls_takes_a_certificate_that_the_client_trusts() {
    let scratch = Scratch::new();
    let certify = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key.pem -out cert.pem \
                   -subj /CN=hub -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE";
    scratch.sh(certify).succeeds();
    let hub = with_tokens(&scratch, &["--tls-cert", "cert.pem", "--tls-key", "key.pem"]);
    let send = |ca_file| {
        let remote = Remote {
            url: hub.url.clone(),
            token_file: Some(scratch.path("upload")),
            ca_file,
            plain_http: false,
        };
        Client::new(&remote)?.send(&Upload::profile(&failure("ls", "1"), &from("a"))?)
    };
    assert!(send(None).unwrap_err().to_string().contains("invalid peer certificate"));
    assert!(send(Some(scratch.path("cert.pem"))).unwrap().new);
}

#[test]
fn bad_uploads_are_refused_for_good_and_leave_nothing() {
    let scratch = Scratch::new();
    let hub = Hub::serve(&scratch);
    let (client, whole) = (hub.client(), failure("ls", "1").to_bytes());
    for (upload, reason) in [
        (Upload::profile_file(b"notes".into(), &from("a")), "not a Navel profile"),
        (Upload::profile_file(whole[..whole.len() / 2].into(), &from("a")), "cut off or damaged"),
        (Upload::profile_file(whole.clone(), &from("a".repeat(301))), "at most 300 characters"),
        (Upload::profile_file(vec![0; 17 << 20], &from("a")), "at most 16 MiB"),
        (Upload::event(&json!({"navel_event": 2, "kind": "crash"})).unwrap(), "format 2"),
    ] {
        let error = client.send(&upload).unwrap_err();
        assert!(error.is_final() && error.to_string().contains(reason), "{error}");
    }
    let announce = "curl -s --noproxy '*' -H 'Content-Length: 99999999999' -d x";
    let answer = scratch.sh(&format!("{announce} {}/v1/profiles", hub.url)).stdout;
    assert_eq!(answer, r#"{"error":"the limit is 16 MiB"}"#);
    assert_eq!(status(hub.request(Method::GET, "/packs/..%2Fstore.json")), 404);
    assert_eq!(status(hub.request(Method::PUT, "/packs/..%2Fstore.json").bearer_auth(&hub.token)), 422);
    let metrics = String::from_utf8(hub.get("/metrics")).unwrap();
    assert!(
        metrics.contains("navel_hub_uploads 0\n") && metrics.contains("{status=\"422\"} 5\n"),
        "{metrics}"
    );
}

#[test]
fn tokens_that_are_issued_at_once_are_all_kept() {
    let scratch = Scratch::new();
    scratch.sh("for n in $(seq 12); do navel hub token t$n --tokens tokens.toml & done; wait").succeeds();
    assert_eq!(scratch.read("tokens.toml").matches("[[token]]").count(), 12);
}

#[test]
fn a_sender_over_the_rate_is_told_to_wait() {
    let scratch = Scratch::new();
    let hub = Hub::start(&scratch, scratch.command("navel"), &["--store", "store", "--rate", "1"]);
    let refusal = (0..1000).map(|_| upload(&hub).send().unwrap()).find(|response| response.status() == 429);
    assert_eq!(refusal.expect("the limit is reached").headers()["retry-after"], "1");
}
