"""List numbers in scripts other than Latin, which anydoc writes as decimal digits.

A reader appends a tag with the style to the number in each label template, and the tag is resolved
after parsing. A style is written as the label of item one.
"""

import re

from blobproc_assets.derive.formats.blocks import format_ordinal

_UNSUPPORTED_STYLE = "?"
_TAG = re.compile("([0-9]{1,9})?\ufdd1([^\ufdd1\ufdd2]*)\ufdd2")  # noncharacters, which no text contains
_LATIN_STYLES = ("1", "a", "A", "i", "I")
_DIGIT_STYLES = ("１", "١", "१", "๑")
_CHINESE_NUMERALS = {  # 0 to 10, and 100
    "一": "零一二三四五六七八九十百",
    "壹": "零壹贰叁肆伍陆柒捌玖拾佰",
    "壹貳": "零壹貳參肆伍陸柒捌玖拾佰",
}
_SEQUENCES = {
    sequence[0]: sequence
    for sequence in (
        "①②③④⑤⑥⑦⑧⑨⑩⑪⑫⑬⑭⑮⑯⑰⑱⑲⑳",
        "❶❷❸❹❺❻❼❽❾❿",
        "㈠㈡㈢㈣㈤㈥㈦㈧㈨㈩",
        "甲乙丙丁戊己庚辛壬癸",
        "子丑寅卯辰巳午未申酉戌亥",
        "アイウエオカキクケコサシスセソタチツテトナニヌネノハヒフヘホマミムメモヤユヨラリルレロワヲン",
        "イロハニホヘトチリヌルヲワカヨタレソツネナラムウヰノオクヤマケフコエテアサキユメミシヱヒモセス",
        "가나다라마바사아자차카타파하",
        "ㄱㄴㄷㄹㅁㅂㅅㅇㅈㅊㅋㅌㅍㅎ",
        "абвгдежзиклмнопрстуфхцчшщыэюя",
        "АБВГДЕЖЗИКЛМНОПРСТУФХЦЧШЩЫЭЮЯ",
        "אבגדהוזחטיכלמנסעפצקרשת",
        "أبتثجحخدذرزسشصضطظعغفقكلمنهوي",
        "กขคงจฉชซฌญฎฏฐฑฒณดตถทธนบปผฝพฟภมยรลวศษสหฬอฮ",
        "अआइईउऊऋऌऍऎएऐऑऒओऔ",
        "कखगघङचछजझञटठडढणतथदधन",
    )
} | {"أبج": "أبجدهوزحطيكلمنسعفصقرشتثخذضظغ", "אי": "אבגדהוזחטי"}

# Word's formats: the name in `.docx`, the MSONFC code in `.doc`, and the style. None is left to anydoc.
_WORD_FORMATS = (
    *((name, code, None) for code, name in enumerate(("decimal", "upperRoman", "lowerRoman"))),
    ("upperLetter", 0x03, None),
    ("lowerLetter", 0x04, None),
    ("decimalHalfWidth", 0x0F, None),
    ("bullet", 0x17, None),
    ("none", 0xFF, None),
    ("japaneseCounting", 0x0B, "一"),
    ("aiueo", 0x0C, "ア"),
    ("iroha", 0x0D, "イ"),
    ("decimalFullWidth", 0x0E, "１"),
    ("decimalEnclosedCircle", 0x12, "①"),
    ("decimalFullWidth2", 0x13, "１"),
    ("aiueoFullWidth", 0x14, "ア"),
    ("irohaFullWidth", 0x15, "イ"),
    ("decimalZero", 0x16, "01"),
    ("ganada", 0x18, "가"),
    ("chosung", 0x19, "ㄱ"),
    ("decimalEnclosedCircleChinese", 0x1C, "①"),
    ("ideographEnclosedCircle", 0x1D, "㈠"),
    ("ideographTraditional", 0x1E, "甲"),
    ("ideographZodiac", 0x1F, "子"),
    ("taiwaneseCounting", 0x21, "一"),
    ("ideographLegalTraditional", 0x22, "壹貳"),
    ("taiwaneseCountingThousand", 0x23, "一"),
    ("chineseCounting", 0x25, "一"),
    ("chineseLegalSimplified", 0x26, "壹"),
    ("chineseCountingThousand", 0x27, "一"),
    ("hebrew1", 0x2D, "אי"),
    ("arabicAlpha", 0x2E, "أ"),
    ("hebrew2", 0x2F, "א"),
    ("arabicAbjad", 0x30, "أبج"),
    ("hindiNumbers", 0x33, "१"),
    ("thaiLetters", 0x35, "ก"),
    ("thaiNumbers", 0x36, "๑"),
    ("russianLower", 0x3A, "а"),
    ("russianUpper", 0x3B, "А"),
)
_WORD_STYLES: dict[str | int, str | None] = {
    key: style for name, code, style in _WORD_FORMATS for key in (name, code)
}


def create_word_tag(number_format: str | int) -> str:
    """Return the tag for a format's name or code, or "" if anydoc implements it."""
    style = _WORD_STYLES.get(number_format, _UNSUPPORTED_STYLE)
    return _format_tag(style) if style else ""


def create_odf_tag(number_format: str) -> str:
    """Return the tag for a `num-format` such as `一, 二, 三, ...`, or "" if anydoc implements it."""
    if number_format in ("", *_LATIN_STYLES):
        return ""
    if number_format.endswith(")") and not number_format.endswith("(ru)"):  # another language's alphabet
        return _format_tag(_UNSUPPORTED_STYLE)
    labels = number_format.split(", ")
    prefixes = ("".join(labels[:count]) for count in (3, 2))
    return _format_tag(next((key for key in prefixes if key in _SEQUENCES | _CHINESE_NUMERALS), labels[0]))


def _format_tag(style: str) -> str:
    return f"\ufdd1{style}\ufdd2"


def resolve_tags(text: str) -> tuple[str, int]:
    """Return `text` with each tagged number in its style, and the count of those that remain decimal."""
    unsupported_count = 0

    def replace_tag(match: re.Match[str]) -> str:
        nonlocal unsupported_count
        if not match[1]:
            return ""
        label = format_number(int(match[1]), match[2])
        unsupported_count += label is None
        return label or match[1]

    return _TAG.sub(replace_tag, text) if "\ufdd1" in text else text, unsupported_count


def format_number(number: int, style: str) -> str | None:
    """Return None if `style` is unsupported or has no label for `number`."""
    if style in _LATIN_STYLES:
        return format_ordinal(number, style)
    if style == "01":
        return f"{number:02}"
    if style in _DIGIT_STYLES:
        return "".join(chr(ord(style) - 1 + int(digit)) for digit in str(number))
    if style in _CHINESE_NUMERALS and 0 < number < 1000:
        return _format_chinese_number(number, style)
    sequence = _SEQUENCES.get(style, "")
    return sequence[number - 1] if 0 < number <= len(sequence) else None


def _format_chinese_number(number: int, style: str) -> str:
    *digits, ten, hundred = list(_CHINESE_NUMERALS[style])
    hundreds, tens, ones = number // 100, number // 10 % 10, number % 10
    text = digits[hundreds] + hundred if hundreds else ""
    if tens:
        text += ten if number < 20 and style == "一" else digits[tens] + ten
    elif hundreds and ones:
        text += digits[0]
    return text + digits[ones] if ones else text
