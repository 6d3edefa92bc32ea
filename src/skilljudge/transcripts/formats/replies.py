"""What a model's reply really is, in any format: finished or cut short, an answer or an error, said or thought."""

import re

from skilljudge.core.events import Ending

# Why a model stopped, in every API's words. Any other reason is an error.
_STOP_REASONS: dict[str, Ending] = {
    **dict.fromkeys(("end_turn", "stop", "stop_sequence", "eos"), "completed"),
    **dict.fromkeys(("tool_use", "tool_calls", "tool-calls", "function_call"), "interrupted"),
    **dict.fromkeys(("max_tokens", "max_output_tokens", "length", "model_context_window_exceeded"), "limit"),
}
# How CLIs word a failed request when they pass it off as the model's reply.
_API_ERROR = re.compile(
    r"(?<![ `\"'])\[API Error: [^`]{0,2000}\Z|\A(?:Failed to authenticate\. )?API Error(?::| \()[^\n]*\Z"
    r"|\A[^\n]{0,60} · Please run /login\Z|\AClaude AI usage limit reached\|\d+\Z"
)
_ERROR_WORDS = re.compile(r"\b(?:error|quota|credits?|limit|unauthorized|overloaded|log ?in)\b", re.IGNORECASE)

# Thinking that a model writes into its text. Code is matched first, so that a tag in it is left alone.
_TAG = r"(?:\w+:)?(?:think|thinking|thought)"
_CODE_OR_THINKING = re.compile(
    r"```.*?(?:```|\Z)|`[^`\n]*`"
    rf"|(?:\A\s*|(?<![ \t\"'(]))<(?P<tag>{_TAG})>(?P<within>.*?)(?:</(?P=tag)>|\Z)"
    r"|\A\s*(?:<reasoning>|\[THINK\]|◁think▷)(?P<leading>.*?)(?:</reasoning>|\[/THINK\]|◁/think▷)"
    rf"|(?<![ \t\"'(])(?P<unopened></{_TAG}>)",
    re.DOTALL | re.IGNORECASE,
)
_THINKING_HINT = re.compile(rf"</?(?:{_TAG}|reasoning)>", re.IGNORECASE)


def ending_after(stop_reason: str) -> tuple[Ending, str | None]:
    """How a run ended, and why, if the model's last reply stopped for this reason."""
    ending = _STOP_REASONS.get(stop_reason.lower(), "error")
    if ending == "limit":
        return ending, "the model ran out of tokens"
    return ending, f"the model stopped for the reason {stop_reason!r}" if ending == "error" else None


def api_error_in(reply: str, output_tokens: int | None) -> str | None:
    """The failed request that a reply reports. Looser words tell of one only where no model produced a token."""
    reply = reply.strip()
    may_be_one = "API Error" in reply or len(reply) < 100  # searching a long answer is slow
    if may_be_one and (found := _API_ERROR.search(reply)):
        return found[0]
    return reply if output_tokens == 0 and "\n" not in reply and _ERROR_WORDS.search(reply) else None


def split_thinking(text: str) -> tuple[str, str]:
    """What the model thought between tags, and what it said."""
    if not (_THINKING_HINT.search(text) or "[/THINK]" in text or "◁" in text):
        return "", text
    thought: list[str] = []
    said: list[str] = []
    position = 0
    for found in _CODE_OR_THINKING.finditer(text):
        if found.lastgroup is None:
            continue
        said.append(text[position : found.start()])
        position = found.end()
        if found["unopened"]:  # the opening tag was part of the prompt
            thought, said = thought + said, []
        else:
            thought.append(found["within"] or found["leading"] or "")
    if not position:
        return "", text
    return "\n".join(thought).strip(), "".join([*said, text[position:]]).strip()
