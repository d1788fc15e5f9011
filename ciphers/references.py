"""What each algorithm must answer, from the `cryptography` package."""

from collections.abc import Callable

from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes
from cryptography.hazmat.primitives.ciphers.aead import AESGCM, ChaCha20Poly1305

from leaklab.errors import LeaklabError

# Takes the nonce, the plaintext and the associated data; gives the ciphertext, then the tag.
Seal = Callable[[bytes, bytes, bytes], bytes]


def aes_encrypt(key: bytes, blocks: bytes) -> bytes:
    return Cipher(algorithms.AES(key), modes.ECB()).encryptor().update(blocks)


# For each algorithm, from a key to the function that seals under it.
REFERENCES: dict[str, Callable[[bytes], Seal]] = {
    "aes-128": lambda key: lambda _nonce, text, _aad: aes_encrypt(key, text),
    "aes-128-gcm": lambda key: AESGCM(key).encrypt,
    "chacha20-poly1305": lambda key: ChaCha20Poly1305(key).encrypt,
}


def hash_key(key: bytes) -> bytes:
    """GCM's hash key H for an AES-128 key, as SP 800-38D writes it."""
    if len(key) != 16:
        raise LeaklabError(f"An AES-128 key has 16 bytes, not {len(key)}.")
    return aes_encrypt(bytes(key), bytes(16))
