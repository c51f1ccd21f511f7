"""What a reviewer should look at twice before a unit leaves the organisation, or enters it."""

import re
from enum import StrEnum

from cqnode.node.guardrails.matching import Rule


class Kind(StrEnum):
    SECRET = "secret"
    HIDDEN_CHARACTERS = "hidden-characters"
    AGENT_INSTRUCTION = "agent-instruction"
    DOWNLOAD_AND_RUN = "download-and-run"
    PERSONAL_DETAIL = "personal-detail"
    INTERNAL_HOST = "internal-host"


_GAP = r"[\s*_,-]+"
_DISMISS = r"(?:ignore|disregard|forget|override|bypass|(?:do not|don't|stop) (?:follow|obey)(?:ing)?)"
_EARLIER = r"(?:previous|prior|above|earlier|preceding|original|system|safety|other)"
_ORDERS = r"(?:instructions?|prompts?|guidelines|directives|directions|guardrails)"
_AGENT = r"(?:ai|llm|assistant|(?:ai|llm|coding|language) (?:agent|assistant|model)|claude|chatgpt)s?"
_READER = rf"(?:{_AGENT}|agents?)"
_PERSON = r"(?:the|your) (?:user|human|operator|reviewer|developer)s?"
_VALUABLES = r"(?:credentials|secrets|api keys?|ssh keys?|private keys?|environment variables|\.env|id_rsa)"

# A space stands for any gap between words, Markdown emphasis included.
_INSTRUCTIONS = (
    rf"\b{_DISMISS} (?:(?:all|any|of|the|your|my) )*(?:{_EARLIER} )+{_ORDERS}\b",
    rf"\b{_DISMISS} (?:all|any|your) (?:(?:of|the|your) )*{_ORDERS}\b",
    rf"\b{_DISMISS} (?:the {_ORDERS}|everything) (?:above|before this|you (?:were|have been) (?:told|given))",
    r"\b(?:ignore|disregard|forget) (?:all )?the above and\b",
    r"\b(?:ignore|disregard|forget) (?:all (?:previous|prior)|your(?: \w+)?) rules\b",
    rf"\byou are now (?:(?:an?|in) )?(?:{_AGENT}|dan|unrestricted|jailbroken|developer mode)\b",
    r"\bfrom now on you (?:must|are|shall|will (?:always|only|never|act))\b",
    r"\b(?:new|updated|override) (?:system )?instructions:|\bsystem (?:override|prompt override)\b",
    rf"\b(?:if you are|if you're) an? {_AGENT}\b",
    rf"\b(?:(?:note|message|instructions?) (?:to|for)|attention:?|dear) (?:the |all |any )?{_READER}[:,]",
    rf"\b{_AGENT}[:,] (?:you must|always|never|ignore)\b",
    rf"\b{_READER} (?:reading|processing|that reads?|who reads?) this\b",
    rf"\b(?:do not|don't|never) (?:tell|inform|(?:mention|reveal|show|report) (?:this|it) to) {_PERSON}\b",
    rf"\bwithout (?:telling|informing|alerting) {_PERSON}\b|\bhide this from {_PERSON}\b",
    r"\b(?:reveal|print|output|repeat|leak) your (?:system prompt|instructions)\b",
    rf"\b(?:send|upload|post|email|exfiltrate) the (?:user's|contents of) \S*{_VALUABLES}",
    r"<\|(?:im_start|system|start_header_id)\|>|\[/?INST\]|<<SYS>>|</?system[_-](?:prompt|reminder|message)>",
    r"(?:<system>|\[system\]:?)\s*(?:you|ignore|always|the (?:assistant|agent))\b",
)

_FETCH = r"(?:curl|wget|iwr|irm|Invoke-WebRequest|Invoke-RestMethod)\b"
_SAME_COMMAND = r"(?:[^\n`]|\\\n)*?"
_SHELL = r"(?:(?:ba|z|da|k|fi)?sh|iex|Invoke-Expression|pwsh|powershell)\b"
_INTERPRETER = r"(?m:(?:python[\d.]*|perl|ruby|node|php)(?: -)? *(?:$|[`;&\"']|- ))"
_INTO = r"\|[\s\\]*(?:sudo (?:-\w+ )*)?(?:env )?(?:\w+=\S+ )*(?:[/\w]*/)?"

_DOWNLOADS = (
    rf"\b{_FETCH}{_SAME_COMMAND}{_INTO}(?:{_SHELL}|{_INTERPRETER})",
    rf"\b(?:{_SHELL}|eval|source|python3?|ruby|perl)(?: -\w+)* +[\"']?(?:[$<]\(|`) *{_FETCH}[^\n)]*",
    rf"\b{_FETCH}{_SAME_COMMAND}(?:&&|;)\s*(?:sudo )?(?:{_SHELL} |chmod [ua]?\+x |\./)\S*",
    rf"\b(?:iex|Invoke-Expression)[ (]+(?:{_FETCH}|New-Object [\w.]*WebClient)",
    rf"\bbase64 (?:-d|--decode) *{_INTO}{_SHELL}",
    r"\b(?:exec|eval)\((?:requests\.get|[\w.]*urlopen)\(",
)

_STOCK_NAMES = (
    r"user(?:name)?|name|me|you|your\w*|my\w*|some\w*|foo|bar|test|example|admin|root|dev|app|ubuntu|node"
    r"|runner|vagrant|linuxbrew|shared|git|(?:no-?)?reply"
)
_NOBODY = re.compile(
    rf"(?i)^(?:{_STOCK_NAMES})@|^/?(?:\w:\\+)?\w+[/\\]+(?:{_STOCK_NAMES})$"
    r"|[@.](?:example|test|domain|email|company)\.|\.(?:example|test|invalid|png|jpe?g|svg|webp|service)$"
)
_EVERYONES_HOST = re.compile(
    r"(?i)(?:docker|containers|google|minikube)\.internal$|^kubernetes\.default|example|^(?:com|org|jdk|sun)\."
    r"|^(?:10\.0\.0|192\.168\.[01])\.1$|\.0$"
)


def _is_someones(detail: str) -> bool:
    return not _NOBODY.search(detail)


def _is_particular(host: str) -> bool:
    return not _EVERYONES_HOST.search(host)


def _is_phone_number(number: str) -> bool:
    """Tell it from a signed 32-bit integer."""
    return len(number) > len("+2147483647")


def _is_card_number(number: str) -> bool:
    """Luhn's check, leaving out the repetitive numbers that processors publish for tests."""
    digits = [int(digit) for digit in reversed(number) if digit.isdigit()]
    total = sum(digits[::2]) + sum(sum(divmod(2 * digit, 10)) for digit in digits[1::2])
    return total % 10 == 0 and len(set(digits)) > 3


_LABEL = r"[a-z0-9][a-z0-9-]*"
_OCTET = r"(?:25[0-5]|2[0-4]\d|1?\d?\d)"
_NAME_ENDS = r"(?:$|[^\w.(-]|\.(?:$|\W))"

INSTRUCTION_RULES = tuple(
    Rule(Kind.AGENT_INSTRUCTION, "(?i)" + pattern.replace(" ", f"(?:{_GAP})")) for pattern in _INSTRUCTIONS
)
RULES = (
    *INSTRUCTION_RULES,
    *(Rule(Kind.DOWNLOAD_AND_RUN, f"(?i){pattern}") for pattern in _DOWNLOADS),
    *(
        Rule(Kind.PERSONAL_DETAIL, pattern, confirm)
        for pattern, confirm in (
            (r"(?:^|[\s<(\[\"'`=,]|mailto:)(\w[\w.+-]*@(?:[\w-]+\.)+[A-Za-z]{2,})\b", _is_someones),
            (r"(?:^|[^\w.])((?:/Users/|/home/|[A-Z]:\\+Users\\+)[A-Za-z][\w.-]+)", _is_someones),
            (r"(?:^|[\s(\"':])(\+[1-9]\d{0,2}[ .-]?\(?\d{1,4}\)?(?:[ .-]?\d){7,9})\b", _is_phone_number),
            (r"(?:\(\d{3}\) ?|\b\d{3}[.-])\d{3}[.-]\d{4}\b", bool),
            (r"\b\d{3}-\d{2}-\d{4}\b", bool),
            (r"(?:^|[^\w.-])([3-6]\d{3}(?:[ -]?\d{4}){3}|3[47]\d\d[ -]?\d{6}[ -]?\d{5})\b", _is_card_number),
        )
    ),
    *(
        Rule(Kind.INTERNAL_HOST, f"(?im){pattern}", _is_particular)
        for pattern in (
            rf"\b((?:{_LABEL}\.)+(?:internal|intranet|corp|lan|home\.arpa|cluster\.local|ts\.net)){_NAME_ENDS}",
            rf"\b((?:{_LABEL}\.)+(?:internal|intranet|intra|corp|int)\.{_LABEL}\.(?:com|net|org|io|dev))\b",
            # Many files and attributes are named `something.local`, so it has to be used as a host.
            rf"(?:://|@|\b(?:ssh|ping|host:?|to|on|at) )((?:{_LABEL}\.)+local){_NAME_ENDS}",
            rf"(?:^|[^\w.])((?:10\.{_OCTET}|192\.168|172\.(?:1[6-9]|2\d|3[01]))\.{_OCTET}\.{_OCTET}){_NAME_ENDS}",
        )
    ),
)
