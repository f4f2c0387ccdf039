//! Certificate authorities and proxies, on servers of the test's own.

use std::io::{self, BufRead, BufReader, Write};
use std::net::{Ipv4Addr, TcpListener, TcpStream};
use std::process::{Command, Stdio};
use std::thread;

use libtest_mimic::Trial;
use proofrail_wires::Message;

use crate::support::provider::{Provider, agent_at};
use crate::support::{Ran, missing_python, python, repository, test_unless};

pub(super) fn tests() -> Vec<Trial> {
    let missing = missing_python(&["cryptography"]);
    vec![
        test_unless(missing, "providers::network::a_private_authority", a_private_authority),
        test_unless(
            None,
            "providers::network::a_proxy_is_used_or_refused",
            a_proxy_is_used_or_refused,
        ),
    ]
}

fn ask(url: &str, environment: &[(&str, &str)]) -> Ran {
    let dir = tempfile::tempdir().unwrap();
    Ran::of(agent_at(url, dir.path(), "Go.\n").envs(environment.iter().copied()))
}

fn a_private_authority() {
    let dir = tempfile::tempdir().unwrap();
    let mut server = Command::new(python());
    server.arg(repository("cli/tests/hosts/providers/tls_server.py")).current_dir(&dir);
    let mut server = server.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let port = BufReader::new(server.stdout.take().unwrap()).lines().next().unwrap().unwrap();
    let url = format!("https://127.0.0.1:{port}/v1");
    let path = |name| dir.path().join(name).to_string_lossy().into_owned();

    ask(&url, &[]).exits(1).says("UnknownIssuer");
    ask(&url, &[("SSL_CERT_FILE", &path("other.pem"))]).exits(1).says("UnknownIssuer");
    ask(&url, &[("SSL_CERT_FILE", &path("trusted/authority.pem"))]).exits(0).says("| Private.");
    ask(&url, &[("SSL_CERT_DIR", &path("trusted"))]).exits(0).says("| Private.");
    ask(&url, &[("SSL_CERT_FILE", &path("absent.pem"))]).exits(2).says("absent.pem");
    // Waiting closes its input, which ends it.
    server.wait().unwrap();
}

/// A proxy that carries one connection to `port`, and gives the line that asked for it.
fn tunnel_to(port: u16) -> (String, thread::JoinHandle<String>) {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    let carry = move || {
        let (mut client, _) = listener.accept().unwrap();
        let lines = BufReader::new(&client).lines().map(Result::unwrap);
        let head: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
        client.write_all(b"HTTP/1.1 200 OK\r\n\r\n").unwrap();
        let mut server = TcpStream::connect((Ipv4Addr::LOCALHOST, port)).unwrap();
        let mut back = (server.try_clone().unwrap(), client.try_clone().unwrap());
        thread::spawn(move || io::copy(&mut back.0, &mut back.1));
        thread::spawn(move || io::copy(&mut client, &mut server));
        head[0].clone()
    };
    (url, thread::spawn(carry))
}

fn a_proxy_is_used_or_refused() {
    let provider = Provider::new(|asked| asked.answer(Message::assistant("Done.")));
    let port = provider.port;
    // This short form reaches the test's own server, but is not taken for this machine.
    let url = format!("http://127.1:{port}/v1");
    let socks = ["socks5://user:hunter2", &format!("127.0.0.1:{port}")].join("@");
    for setting in [("ALL_PROXY", socks.as_str()), ("http_proxy", "hunter2 is no URL")] {
        assert!(!ask(&url, &[setting]).exits(2).says(setting.0).stderr.contains("hunter2"));
    }
    assert!(provider.asked().is_empty());

    let (proxy, carried) = tunnel_to(port);
    ask(&url, &[("HTTP_PROXY", &proxy)]).exits(0).says("| Done.");
    crate::support::eventually(|| carried.is_finished());
    assert_eq!(carried.join().unwrap(), format!("CONNECT 127.1:{port} HTTP/1.1"));
    ask(&url, &[("ALL_PROXY", &socks), ("NO_PROXY", "a.example, 127.1")]).exits(0);
    ask(&format!("http://127.0.0.1:{port}/v1"), &[("ALL_PROXY", &socks)]).exits(0);
}
