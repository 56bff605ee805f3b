import pytest
from hypothesis import given
from hypothesis import strategies as st

from rapport_memory.secrets import MASK, find_secrets, mask_secrets

RANDOM = "4fT9xQ2mZ7bL1cV8nR5kW3yH6dJ0sG"  # joined below, so that no scanner takes this for a leak

SECRETS = [
    f"sk-proj-{RANDOM}",
    f"sk_live_{RANDOM}",
    f"xoxb-1234567890-{RANDOM}",
    f"ghp_{RANDOM}",
    f"github_pat_{RANDOM}_{RANDOM}",
    f"AKIA{RANDOM[:16].upper()}",
    f"AIza{RANDOM}-_abc",
    f"SG.{RANDOM}.{RANDOM}",
    f"eyJ{RANDOM}.{RANDOM}.{RANDOM}",
    f"M{RANDOM[:23]}.{RANDOM[:6]}.{RANDOM}",
    RANDOM + RANDOM,
    f"-----BEGIN RSA PRIVATE KEY-----\n{RANDOM}\nabc\n-----END RSA PRIVATE KEY-----",
    "-----BEGIN PGP PRIVATE KEY BLOCK-----\nabc\n-----END PGP PRIVATE KEY BLOCK-----",
]


@pytest.mark.parametrize("secret", SECRETS)
@pytest.mark.parametrize("around", ["{}", "Use {}. Then retry", "`{}`", "密钥是{}吗", "({})"])
def test_a_known_shape_is_masked_and_the_rest_stays(secret, around):
    assert mask_secrets(around.format(secret)) == around.format(MASK)


@pytest.mark.parametrize(
    ("around", "secret"),
    [
        ("my password is {}", "hunter2"),
        ("My password is {} by the way", "correcthorsebatterystaple"),
        ('the passphrase is "{}"', "swordfish"),
        ("password: {}", "swordfish"),
        ("_pwd={}", "abcd"),
        ("senha: {}", "abcd"),
        ("Contraseña: {}", "abcd"),
        ("Пароль: {}", "abcd"),
        ("mot de passe : {}", "abcd"),
        ("パスワード={}", "abcd"),
        ("Signing-Key={}", "abcd1234"),
        ("private key: {}", "abcd1234"),
        ("accesskey={}", "abcd1234"),
        ("Secret: {}", "abcd1234"),
        ("token is {}", "abcd1234"),
        ("Bearer {}", "abcd1234"),
        ("Authorization: Basic {}", "abcd1234"),
        ("x://{}@y", "a:b"),
        ("{}", "xoxb-1234567890"),
        ("DB_PASS={}", "swordfish"),
        ('{{"password": "{}"}}', "swordfish"),
        ("Mein Passwort ist {}", "Sommer24"),
        ("我的密码是{}", "abc12345"),
        ("AWS_SECRET_ACCESS_KEY={}", "wJal/K7MDENG/bPxRfiCY"),
        ("api key is {}", "0123456789abcdef"),
        ("Authorization: Bearer {}", "abc123def456"),
        ("postgresql://{}@db/app", "ana:p@ss"),
        ("https://hooks.slack.com/services/{}", f"T01/B01/{RANDOM}"),
        ("https://discord.com/api/webhooks/{}", f"123/{RANDOM}"),
    ],
)
def test_what_is_introduced_as_a_secret_is_masked(around, secret):
    text = around.format(secret)
    assert mask_secrets(text) == around.format(MASK)
    assert [text[start:end] for start, end in find_secrets(text)] == [secret]


def test_a_private_key_that_is_cut_off_is_masked_to_the_end():
    assert mask_secrets("See -----BEGIN PRIVATE KEY-----\nabc\ndef") == f"See {MASK}"


@pytest.mark.parametrize(
    "text",
    [
        "My locker is ZEBRA-41",
        "My password is expired, and the token is invalid",
        "max_token = 10000000",
        "The secret is patience",
        "commit 3f786850e387550fdab836ed7e6dc881de23001b",
        "id 123e4567-e89b-12d3-a456-426614174000",
        "constraint pk_customer_orders_by_region",
        "set npm_config_registry_for_all_users",
        "AbstractSingletonProxyFactoryBeanImplementation",
        f"https://example.com:8080/document/d/{RANDOM}{RANDOM}/edit?by=ana@example.com",
        "-----BEGIN PUBLIC KEY-----",
    ],
)
def test_ordinary_text_is_left_alone(text):
    assert mask_secrets(text) == text


@given(st.lists(st.sampled_from([*SECRETS, "password: ", "token=", "hello", "://", "é"])))
def test_masking_twice_changes_nothing(parts):
    masked = mask_secrets(" ".join(parts))
    assert mask_secrets(masked) == masked
    assert RANDOM not in masked
