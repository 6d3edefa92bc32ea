"""Prohibitions and conditions in languages other than English. Only the plainest forms count."""

import re

CONDITION = re.compile(
    r"(?:si|se|cuando|quando|caso|lorsque|quand|wenn"
    r"|falls(?! (?:back|through|within|under|into|short))|sofern|если|когда)\b[^,]*,\s*"
    r"|(?:如果|假如|若(?!干)|当(?!前)|如有)[^，,]*[，,]\s*则?"
    r"|[^、,。]*(?:場合|なら|ならば)[はに]*[、,]\s*|[^,.]*(?:경우|다면)에?는?,?\s+",
    re.I,
)

_SUBJECT = r"(?:(?:el|la|los|las|le|les|o|a|os|as|il|der|die|das) \w+ |l'\w+ |(?:ответ|агент|код) )?"
_OPENS_WITH_NEGATION = re.compile(
    _SUBJECT + r"(?:(?:no|nunca|jamás|não"
    r"|non(?= (?:usa|utilizza|contiene|inventa|include|modifica|crea|propone|deve|ci|è|ha) )"
    r"|ningun[ao]|ningún|nenhuma?|nessun[ao]?|aucune?|kein\w*|niemals|nie"
    r"|evita|évite|vermeidet|не|никогда|избегает) |(?:ne |n')(?:\w+ ){1,2}(?:pas|jamais|aucune?|rien)\b"
    r"|\w+t (?:kein\w*|nicht|nie|niemals)\b|\w+t (?:\S+ ){1,4}nicht\W*$|(?:darf|soll) (?:\S+ ){1,3}nicht\b)",
    re.I,
)
_CHINESE = re.compile(
    r"(?:最终|生成的|该)?(?:回答|回复|答案|输出|代码|结果|响应|助手|模型|智能体|代理|文档|报告|内容|脚本)?[中里]?\s*"
    r"(?:应该?|必须)?(?:不(?![同仅僅但只止少论論管断斷过過变變足])|没有|沒有|未(?![来來知])|禁止|严禁|避免|切勿|请勿|从不|绝不)"
)
_JAPANESE = re.compile(r"(?:ない|ません|なかった|避け(?:る|ている)|禁止)(?:こと|でください)?[。.]?$")
_KOREAN = re.compile(r"(?:않\w*|없\w*|안 된다|금지)\.?$")
_KANA = re.compile(r"[ぁ-ヿ]")
# A second clause, "not only", or a denied omission: something is asked for after all.
_ALSO_REQUIRES = re.compile(
    r"[,;] |\b(?:sino|pero|y|mas|e|ma|mais|et|sondern|aber|und|dass|а|но|и|solo|sólo|só|apenas|seulement|nur|только"
    r"|olvid\w+|omit\w+|oublie|omet|vergisst|esquece|dimentica|забывает)\b"
    r"|[，；,;](?!\s*[也且并]?不)|而是|而用|改用|但|并(?!不|发|行)|遗漏|忘记|省略|忽略|缺少|为空|的.*(?:被|已|应|需)"
    r"|なければ|ないと|、|忘れ|漏れ|して(?!い|は)|하고 |하며 |지만 ",
    re.I,
)
_NOT_ENGLISH = re.compile(r"\b(?:el|la|los|las|una|del|que|y(?= \w+[ae]\b)|sino|pero|sólo|olvida|omite)\b", re.I)


def forbids(sentence: str) -> bool:
    """Whether the sentence is a prohibition, and nothing else, in one of these languages."""
    if _ALSO_REQUIRES.search(sentence):
        return False
    if _KANA.search(sentence):
        return bool(_JAPANESE.search(sentence))
    if sentence.lower().startswith(("no ", "a ", "as ")) and not is_foreign(sentence) and "não" not in sentence:
        return False  # English words too, and English has its own rules
    return bool(_OPENS_WITH_NEGATION.match(sentence) or _CHINESE.match(sentence) or _KOREAN.search(sentence))


def is_foreign(sentence: str) -> bool:
    """Tells Spanish "No usa el ..." from English "No user data ..."."""
    return bool(_NOT_ENGLISH.search(sentence))
