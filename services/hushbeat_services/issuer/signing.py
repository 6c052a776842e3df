"""The private half of blind RSA: BlindSign of RFC 9474, section 4.3."""

import secrets

import gmpy2
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa

from hushbeat_privacy.admission.blind_rsa import EXPONENT, MODULUS_BITS, MODULUS_BYTES, TokenKey


def generate_key() -> bytes:
    """A private key, as PKCS #8."""
    return rsa.generate_private_key(EXPONENT, MODULUS_BITS).private_bytes(
        serialization.Encoding.DER, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )


class Signer:
    def __init__(self, encoded: bytes) -> None:
        # Validation takes 50 ms a key, and each signature is checked anyway.
        key = serialization.load_der_private_key(encoded, None, unsafe_skip_rsa_key_validation=True)
        assert isinstance(key, rsa.RSAPrivateKey)
        self.public, numbers = TokenKey.of(key.public_key()), key.private_numbers()
        self._p, self._q, self._n = map(gmpy2.mpz, (numbers.p, numbers.q, self.public.modulus))
        self._dp, self._dq, self._q_inverse = map(
            gmpy2.mpz, (numbers.dmp1, numbers.dmq1, numbers.iqmp)
        )

    def sign(self, blinded: bytes) -> bytes:
        """The message must be less than the modulus.

        The powers take constant time, but the reductions around them do not, and the requester
        chooses the message. So it is masked by a random factor first.
        """
        p, q, n, message = self._p, self._q, self._n, gmpy2.mpz(int.from_bytes(blinded))
        mask = gmpy2.mpz(1 + secrets.randbelow(self.public.modulus - 1))
        masked = message * gmpy2.powmod(mask, EXPONENT, n) % n
        by_p = gmpy2.powmod_sec(masked % p, self._dp, p)
        by_q = gmpy2.powmod_sec(masked % q, self._dq, q)
        signature = (by_q + q * ((by_p - by_q) * self._q_inverse % p)) * gmpy2.invert(mask, n) % n
        # A fault in one half would give away the key's factors.
        if gmpy2.powmod(signature, EXPONENT, n) != message:
            raise ArithmeticError("the signature does not verify")
        return int(signature).to_bytes(MODULUS_BYTES)
