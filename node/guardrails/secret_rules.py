"""What secrets look like. The first rule that matches names the kind, so the specific ones come first."""

from cqnode.node.guardrails.matching import Rule
from cqnode.node.guardrails.plausibility import (
    is_bare_password,
    is_basic_credential,
    is_password,
    is_quoted_password,
    is_random,
    is_token,
)

_B62 = "[A-Za-z0-9]"
_B64 = "[A-Za-z0-9+/]"
_B64URL = "[A-Za-z0-9_-]"
_HEX = "[0-9a-f]"

# Known by their own shape. The group is the part that a placeholder would replace.
_TOKENS = (
    ("cq API key", rf"cqa\.v1\.{_HEX}{{32}}\.([A-Za-z2-7]{{52}})"),
    ("cqnode invite", rf"cqinvite1\.({_B64URL}{{100,}})"),
    ("AWS access key id", r"(?:AKIA|ASIA|ABIA|ACCA)([A-Z0-9]{16})\b"),
    ("Google API key", rf"AIza({_B64URL}{{35}})"),
    ("Google OAuth credential", rf"(?:GOCSPX-|ya29\.|\b1//0)({_B64URL}{{28,}})"),
    ("Azure key", rf"(?:AccountKey|SharedAccessKey)=({_B64}{{40,}})"),
    ("Azure client secret", r"\dQ~([\w~.-]{31,})"),
    ("Alibaba Cloud access key id", rf"\bLTAI({_B62}{{16,}})"),
    ("DigitalOcean token", rf"do[opr]_v1_({_HEX}{{64}})"),
    ("GitHub token", rf"gh[pousr]_({_B62}{{30,}})"),
    ("GitHub token", r"github_pat_(\w{40,})"),
    ("GitLab token", rf"gl(?:pat|ptt|rt|dt|cbt|oas|agent)-({_B64URL}{{20,}})"),
    ("Atlassian token", rf"ATATT3({_B64URL}{{40,}})"),
    ("Slack token", rf"(?:xox[abeprs]|xapp)-\d+-({_B64URL}{{16,}})"),
    ("Slack webhook", rf"hooks\.slack\.com/(?:services|workflows|triggers)/[A-Z0-9/]+/({_B62}{{20,}})"),
    ("Discord webhook", rf"discord(?:app)?\.com/api/webhooks/\d+/({_B64URL}{{40,}})"),
    ("Telegram bot token", rf"\d{{8}}:(AA{_B64URL}{{32,}})"),
    ("Stripe key", rf"(?:[sr]k_(?:live|test)|whsec)_({_B62}{{20,}})"),
    ("Shopify token", rf"shp(?:at|ca|pa|ss)_({_HEX}{{32}})"),
    ("Square token", rf"sq0(?:atp|csp)-({_B64URL}{{22,}})"),
    ("SendGrid key", rf"SG\.{_B64URL}{{22}}\.({_B64URL}{{43}})"),
    ("Twilio key", rf"\bSK({_HEX}{{32}})\b"),
    ("Mailchimp key", rf"\b({_HEX}{{32}})-us\d"),
    ("Anthropic key", rf"sk-ant-[a-z]+\d\d-({_B64URL}{{32,}})"),
    ("OpenRouter key", rf"sk-or-v1-({_HEX}{{64}})"),
    ("OpenAI key", rf"sk-(?:proj|svcacct|admin)-({_B64URL}{{32,}})"),
    ("OpenAI key", rf"\bsk-({_B62}{{32,}})"),
    ("Hugging Face token", rf"\bhf_({_B62}{{34,}})"),
    ("model provider key", rf"\b(?:gsk_|xai-|pplx-|r8_)({_B62}{{36,}})"),
    ("npm token", rf"npm_({_B62}{{36,}})"),
    ("PyPI token", rf"pypi-(AgE{_B64URL}{{40,}})"),
    ("RubyGems key", rf"rubygems_({_HEX}{{48}})"),
    ("Docker Hub token", rf"dckr_[po]at_({_B64URL}{{24,}})"),
    ("Vault token", rf"\bhv[sbr]\.({_B64URL}{{24,}})"),
    ("Terraform token", rf"\.atlasv1\.({_B64URL}{{40,}})"),
    ("Databricks token", rf"\bdapi({_HEX}{{32}})"),
    ("Grafana token", rf"\bgl(?:sa|c)_({_B64}{{32,}})"),
    ("Sentry token", rf"sntry[su]_({_B64}{{40,}})"),
    ("Linear key", rf"lin_api_({_B62}{{40}})"),
    ("Tailscale key", rf"tskey-[a-z]+-{_B62}+-({_B62}{{20,}})"),
    ("age private key", r"AGE-SECRET-KEY-1([A-Z0-9]{58})"),
    ("JSON Web Token", rf"eyJ{_B64URL}{{8,}}\.eyJ{_B64URL}{{4,}}\.({_B64URL}{{20,}})"),
)

# A header alone is harmless. Its body may follow other headers, or line breaks escaped for JSON.
_PRIVATE_KEY = (
    r"""PRIVATE KEY(?: BLOCK)?-----(?:\\[rn]|[\s"'+,>#]|(?:Proc-Type|DEK-Info|Version|Comment):[^\n\\]*)*"""
    rf"({_B64}{{32,}})"
)

# Known only by where they stand.
_IS = r"""\\?["']?\]?(?::[ ]?(?:str|string|String)[ ]?=|[ \t]*(?::=|=>|:\*\*|[:=]))[ \t]*"""
_QUOTE = r"""(?:\\?["'`])"""
_QUOTED = rf"""{_QUOTE}([^\s"'`\\]{{6,}}){_QUOTE}"""
_BARE = r"""([^\s"'`\\=][^\s"'`\\;,]{5,})"""
_OPAQUE = r"([\w+/~.-]{16,})"
_AUTHORIZATION = rf"authorization{_IS}{_QUOTE}?"
_PASSWORD = r"(?i:passw(?:or)?d|passphrase|(?:\b|_)(?:pass|pwd)|[a-z]_secret|secret_?key)"
_KEY = (
    r"(?i:(?:api|access|secret|private|auth|app|client|master|signing|encryption|license)[_ -]?key"
    r"|subscription-key|secret|secret_key_base|token|credentials?|(?:\b|_)auth|client-key-data)"
)

RULES = (
    *(Rule(kind, pattern, is_token) for kind, pattern in _TOKENS),
    Rule("private key", _PRIVATE_KEY, is_token),
    Rule("password in a URL", r"""://[^\s/:@"'`]*:([^\s/@"'`]{5,})@[\w\[]""", is_password),
    Rule("token in a URL", r"://([\w-]{20,})@\w", is_random),
    Rule("signed URL", r"[?&](?:sig|X-Amz-Signature|X-Goog-Signature)=([\w%+/-]{32,})", is_random),
    Rule("bearer token", rf"(?i:\bbearer|{_AUTHORIZATION}token) +{_OPAQUE}", is_random),
    Rule("basic credentials", rf"(?i:{_AUTHORIZATION}basic) +({_B64}{{16,}})", is_basic_credential),
    Rule("key or token", rf"{_KEY}(?:{_IS}| is ){_QUOTE}?{_OPAQUE}", is_random),
    Rule("key or token", rf"(?:--(?:api-key|token|secret)|aws_secret_access_key) +{_OPAQUE}", is_random),
    Rule("password", rf"{_PASSWORD}{_IS}{_QUOTED}", is_quoted_password),
    Rule("password", rf"(?i:password(?: is)?|identified by) +{_QUOTED}", is_quoted_password),
    Rule("password", r"(?i:<password>)([^\s<]{6,})</", is_quoted_password),
    Rule("password", rf"(?:{_PASSWORD}{_IS}|--password +|(?i:password is) +){_BARE}", is_bare_password),
    Rule("password", rf"\b(?:mysql\w*|mariadb) [^\n|]*? -p{_QUOTE}?{_BARE}", is_bare_password),
    Rule("password", rf"\bcurl (?:[^\n|]*? )?(?:-u|--user) +{_QUOTE}?[\w.@-]+:{_BARE}", is_bare_password),
)
