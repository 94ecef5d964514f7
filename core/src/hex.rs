//! Hexadecimal names: one that the same text always gets, and one that nobody can guess.

use ring::digest::{SHA256, digest};
use ring::rand::{SystemRandom, generate};

use crate::{Error, ErrorCode, Result};

/// The first `bytes` of the text's SHA-256. Tool names and stored logins depend on it staying the same.
pub(crate) fn fingerprint(text: &(impl AsRef<[u8]> + ?Sized), bytes: usize) -> String {
    digest(&SHA256, text.as_ref()).as_ref().iter().take(bytes).map(|byte| format!("{byte:02x}")).collect()
}

/// 128 bits that cannot be guessed.
pub(crate) fn unguessable() -> Result<String> {
    let bytes = generate::<[u8; 16]>(&SystemRandom::new())
        .map_err(|_| Error::new(ErrorCode::Internal, "the system has no source of randomness"))?;
    Ok(format!("{:032x}", u128::from_le_bytes(bytes.expose())))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_fingerprint_is_the_start_of_sha256_with_its_zeros() {
        assert_eq!(fingerprint("abc", 8), "ba7816bf8f01cfea");
    }
}
