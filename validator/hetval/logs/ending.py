"""A log's last words. A complaint that nothing follows is a failure, whoever worded it."""

import re
from collections.abc import Sequence
from dataclasses import replace

from hetval.logs.passage import Passage
from hetval.logs.stages import stage_of
from hetval.model.log import Message

# What may follow a last word without showing that the job went on.
_TRAILER = re.compile(
    r"\W*$|\(.*\)$|(?:\S+ ){0,2}\S*[$#%]\s*$|(?:real|user|sys)\s+\d|\S*make\S*: Leaving"
    r"|(?:warnings\.)?warn\(|at \S+[(:]|#\d+ "
    r"|(?i:please|see|try|check (?:that|your|the)|make sure|hint|did you|usage|exiting|for more)\b"
)
_COMPLAINT = re.compile(
    # It opens the line, or follows a label.
    r"(?:^\W{0,4}|[:\]!] +| - )(?i:(?:fatal|failed|abort(?:ed|ing))\b(?! (?:errors)? *\d)|giving up"
    r"|(?:cannot|can't|could not|couldn't|unable to|impossible to) [a-z]"
    r"|error(?:!| - | (?:(?!handling|checking)[a-z]+ing|while|when|during|occurred|code \d)\b))"
    # It is the label.
    r"|\b(?i:error|failure|failed)(?: -?\d+)? ?: +['(/A-Za-z]|\w(?:Error|Exception)(?:_\w+)?: "
    # It is the verb.
    r"|\w (?:(?:has )?(?i:failed)|aborted)(?:[.!]*$| (?:to|with) )"
)
_EXCUSE = re.compile(
    r"(?i:(?<![/.])\b(?:warn(?:ing)?|info|note|notice|debug)\b(?![/.]\w)|warning:"
    r"|\bexpected (?:fail|error)"
    r"|as expected|(?<!not )(?<!after )\b(?:ignor|retr[yi]|skip|continu|proceed|disabl)"
    r"|optional|harmless|non-?fatal|\bcaught\b|(?<!not )\b(?:passed|converged|succeeded)\b"
    r"|\b(?:relative|absolute|standard|max(?:imum)?|mean|rms) error|\berror\b.* \d[\d.]*e-\d"
    r"|\btrying\b|\binstead\b|f[ae]ll(?:ing)?[ -]?back|\b(?:if|no (?:\w+ )?(?:errors?|fail\w+))\b"
    r"|\b(?:0|none|nothing) (?:\w+ ){0,2}(?:fail|abort|error)"
    r"|[:=] *(?:0|none|no|false|ok|success|n/a)\W*$"
    r"|(?:error|fail|abort)[\w\s()]*[:=] *[-+]?(?:0\b|\d+[.e]-?\d))"
    r"|^(?:-- |[-*+$] |[WI]\d{0,4} |checking )|[;{]$|Success\W*$"
    # Routine in jobs that succeed.
    r"|not a git repo|can describe|cannot describe|^(?:rm|rmdir|mkdir|tput|stty|debconf): "
    r"|terminal process group|already (?:been )?(?:registered|exists)|ttyname|runlevel|message bus"
    r"|Unable to init server"
    r"|ld returned|linker command"  # which are signs already, unless they end a probe
)
_LOST_EXTENSION = re.compile(
    r"(?i:(?:failed to|could not|cannot|can't|unable to) (?:load|import))"
    r".*(?:extension|\._\w|undefined symbol)"
)


def with_ending(messages: Sequence[Message], tail: Passage) -> list[Message]:
    """The messages, and what the end of their log adds to them."""
    lines = reversed([*re.finditer(r"^.*$", tail.text, re.MULTILINE)])
    last = next((line for line in lines if _has_words(line[0])), None)
    if last is None or not tail.counts(last.start()) or tail.is_underlined(last.start()):
        return list(messages)
    number, text = tail.line(last.start()), last[0][:1000].rstrip()
    if any(message.line == number for message in messages):
        is_lost = bool(_LOST_EXTENSION.search(text))
        return [replace(m, final=is_lost and m.line == number) for m in messages]
    if not complains(text):
        return list(messages)
    quote = tail.quote(*last.span())
    return [*messages, Message("aftermath", number, quote, stage=stage_of("aftermath", quote))]


def complains(line: str) -> bool:
    """Whether a line says that something failed, and not that it doesn't matter."""
    return bool(_COMPLAINT.search(line)) and not _EXCUSE.search(line)


def _has_words(line: str) -> bool:
    return complains(line[:1000]) or not _TRAILER.match(line[:1000])
