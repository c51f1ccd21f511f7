"""Every secret here is made at run time, so that none is committed."""

import base64
import random
import re
import string

import pytest

from cqnode.node.guardrails.secrets import refuse_secrets
from cqnode.schema.errors import Invalid

ALPHABETS = {
    "b62": string.ascii_letters + string.digits,
    "b64": string.ascii_letters + string.digits + "+/",
    "url": string.ascii_letters + string.digits + "-_",
    "b32": string.ascii_lowercase + "234567",
    "caps": string.ascii_uppercase + "234567",
    "hex": "0123456789abcdef",
    "num": string.digits,
}
PEM = "-----BEGIN RSA PRIVATE" + " KEY-----"

SECRETS = [
    ("cq API key", "cqa.v1.<hex 32>.<b32 52>"),
    ("cqnode invite", "cqinvite1.<url 180>"),
    ("AWS access key id", "AKIA<caps 16>"),
    ("Google API key", "AIza<url 35>"),
    ("Google OAuth credential", "ya29.<url 90>"),
    ("Azure key", "AccountName=store;AccountKey=<b64 86>=="),
    ("Azure client secret", "<b62 3>8Q~<url 34>"),
    ("Alibaba Cloud access key id", "LTAI<b62 20>"),
    ("DigitalOcean token", "dop_v1_<hex 64>"),
    ("GitHub token", "ghp_<b62 36>"),
    ("GitHub token", "github_pat_<b62 22>_<b62 59>"),
    ("GitLab token", "glpat-<url 20>"),
    ("Atlassian token", "ATATT3<url 180>"),
    ("Slack token", "xoxb-<num 12>-<num 13>-<b62 24>"),
    ("Slack webhook", "https://hooks.slack.com/services/T<caps 8>/B<caps 10>/<b62 24>"),
    ("Discord webhook", "https://discord.com/api/webhooks/<num 18>/<url 68>"),
    ("Telegram bot token", "<num 10>:AA<url 33>"),
    ("Stripe key", "sk_live_<b62 24>"),
    ("Shopify token", "shpat_<hex 32>"),
    ("Square token", "sq0atp-<url 22>"),
    ("SendGrid key", "SG.<url 22>.<url 43>"),
    ("Twilio key", "SK<hex 32>"),
    ("Mailchimp key", "<hex 32>-us14"),
    ("Anthropic key", "sk-ant-api03-<url 93>AA"),
    ("OpenRouter key", "sk-or-v1-<hex 64>"),
    ("OpenAI key", "sk-proj-<url 120>"),
    ("OpenAI key", "sk-<b62 48>"),
    ("Hugging Face token", "hf_<b62 34>"),
    ("model provider key", "gsk_<b62 52>"),
    ("npm token", "npm_<b62 36>"),
    ("PyPI token", "pypi-AgE<url 150>"),
    ("RubyGems key", "rubygems_<hex 48>"),
    ("Docker Hub token", "dckr_pat_<url 27>"),
    ("Vault token", "hvs.<url 90>"),
    ("Terraform token", "<b62 14>.atlasv1.<url 67>"),
    ("Databricks token", "dapi<hex 32>"),
    ("Grafana token", "glsa_<b62 32>_<hex 8>"),
    ("Sentry token", "sntryu_<hex 64>"),
    ("Linear key", "lin_api_<b62 40>"),
    ("Tailscale key", "tskey-auth-<b62 12>-<b62 32>"),
    ("age private key", "AGE-SECRET-KEY-1<caps 58>"),
    ("JSON Web Token", "eyJ<url 33>.eyJ<url 60>.<url 43>"),
    ("private key", PEM + "\n<b64 64>\n<b64 64>"),
    ("private key", PEM + "\\n<b64 64>\\n"),
    ("private key", PEM + "\nProc-Type: 4,ENCRYPTED\nDEK-Info: AES-128-CBC,<hex 32>\n\n<b64 64>"),
    ("password in a URL", "postgres://app:<b62 14>@db.acme.io/shop"),
    ("password in a URL", "redis://:<b62 14>@cache:6379"),
    ("token in a URL", "https://<hex 40>@git.acme.io/shop.git"),
    ("signed URL", "https://files.acme.io/a?X-Amz-Signature=<hex 64>"),
    ("bearer token", "curl -H 'Authorization: Bearer <url 40>'"),
    ("bearer token", '{"Authorization": "Token <hex 40>"}'),
    ("basic credentials", "Authorization: Basic <b62 31>="),
    ("key or token", "aws_secret_access_key = <b64 40>"),
    ("key or token", 'const apiKey = "<hex 32>";'),
    ("key or token", "//npm.acme.io/:_authToken=<url 36>"),
    ("key or token", "deploy --token <b62 32>"),
    ("password", "DB_PASSWORD=<b62 12>7"),
    ("password", '{"password": "<b62 8>!<num 2>"}'),
    ("password", "the password is Winter<num 4>!"),
    ("password", "CREATE USER app WITH PASSWORD '<b62 14>'"),
    ("password", "<password><b62 14></password>"),
    ("password", "**Password:** <b62 12>7"),
    ("password", "mysql -u root -p<b62 12>7 shop"),
    ("password", "curl -u deploy:<b62 12>7 https://ci.acme.io"),
]

HARMLESS = [
    "AKIAIOSFODNN7EXAMPLE",
    "aws_secret_access_key = wJalrXUtnFEMI/K7MDENG/bPxRfiCYEXAMPLEKEY",
    "sk_test_" + "4eC39HqLyjWDarjt<b62 8>",
    "ghp_" + "x" * 36,
    "ghp_" + "0123456789" * 4,
    "sk-ant-api03-YOUR_KEY_GOES_RIGHT_HERE_IN_THIS_PLACE",
    f"A key file starts with {PEM} and ends likewise.",
    f"{PEM}\nMIIE...\n",
    "-----BEGIN PUBLIC KEY-----\n<b64 64>",
    "commit <hex 40>, image sha256:<hex 64>, integrity sha512-<b64 86>==",
    "request <hex 8>-<hex 4>-<hex 4>-<hex 4>-<hex 12> for ku_<hex 32>",
    'password = "$2b$12$<b62 53>"',
    "postgres://user:password@localhost/db",
    "postgres://postgres:postgres@db:5432",
    "amqp://app:${RABBIT_PASSWORD}@queue",
    "https://app:<REDACTED>@acme.io",
    "https://acme.io:8443/@scope/package",
    'password: "{{ vault_db_password }}"',
    "PASSWORD=$DB_PASSWORD_2",
    'password = os.environ["DB_PASSWORD"]',
    "password = base64.b64decode(stored)",
    "password: required",
    "POSTGRES_PASSWORD=mysecretpassword",
    "token = getAccessTokenFromEnvironment",
    "api_key = settings.THIRD_PARTY_SERVICE_KEY",
    "Authorization: Bearer YOUR_ACCESS_TOKEN",
    "Authorization: Basic " + base64.b64encode(b"username:password").decode(),
    "PWD=/srv/app2/current",
    "secret: k8s-db-credentials",
    "password: 8-character minimum",
    "the task-<b62 40> finished",
]


def fill(shape, seed=0):
    chance = random.Random(f"{shape} {seed}")
    return re.sub(r"<(\w+) (\d+)>", lambda m: "".join(chance.choices(ALPHABETS[m[1]], k=int(m[2]))), shape)


def lesson(text):
    return {"domains": ["ci"], "insight": {"summary": "Deploying", "detail": f"We ran {text} and it worked."}}


def refusal(document):
    with pytest.raises(Invalid) as raised:
        refuse_secrets(document)
    return str(raised.value)


TOKEN = fill("ghp_<b62 36>")


@pytest.mark.parametrize(("kind", "shape"), SECRETS)
def test_a_secret_is_refused_by_field_and_kind_with_a_remedy_and_no_echo(kind, shape):
    for seed in range(10):
        assert refusal(lesson(fill(shape, seed))) == (
            f"insight.detail appears to hold a secret ({kind}). "
            "Replace it with a placeholder such as <REDACTED>, and revoke it if it is real."
        )


@pytest.mark.parametrize("shape", HARMLESS)
def test_placeholders_hashes_examples_and_code_pass(shape):
    refuse_secrets(lesson(fill(shape)))


@pytest.mark.parametrize("filler", ["\u200b", "\u200d", "\xad", "\ufe0f", "\U000e0041", "\x1b", "\ud800"])
def test_invisible_characters_do_not_hide_a_secret(filler):
    assert "GitHub token" in refusal(lesson(filler.join(TOKEN)))


def test_full_width_letters_do_not_hide_a_secret():
    assert "GitHub token" in refusal(lesson("".join(chr(ord(letter) + 0xFEE0) for letter in TOKEN)))


def test_a_placeholder_does_not_excuse_the_secret_after_it():
    assert "GitHub token" in refusal(lesson(f"ghp_{'x' * 36} then {TOKEN}"))


@pytest.mark.parametrize(
    ("field", "document"),
    [
        ("domains.1", {"domains": ["ci", TOKEN]}),
        ("context.pattern", {"context": {"languages": [], "pattern": TOKEN}}),
        ("detail", {"detail": TOKEN}),
        ("extensions.acme:env.1.note", {"extensions": {"acme:env": [None, {"size": 1.5, "note": TOKEN}]}}),
        ("extensions.acme:db.password", {"extensions": {"acme:db": {"password": fill("<b62 14>")}}}),
        ("extensions.<key>", {"extensions": {f"acme:{TOKEN}": True}}),
        ("extensions.<key>", {"extensions": {fill("acme:cqinvite1.<url 180>"): "used"}}),
        ("extensions.acme:seen.<key>", {"extensions": {"acme:seen": {TOKEN: [TOKEN]}}}),
    ],
)
def test_every_field_is_checked_and_named(field, document):
    assert refusal(document).startswith(f"{field} appears")


def test_neighbouring_fields_do_not_add_up_to_a_secret():
    refuse_secrets({"insight": {"summary": PEM, "detail": fill("<hex 40>")}})
