"""Encryption at rest: AES-GCM under a data key, which the operator's secret key wraps."""

import hashlib
import os
import zlib
from typing import Self

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM

from rapport_memory.errors import RapportError

KEY_BYTES = 32
NONCE_BYTES = 12
SALT_BYTES = 16
DEFLATED = b"\xff"  # a plaintext that starts with this byte is compressed
DEFLATE_FROM_BYTES = 200


class WrongKey(RapportError):
    def __init__(self) -> None:
        super().__init__(
            "RAPPORT_SECRET_KEY is not the key that this database was encrypted with. Set the "
            "original key: without it the data cannot be read."
        )


class Cipher:
    """Encrypts text and hashes search terms, each under a key of its own."""

    def __init__(self, keys: bytes) -> None:
        self._keys = keys
        self._aes = AESGCM(keys[:KEY_BYTES])
        self._term_key = keys[KEY_BYTES:]

    @classmethod
    def generate(cls) -> Self:
        return cls(os.urandom(2 * KEY_BYTES))

    @classmethod
    def unwrap(cls, wrapped: bytes, secret: str) -> Self:
        """Open the keys that `wrap` returned. Raise `WrongKey` for another secret."""
        salt, encrypted = wrapped[:SALT_BYTES], wrapped[SALT_BYTES:]
        try:
            return cls(_decrypt(_wrapping_cipher(secret, salt), encrypted))
        except InvalidTag:
            raise WrongKey from None

    def wrap(self, secret: str) -> bytes:
        """Encrypt the keys under the operator's secret, to be stored beside the data."""
        salt = os.urandom(SALT_BYTES)
        return salt + _encrypt(_wrapping_cipher(secret, salt), self._keys)

    def encrypt(self, text: str) -> bytes:
        return self.encrypt_bytes(text.encode(errors="replace"))

    def decrypt(self, encrypted: bytes) -> str:
        return self.decrypt_bytes(encrypted).decode()

    def encrypt_bytes(self, plain: bytes) -> bytes:
        """Compress what is long first, since PostgreSQL cannot afterwards."""
        if len(plain) >= DEFLATE_FROM_BYTES or plain.startswith(DEFLATED):
            plain = DEFLATED + zlib.compress(plain, level=1, wbits=-zlib.MAX_WBITS)
        return _encrypt(self._aes, plain)

    def decrypt_bytes(self, encrypted: bytes) -> bytes:
        plain = _decrypt(self._aes, encrypted)
        return zlib.decompress(plain[1:], -zlib.MAX_WBITS) if plain.startswith(DEFLATED) else plain

    def keyed_hash(self, text: str, size: int = 8) -> bytes:
        """Hash text so that equal texts match, and nobody without the key can try guesses."""
        data = text.encode(errors="replace")
        return hashlib.blake2b(data, key=self._term_key, digest_size=size).digest()


def _wrapping_cipher(secret: str, salt: bytes) -> AESGCM:
    # Stretched, because operators sometimes choose a passphrase.
    return AESGCM(hashlib.scrypt(secret.encode(), salt=salt, n=2**14, r=8, p=1, dklen=KEY_BYTES))


def _encrypt(cipher: AESGCM, plain: bytes) -> bytes:
    nonce = os.urandom(NONCE_BYTES)
    return nonce + cipher.encrypt(nonce, plain, None)


def _decrypt(cipher: AESGCM, encrypted: bytes) -> bytes:
    return cipher.decrypt(encrypted[:NONCE_BYTES], encrypted[NONCE_BYTES:], None)
