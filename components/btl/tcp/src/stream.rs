//! Frames over a nonblocking socket: the header, the payload's length in four bytes, the payload.

use std::io::{self, IoSlice};
use std::net::TcpStream;
use std::os::fd::AsRawFd;
use std::time::Duration;

use rustix::io::Errno;
use rustix::net::{RecvFlags, SendAncillaryBuffer, SendFlags, sockopt};
use tessera_sdk::btl::Header;

tessera_sdk::parameter! {
    /// The seconds of silence after which a connection whose host does not answer ends the job.
    static LINK_TIMEOUT: Integer = 30, level 4, range 4..=86400;
}

/// Large enough to make system calls cheap, and small enough to be read back from the cache.
pub const MAX_PAYLOAD: usize = 256 << 10;
const PREFIX_LEN: usize = size_of::<Header>() + size_of::<u32>();
/// What one read asks for between frames. It brings many small frames, or the start of a large one.
const READ_AHEAD: usize = 16 << 10;

pub struct Stream {
    pub socket: TcpStream,
    inbound: Window,
    /// The part of a frame that the socket has not taken. No other is accepted meanwhile.
    outbound: Window,
    /// The other process has exited, though some of its frames may still be unread.
    is_unheard: bool,
}

/// A buffer that only grows, and the range of it that is in use.
#[derive(Default)]
struct Window {
    bytes: Vec<u8>,
    start: usize,
    end: usize,
}

impl Window {
    fn used(&self) -> &[u8] {
        &self.bytes[self.start..self.end]
    }

    /// Moves what is in use to the front, and returns the room behind it, up to `total` bytes in
    /// all.
    fn room(&mut self, total: usize) -> &mut [u8] {
        if self.start > 0 {
            self.bytes.copy_within(self.start..self.end, 0);
            (self.start, self.end) = (0, self.end - self.start);
        }
        if self.bytes.len() < total {
            self.bytes.resize(total, 0);
        }
        &mut self.bytes[self.end..total]
    }

    fn append(&mut self, bytes: &[u8]) {
        self.room(self.used().len() + bytes.len()).copy_from_slice(bytes);
        self.end += bytes.len();
    }
}

impl Stream {
    pub fn new(socket: TcpStream) -> io::Result<Self> {
        socket.set_nodelay(true)?;
        let interval = Duration::from_secs(LINK_TIMEOUT.get() as u64 / 4);
        sockopt::set_socket_keepalive(&socket, true)?;
        sockopt::set_tcp_keepidle(&socket, interval)?;
        sockopt::set_tcp_keepintvl(&socket, interval)?;
        sockopt::set_tcp_keepcnt(&socket, 3)?;
        Ok(Self {
            socket,
            inbound: Window::default(),
            outbound: Window::default(),
            is_unheard: false,
        })
    }

    pub fn is_flushed(&self) -> bool {
        self.outbound.used().is_empty()
    }

    /// Whether the other host has every byte. Until then an exit could reset the connection and
    /// lose some.
    #[allow(unsafe_code)]
    pub fn is_acknowledged(&self) -> bool {
        let mut unacknowledged: libc::c_int = 0;
        // SAFETY: this request writes one integer.
        unsafe { libc::ioctl(self.socket.as_raw_fd(), libc::TIOCOUTQ, &mut unacknowledged) };
        self.is_unheard || (self.is_flushed() && unacknowledged == 0)
    }

    /// Sends a frame straight from `payload`, and keeps what does not fit. The stream is flushed.
    pub fn send(&mut self, header: Header, payload: &[u8]) -> io::Result<()> {
        let prefix = prefix(header, payload.len());
        let parts = [IoSlice::new(&prefix), IoSlice::new(payload)];
        let sent = rustix::net::sendmsg(
            &self.socket,
            &parts,
            &mut SendAncillaryBuffer::default(),
            SendFlags::NOSIGNAL,
        );
        let sent = self.count_sent(sent, PREFIX_LEN + payload.len())?;
        self.outbound.append(&prefix[sent.min(PREFIX_LEN)..]);
        self.outbound.append(&payload[sent.saturating_sub(PREFIX_LEN)..]);
        Ok(())
    }

    /// Room for the payload of the next frame. The stream is flushed.
    pub fn reserve(&mut self, len: usize) -> &mut [u8] {
        &mut self.outbound.room(PREFIX_LEN + len)[PREFIX_LEN..]
    }

    pub fn commit(&mut self, header: Header, len: usize) -> io::Result<()> {
        self.outbound.append(&prefix(header, len));
        self.outbound.end += len;
        self.flush()
    }

    pub fn flush(&mut self) -> io::Result<()> {
        if !self.is_flushed() {
            let sent = rustix::net::send(&self.socket, self.outbound.used(), SendFlags::NOSIGNAL);
            self.outbound.start += self.count_sent(sent, self.outbound.used().len())?;
        }
        Ok(())
    }

    /// Bytes for a process that has exited count as sent.
    fn count_sent(
        &mut self,
        result: rustix::io::Result<usize>,
        offered: usize,
    ) -> io::Result<usize> {
        match result {
            Err(Errno::AGAIN | Errno::INTR) => Ok(0),
            Err(Errno::PIPE | Errno::CONNRESET) => {
                self.is_unheard = true;
                Ok(offered)
            }
            result => Ok(result?),
        }
    }

    /// Reads once, unless a frame is waiting. `None` at the end of the stream, or else whether a
    /// frame is waiting.
    pub fn fill(&mut self) -> io::Result<Option<bool>> {
        let total = match self.next_len() {
            Some(len) if len > PREFIX_LEN + MAX_PAYLOAD => {
                return Err(io::Error::other(format!(
                    "a frame of {len} bytes is past the limit of {MAX_PAYLOAD}"
                )));
            }
            Some(len) if len <= self.inbound.used().len() => return Ok(Some(true)),
            // Stopping after the next prefix leaves little to move to the front.
            Some(len) => (len + PREFIX_LEN).max(READ_AHEAD),
            None => READ_AHEAD,
        };
        match rustix::net::recv(&self.socket, self.inbound.room(total), RecvFlags::empty()) {
            Ok((0, _)) | Err(Errno::CONNRESET) => return Ok(None),
            Ok((length, _)) => self.inbound.end += length,
            Err(Errno::AGAIN | Errno::INTR) => {}
            Err(cause) => return Err(cause.into()),
        }
        Ok(Some(self.next_len().is_some_and(|len| len <= self.inbound.used().len())))
    }

    /// Takes a frame that has been read. Its payload stays in place until the next
    /// [`fill`](Self::fill).
    pub fn take(&mut self) -> Option<(Header, &mut [u8])> {
        let len = self.next_len().filter(|&len| len <= self.inbound.used().len())?;
        let frame = &mut self.inbound.bytes[self.inbound.start..][..len];
        self.inbound.start += len;
        let (words, _) = frame.as_chunks();
        Some((
            Header(u64::from_le_bytes(words[0]), u64::from_le_bytes(words[1])),
            &mut frame[PREFIX_LEN..],
        ))
    }

    /// The length of the next frame with its prefix, if that has come.
    fn next_len(&self) -> Option<usize> {
        let len = self.inbound.used().get(..PREFIX_LEN)?.last_chunk()?;
        Some(PREFIX_LEN + u32::from_le_bytes(*len) as usize)
    }
}

fn prefix(header: Header, len: usize) -> [u8; PREFIX_LEN] {
    let mut prefix = [0; PREFIX_LEN];
    prefix[..8].copy_from_slice(&header.0.to_le_bytes());
    prefix[8..16].copy_from_slice(&header.1.to_le_bytes());
    prefix[16..].copy_from_slice(&(len as u32).to_le_bytes());
    prefix
}

#[cfg(test)]
mod tests {
    use std::io::Write;
    use std::net::TcpListener;

    use super::*;

    fn pair() -> [Stream; 2] {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        [TcpStream::connect(listener.local_addr().unwrap()).unwrap(), listener.accept().unwrap().0]
            .map(|socket| {
                socket.set_nonblocking(true).unwrap();
                sockopt::set_socket_send_buffer_size(&socket, 100_000).unwrap();
                Stream::new(socket).unwrap()
            })
    }

    #[test]
    fn frames_of_any_size_pass_a_socket_that_takes_them_in_parts() {
        let [mut sender, mut receiver] = pair();
        let payload = |number: usize| -> Vec<u8> {
            let len = [0, 1, READ_AHEAD - PREFIX_LEN, READ_AHEAD + 7, MAX_PAYLOAD][number % 5];
            (number..number + len).map(|byte| (byte % 251) as u8).collect()
        };
        let (mut sent, mut received) = (0, 0);
        while received < 60 {
            sender.flush().unwrap();
            while sender.is_flushed() && sent < 60 {
                let (header, bytes) = (Header(sent as u64, u64::MAX), payload(sent));
                if sent % 2 == 0 {
                    sender.send(header, &bytes).unwrap();
                } else {
                    sender.reserve(bytes.len()).copy_from_slice(&bytes);
                    sender.commit(header, bytes.len()).unwrap();
                }
                sent += 1;
            }
            receiver.fill().unwrap();
            while let Some((header, bytes)) = receiver.take() {
                assert!(header == Header(received as u64, u64::MAX) && *bytes == payload(received));
                received += 1;
            }
        }
    }

    #[test]
    fn an_overlong_frame_is_refused_before_it_is_stored() {
        let [mut sender, mut receiver] = pair();
        sender.socket.write_all(&prefix(Header(0, 0), MAX_PAYLOAD + 1)).unwrap();
        let error = (0..1_000_000).find_map(|_| receiver.fill().err()).unwrap();
        assert!(error.to_string().contains("past the limit"));
    }
}
