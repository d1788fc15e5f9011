//! Correct answers for a whole batch, from the RustCrypto libraries.

use aes_gcm::Aes128Gcm;
use aes_gcm::aead::{AeadInOut, KeyInit};
use chacha20poly1305::ChaCha20Poly1305;
use numpy::{PyReadonlyArray2, PyReadwriteArray2, PyUntypedArrayMethods};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

const TAG_BYTES: usize = 16;

/// Row after row, and the width of one.
type Rows<'a> = (&'a [u8], usize);

fn seal_each<Cipher: AeadInOut + KeyInit>(
    inputs: [Rows; 3],
    sealed: &mut [u8],
    width: usize,
) -> Option<()> {
    for (row, sealed) in sealed.chunks_exact_mut(width).enumerate() {
        let [key, nonce, aad] =
            inputs.map(|(rows, width)| rows.get(row * width..(row + 1) * width));
        let (text, tag) = sealed.split_at_mut(width - TAG_BYTES);
        let (cipher, nonce) = (Cipher::new_from_slice(key?).ok()?, nonce?.try_into().ok()?);
        tag.copy_from_slice(&cipher.encrypt_inout_detached(nonce, aad?, text.into()).ok()?);
    }
    Some(())
}

/// Each row of `sealed` has a plaintext, and then room for the tag.
#[pyfunction]
pub fn seal_rows(
    py: Python<'_>,
    algorithm: &str,
    keys: PyReadonlyArray2<u8>,
    nonces: PyReadonlyArray2<u8>,
    aads: PyReadonlyArray2<u8>,
    mut sealed: PyReadwriteArray2<u8>,
) -> PyResult<()> {
    let inputs = [
        (keys.as_slice()?, keys.shape()[1]),
        (nonces.as_slice()?, nonces.shape()[1]),
        (aads.as_slice()?, aads.shape()[1]),
    ];
    let (width, sealed) = (sealed.shape()[1], sealed.as_slice_mut()?);
    py.detach(|| match algorithm {
        _ if width < TAG_BYTES => None,
        "aes-128-gcm" => seal_each::<Aes128Gcm>(inputs, sealed, width),
        "chacha20-poly1305" => seal_each::<ChaCha20Poly1305>(inputs, sealed, width),
        _ => None,
    })
    .ok_or_else(|| PyValueError::new_err(format!("these are not the sizes of {algorithm}")))
}
