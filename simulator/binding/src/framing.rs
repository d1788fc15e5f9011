//! SimpleSerial 2.1 frames for a whole batch.

use numpy::{PyReadonlyArray2, PyReadwriteArray2, PyUntypedArrayMethods};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

const POLYNOMIAL: u8 = 0x4d;
/// The stuffing byte, the length, the CRC and the zero at the end.
const OVERHEAD: usize = 4;

fn crc_table() -> [u8; 256] {
    let next_bit = |crc: u8, _| (crc << 1) ^ ((crc >> 7) * POLYNOMIAL);
    std::array::from_fn(|byte| (0..8).fold(byte as u8, next_bit))
}

/// Fills each row of `frames` from that row of `payloads`.
#[pyfunction]
pub fn frame_rows(
    py: Python<'_>,
    heading: &[u8],
    payloads: PyReadonlyArray2<u8>,
    mut frames: PyReadwriteArray2<u8>,
) -> PyResult<()> {
    let (rows, length) = (payloads.shape()[0], payloads.shape()[1]);
    let (start, width) = (heading.len() + 2, heading.len() + length + OVERHEAD);
    let length_byte = u8::try_from(length)
        .map_err(|_| PyValueError::new_err("a payload's length must fit one byte"))?;
    if frames.shape() != [rows, width] {
        return Err(PyValueError::new_err("each payload needs a frame of its size"));
    }
    let (payloads, frames, table) = (payloads.as_slice()?, frames.as_slice_mut()?, crc_table());
    py.detach(|| {
        for (row, frame) in frames.chunks_exact_mut(width).enumerate() {
            frame[1..start - 1].copy_from_slice(heading);
            frame[start..width - 2].copy_from_slice(&payloads[row * length..][..length]);
            (frame[0], frame[start - 1], frame[width - 1]) = (0, length_byte, 0);
            frame[width - 2] =
                frame[1..width - 2].iter().fold(0, |crc, byte| table[usize::from(crc ^ byte)]);
            // Each zero but the last becomes the distance to the next.
            let mut distance = 0u8;
            for byte in frame[..width - 1].iter_mut().rev() {
                distance = distance.wrapping_add(1);
                if *byte == 0 {
                    *byte = std::mem::take(&mut distance);
                }
            }
        }
    });
    Ok(())
}
