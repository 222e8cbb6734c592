//! Usage: WORKERS=2 tokio-servers PORT
//! Tokio's server in the study: one task for each connection. ../handlers.h says what it does.
use std::{env, io, thread, time::Duration};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpSocket, TcpStream};

const LETTER: usize = "GET /".len();
const AMOUNT: usize = "GET /b/".len();

fn compute_steps(steps: u64) -> u64 {
    let mut state = 1;
    for _ in 0..steps {
        state ^= state << 13;
        state ^= state >> 7;
        state ^= state << 17;
    }
    state
}

fn handle(letter: u8, amount: u64) {
    match letter.to_ascii_lowercase() {
        b'b' => thread::sleep(Duration::from_millis(amount)),
        b'c' => assert_ne!(compute_steps(amount), 0),
        _ => {}
    }
}

async fn serve(mut stream: TcpStream) -> io::Result<()> {
    stream.set_nodelay(true)?;
    let (mut request, mut size) = ([0; 1024], 0);
    while let length @ 1.. = stream.read(&mut request[size..]).await? {
        size += length;
        if size <= AMOUNT || !request[..size].ends_with(b"\r\n\r\n") {
            continue;
        }
        let letter = request[LETTER];
        let digits = request[AMOUNT..size].iter().take_while(|byte| byte.is_ascii_digit());
        let amount = digits.fold(0, |sum, digit| 10 * sum + u64::from(digit - b'0'));
        if letter.is_ascii_uppercase() {
            tokio::task::spawn_blocking(move || handle(letter, amount)).await?;
        } else {
            handle(letter, amount);
        }
        size = 0;
        stream.write_all(b"HTTP/1.1 200 OK\r\nContent-Length: 13\r\n\r\nHello, World!").await?;
    }
    Ok(())
}

async fn accept_connections(port: u16) -> io::Result<()> {
    let socket = TcpSocket::new_v4()?;
    socket.bind(([127, 0, 0, 1], port).into())?;
    let listener = socket.listen(4096)?;
    loop {
        tokio::spawn(serve(listener.accept().await?.0));
    }
}

fn main() -> io::Result<()> {
    let workers = env::var("WORKERS").map_or(2, |text| text.parse().unwrap());
    let port = env::args().nth(1).unwrap().parse().unwrap();
    let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(workers).enable_all().build()?;
    runtime.block_on(runtime.spawn(accept_connections(port)))?
}
