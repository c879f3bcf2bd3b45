//! All that an instance needs to settle a hold, so that none has to remember it.
//!
//! A token needs no secret. A settlement changes only the charges that have its random ID, so one
//! that is forged can add usage, as `/json` lets its sender do anyway, and can take none away.

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use prost::Message;
use ring::digest::{SHA256, digest};

use crate::protocol::Request;

const CHECKSUM: usize = 12;

#[derive(Message)]
pub struct Token {
    /// The ID of the hold's charges. It is empty if the request met no limit.
    #[prost(string, tag = "1")]
    pub id: String,
    /// Each descriptor's `hits_addend` is the estimate that was taken for it.
    #[prost(message, required, tag = "2")]
    pub request: Request,
    /// Whether the outage policy admitted it, so that Redis may not have the estimates.
    #[prost(bool, tag = "3")]
    pub is_unrecorded: bool,
}

impl Token {
    pub fn write(&self) -> String {
        let bytes = self.encode_to_vec();
        BASE64_URL_SAFE_NO_PAD.encode([&checksum(&bytes)[..], &bytes].concat())
    }

    /// `None` if it was cut short or changed.
    pub fn read(text: &str) -> Option<Self> {
        let whole = BASE64_URL_SAFE_NO_PAD.decode(text).ok()?;
        let (sum, bytes) = whole.split_first_chunk()?;
        (*sum == checksum(bytes)).then(|| Self::decode(bytes).ok()).flatten()
    }
}

fn checksum(bytes: &[u8]) -> [u8; CHECKSUM] {
    *digest(&SHA256, bytes).as_ref().first_chunk().expect("a digest has 32 bytes")
}
