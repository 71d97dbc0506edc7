//! The echo server: a task for each connection. ../../echo/client.c measures it.

use crate::compute_for;
use std::os::unix::io::AsRawFd;
use std::process::{exit, Command};
use std::time::Duration;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpSocket, TcpStream};
use tokio::time::timeout;

const IDLE_LIMIT: Duration = Duration::from_secs(60);

async fn serve(mut stream: TcpStream, row: &str) -> std::io::Result<()> {
    let (has_idle_timeout, has_costly_requests) = (row == "sparse", row == "netmix");
    let mut buffer = vec![0; if row == "stream" { 65536 } else { 1024 }];
    loop {
        let count = if has_idle_timeout {
            timeout(IDLE_LIMIT, stream.read(&mut buffer)).await??
        } else {
            stream.read(&mut buffer).await?
        };
        if count == 0 {
            return Ok(());
        }
        if has_costly_requests && buffer[0] == b'!' {
            compute_for(Duration::from_millis(1));
        }
        stream.write_all(&buffer[..count]).await?;
    }
}

/// As echo_listen() in C: connections inherit TCP_NODELAY, and there are descriptors for all.
fn prepare(listener: &impl AsRawFd) {
    let (on, mut limit) = (1i32, libc::rlimit { rlim_cur: 0, rlim_max: 0 });
    // SAFETY: each pointer is to a live value of the size that the call expects.
    unsafe {
        let on = (&on as *const i32).cast();
        libc::setsockopt(listener.as_raw_fd(), libc::IPPROTO_TCP, libc::TCP_NODELAY, on, 4);
        libc::getrlimit(libc::RLIMIT_NOFILE, &mut limit);
        limit.rlim_cur = limit.rlim_max;
        libc::setrlimit(libc::RLIMIT_NOFILE, &limit);
    }
}

/// The client prints the row, so this does not return.
pub async fn run(row: &'static str, milliseconds: u64) {
    let socket = TcpSocket::new_v4().expect("a socket");
    socket.bind(([127, 0, 0, 1], 0).into()).expect("a loopback port");
    let listener = socket.listen(4096).expect("a listener");
    let port = listener.local_addr().expect("an address").port();
    prepare(&listener);
    tokio::spawn(async move {
        loop {
            tokio::spawn(serve(listener.accept().await.expect("a connection").0, row));
        }
    });
    let client = std::env::current_exe().expect("a path").with_file_name("bench-echo-client");
    let status = Command::new(client).args([row, &port.to_string(), &milliseconds.to_string()]).status();
    exit(status.expect("the client runs").code().unwrap_or(1))
}
