//! The parent of an app's process, and the way to its port.

use std::io;
use std::net::{Ipv4Addr, Ipv6Addr, TcpStream};
use std::os::unix::process::ExitStatusExt;
use std::process::Command;

/// Runs `words`, with their standard output as more standard error, since an app logs to both, and
/// exits as they do.
pub(super) fn supervise(words: &[String]) -> io::Result<()> {
    let (program, arguments) = words.split_first().ok_or(io::ErrorKind::InvalidInput)?;
    let status = Command::new(program).args(arguments).stdout(io::stderr()).status()?;
    std::process::exit(status.code().or(status.signal().map(|signal| 128 + signal)).unwrap_or(1))
}

/// A server that is told `localhost` may listen on either address.
pub(super) fn connect(port: u16) -> io::Result<TcpStream> {
    let socket = TcpStream::connect((Ipv4Addr::LOCALHOST, port))
        .or_else(|error| TcpStream::connect((Ipv6Addr::LOCALHOST, port)).map_err(|_| error))?;
    // While nothing listens, the kernel can pick that very port for this end.
    if socket.local_addr()? == socket.peer_addr()? {
        return Err(io::ErrorKind::ConnectionRefused.into());
    }
    socket.set_nodelay(true).map(|()| socket)
}
