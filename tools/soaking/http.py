"""Clients of examples/http_server."""

import socket
import time

from .client import SERVER_TIMEOUT_MS, Client, Habit, expect


def send(client: Client, line: str, body: bytes = b"") -> None:
    client.socket.sendall(f"{line} HTTP/1.1\r\nContent-Length: {len(body)}\r\n\r\n".encode() + body)


def reply(client: Client) -> tuple[int, bytes]:
    status, length = client.stream.readline(), 0
    if not status:
        raise ConnectionResetError
    while header := client.stream.readline().strip():
        if header.startswith(b"Content-Length:"):
            length = int(header.split()[1])
    body = client.stream.read(length)
    if len(body) < length:  # the proxy's timeout can end a connection between two records
        raise ConnectionResetError
    return int(status.split()[1]), body


def ask(client: Client, line: str, body: bytes = b"") -> bytes:
    send(client, line, body)
    status, answer = reply(client)
    if status == 408:
        raise ConnectionResetError
    expect(status == 200, f"{line} got status {status}")
    return answer


def echoes(client: Client) -> None:
    for _ in range(client.dice.randint(1, 8)):
        body = client.dice.randbytes(client.dice.choice([1, 100, 30000]))
        expect(ask(client, "POST /echo", body) == body, "an echo came back changed")


def counts(client: Client) -> None:
    first, second = (int(ask(client, "POST /count/soak")) for _ in range(2))
    expect(second > first, f"a counter went from {first} to {second}")


def takes_time(client: Client) -> None:
    ask(client, "GET " + client.dice.choice(["/sleep/20", "/block/20", "/block/50", "/compute/2"]))


def stays_silent(client: Client) -> None:
    expect(client.stream.read() == b"", "a silent client was sent something")


def stalls_in_a_request(client: Client) -> None:
    client.socket.sendall(b"POST /echo HTTP/1.1\r\nContent-Length: 9000\r\n\r\n" + bytes(client.dice.randrange(9000)))
    expect(reply(client)[0] == 408, "a stalled request did not time out")


def stops_reading(client: Client) -> None:
    send(client, "GET /bytes/16000000")
    time.sleep(client.dice.uniform(0, 2 * SERVER_TIMEOUT_MS / 1000))


def leaves_in_a_request(client: Client) -> None:
    client.socket.sendall(b"POST /echo HTTP/1.1\r\nContent-Length: 9\r\n\r\nsome"[:client.dice.randrange(48)])


def resets_before_the_reply(client: Client) -> None:
    client.reset_on_close()
    send(client, "GET " + client.dice.choice(["/", "/sleep/5", "/block/5", "/bytes/1000000"]))


def half_closes(client: Client) -> None:
    send(client, "GET /sleep/1")
    client.socket.shutdown(socket.SHUT_WR)
    expect(reply(client)[0] == 200, "a half-closed client got no reply")


HABITS: list[Habit] = [
    echoes, counts, takes_time, stays_silent, stalls_in_a_request, stops_reading, leaves_in_a_request,
    resets_before_the_reply, half_closes]
