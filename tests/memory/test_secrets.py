import pytest
from hypothesis import given
from hypothesis import strategies as st

from rapport_memory.secrets import MASK, find_secrets, mask_secrets

RANDOM = "4fT9xQ2mZ7bL1cV8nR5kW3yH6dJ0sG"  # joined below, so that no scanner takes this for a leak
HEX = "9f86d081884c7d65" + "9a2feaa0c55ad015"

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
        ("my password is: {}", "swordfish"),
        ("**Password:** {}", "swordfish"),
        ("**Password**:  `{}`", "swordfish"),
        ("**API key:** {}", "abcd1234"),
        ("the token is: {}", "abcd1234"),
        ("**Staging key:** {}", "acme-7f3k-99xq"),
        ("**PIN:** {}", "4821"),
        ("**PIN**: {}", "4821"),
        ("password: {}", SECRETS[-1]),
        ("_pwd={}", "abcd"),
        ("senha: {}", "abcd"),
        ("senha do portal da loja: {}", "abcd"),
        ("Пароль от сервера: {}", "abcd"),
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
        ("my staging key is {}", "sk-test-0000fake"),
        ("try {} there", "sk-test-0000fake"),
        ("The key for the staging server is {}.", "acme-7f3k-99xq"),
        ("STRIPE_KEY={}", "ab12cd34ef56"),
        ("use {} for the weather API", HEX),
        ("the deploy token, for now: {}", HEX + HEX[:8]),
        ("{}", f"SK{HEX}"),
        ("The password for the admin panel is {}", "hunter2"),
        ("pay with {}, please", "4111 1111 1111 1111"),
        ("{}", "5555-5555-5555-4444"),
        ("It is {}.", "378282246310005"),
        ("{} 12/29", "3782 822463 10005"),
        ("my card number is {}", "1234 5678 9012 3456"),
        ("my PIN is {}", "4821"),
        ("My pin's {}.", "4821"),
        ("PIN: {}", "482193"),
        ("I changed my PIN to {}", "4821"),
        ("the PIN code for my bank card is {}", "4821"),
        ("{} is my new PIN", "4821"),
        ("Meine PIN ist {}", "4821"),
        ("我的PIN是{}", "4821"),
        ("CVV {}", "737"),
        ("the verification code is {}", "551902"),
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


def test_a_secret_that_is_said_twice_is_masked_twice():
    assert mask_secrets("My PIN is 4821. Yes, 4821!") == f"My PIN is {MASK}. Yes, {MASK}!"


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
        "The door code is 4821",
        "Wire it to pin 13, and pin the 2024 plan",
        "The key is to start by 2030",
        "The key fix is commit 3f786850e387550fdab836ed7e6dc881de23001b",
        f"The md5 of setup.exe is {HEX}",
        f"trace_id={HEX}",
        f"https://www.notion.so/Plan-{HEX} and https://gist.example.com/ana/{HEX}",
        "The primary key is customer_id_2",
        "The Jira key is PLATFORM-1234",
        "Order number 4111111111111111 shipped",
        "Order 112-3456789-1234567, tracking 9400 1118 9922 3344 5566 77",
        "It happened at 1700000000000, in <#1187654321098765432>",
        "Call +49 1511 2345 6789, or see 4111 1111 1111 1112",
        "pi is about 3.4111111111111111",
    ],
)
def test_ordinary_text_is_left_alone(text):
    assert mask_secrets(text) == text


@given(
    st.lists(
        st.sampled_from([*SECRETS, "password: ", "token=", "hello", "://", "é", "PIN 4821", HEX])
    )
)
def test_masking_twice_changes_nothing(parts):
    masked = mask_secrets(" ".join(parts))
    assert mask_secrets(masked) == masked
    assert RANDOM not in masked
